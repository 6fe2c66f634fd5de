// The cuBLAS launchers, on a double of that library.
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::cublas_test {
namespace {

#ifdef OPSWEEP_CUBLAS_DOUBLE
TEST_CASE("cuBLAS is skipped on the simulator, and its launchers pass on the double") {
  const Project project;
  const Outcome real = project.opsweep({"run", "--kernel", "cublas_*", "--seed", "1"});
  CHECK(real.code == 3);
  for (const Json& kernel : real.results["kernels"]) {
    CHECK(kernel["status"] == "skipped");
    CHECK(has(kernel["reason"], "cuBLAS"));
  }
  const Outcome doubled = project.opsweep(
      {"run", "--impl", OPSWEEP_CUBLAS_DOUBLE, "--kernel", "cublas_*", "--seed", "1"});
  INFO(doubled.text);
  CHECK(doubled.code == 0);
  CHECK(doubled.results["kernels"].size() == real.results["kernels"].size());
  CHECK(doubled.results["kernels"].size() >= 19);
}

TEST_CASE("cuBLASLt's launcher passes on the double with fp8 operands, which need sm_89") {
  const Outcome outcome =
      Project().opsweep({"run", "--impl", OPSWEEP_CUBLAS_DOUBLE, "--kernel", "cublas_scaled_matmul",
                         "--dtype", "bf16", "--device", "sim:sm_89", "--seed", "1"});
  INFO(outcome.text);
  CHECK(outcome.code == 0);
  CHECK(outcome.kernel("cublas_scaled_matmul")["status"] == "pass");
}

TEST_CASE("the double refuses what cuBLAS refuses") {
  CHECK(Project()
            .opsweep({"run", "--impl", OPSWEEP_CUBLAS_DOUBLE, "--kernel", "accepted_plain",
                      "--seed", "1"})
            .code == 0);
  const Outcome outcome = Project().opsweep(
      {"run", "--impl", OPSWEEP_CUBLAS_DOUBLE, "--kernel", "refused_*", "--seed", "1"});
  INFO(outcome.text);
  CHECK(outcome.results["kernels"].size() >= 3);
  for (const Json& kernel : outcome.results["kernels"])
    CHECK(outcome.causes(kernel["name"]).contains("launch_error"));
}

TEST_CASE("the launchers' handle does not hide a missing join") {
  const Outcome outcome = Project().opsweep({"run", "--impl", OPSWEEP_CUBLAS_DOUBLE, "--kernel",
                                             "side_stream*", "--seed", "1", "--cases", "20"});
  INFO(outcome.text);
  CHECK(outcome.causes("side_stream").contains("wrong_stream"));
  CHECK(outcome.kernel("side_stream_ok")["status"] == "pass");
}
#else
TEST_CASE("the cuBLAS launchers") { skip("the toolkit has no cuBLAS"); }
#endif

}  // namespace
}  // namespace opsweep::test::cublas_test
