#include <opsweep/catch2.hpp>

#include "softmax.hpp"

TEST_CASE("the kernel is right") { REQUIRE(opsweep::sweep(KERNELS, {"--cases", "50"})); }

TEST_CASE("the host's version is right for large logits") {
  const std::vector<float> x{1, 2, 3, 100, 101, 102};
  std::vector<float> y(x.size());
  softmax_host(x.data(), y.data(), 2, 3);
  REQUIRE_THAT(opsweep::HostArray(y, {2, 3}), opsweep::matches("softmax", {{x, {2, 3}}}));
}
