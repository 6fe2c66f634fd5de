// The bound of scaled_matmul, against a kernel on the simulator's fp8 tensor cores.
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::fp8_tensor_cores_test {
namespace {

TEST_CASE(
    "fp8 tensor cores pass scaled_matmul in one chain under fast_math, and sums in f16 do not") {
  const Outcome outcome =
      Project().opsweep({"run", "--impl", source_root / "tests/product/fp8_tensor_cores.cu",
                         "--device", "sim:sm_89", "--seed", "1", "--cases", "48"});
  INFO(outcome.text);
  CHECK(outcome.kernel("narrows_fp8_sums_ok")["status"] == "pass");
  CHECK(outcome.causes("narrows_fp8_sums") == std::set<std::string>{"wrong_value"});
}

}  // namespace
}  // namespace opsweep::test::fp8_tensor_cores_test
