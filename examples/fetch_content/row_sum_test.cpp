#include <gtest/gtest.h>

#include <opsweep/check.hpp>

TEST(RowSum, IsRight) { EXPECT_TRUE(opsweep::sweep(KERNELS, {"--device", "sim"})); }
