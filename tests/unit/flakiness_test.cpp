#include <cmath>

#include "harness/execute/sanitizer_log.hpp"
#include "harness/record/differences.hpp"
#include "reports/rate.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::flakiness_test {
namespace {

// The chance of `least` to `most` failures in n runs.
double binomial(int least, int most, int n, double p) {
  long double sum = 0;
  for (int k = least; k <= most; ++k) {
    sum += std::exp(std::lgamma(n + 1.0L) - std::lgamma(k + 1.0L) - std::lgamma(n - k + 1.0L) +
                    k * std::log(p) + (n - k) * std::log1p(-p));
  }
  return static_cast<double>(sum);
}

TEST_CASE("an interval over a night's cases is as good as over a few") {
  // Poisson's limits for 3 events are 0.6187 and 8.767.
  const Interval rare = interval_95(3, 1'000'000'000);
  CHECK(std::abs(rare.low * 1e9 - 0.6187) < 1e-3);
  CHECK(std::abs(rare.high * 1e9 - 8.767) < 1e-3);
  const Interval exact = interval_95(1'000'000, 4'000'000);
  const Interval normal = interval_95(1'000'001, 4'000'004);
  CHECK(std::abs(exact.low - normal.low) < 1e-6);
  CHECK(std::abs(exact.high - normal.high) < 1e-6);
  CHECK(interval_95(std::int64_t{1} << 59, std::int64_t{1} << 60).high > 0.5);
}

TEST_CASE("each end of a rate's interval leaves 2.5% beyond what was seen") {
  for (const int n : {1, 2, 10, 200, 5000}) {
    for (const int k : {0, 1, n / 4, n / 2, n - 1, n}) {
      CAPTURE(k, n);
      const auto [low, high] = interval_95(k, n);
      CHECK((k == 0 ? low == 0 : std::abs(binomial(k, n, n, low) - 0.025) < 1e-8));
      CHECK((k == n ? high == 1 : std::abs(binomial(0, k, n, high) - 0.025) < 1e-8));
    }
  }
}

std::string log_of(const std::vector<std::string>& lines) {
  std::string text = "========= COMPUTE-SANITIZER\n";
  for (const std::string& line : lines) text += "========= " + line + "\n";
  return text;
}

TEST_CASE("each of compute-sanitizer's reports gets its cause and the user's line") {
  const std::string at = "    at void scale<(int)4>(float *, int)+0x90 in scale.cu:7";
  const std::string by = "    by thread (3,0,0) in block (1,0,0)";
  const std::vector<std::pair<std::vector<std::string>, Cause>> rows{
      {{"Invalid __global__ write of size 4 bytes", at, by, "    Address 0x70 is out of bounds"},
       Cause::out_of_bounds},
      {{"Invalid __global__ read of size 16 bytes", at, by, "    Address 0x74 is misaligned"},
       Cause::misaligned},
      {{"Uninitialized __global__ memory read of size 4 bytes",
        "    at 0x90 in scale.cu:7:void scale<(int)4>(float *, int)", by},
       Cause::uninitialized_read},
      {{"Barrier error detected. Divergent thread(s) in block.",
        "    at __syncwarp(unsigned int)+0x10 in sm_30_intrinsics.hpp:110", by,
        "    Device Frame: void scale<(int)4>(float *, int)+0x90 in scale.cu:7"},
       Cause::bad_sync}};
  for (const auto& [lines, cause] : rows) {
    INFO(lines[0]);
    const SanitizerLog log = parse_sanitizer_log(log_of(lines) + log_of(lines));
    CHECK_FALSE(log.all_clear);
    REQUIRE(log.faults.size() == 1);
    CHECK(log.faults[0].cause == cause);
    CHECK(log.faults[0].source.starts_with("scale.cu:7 in scale"));
    CHECK(has(log.faults[0].message.text(), "thread (3,0,0) in block (1,0,0)"));
  }
}

TEST_CASE("only a summary of no errors, with nothing else said, is an all-clear") {
  CHECK(parse_sanitizer_log(log_of({"ERROR SUMMARY: 0 errors"})).all_clear);
  CHECK_FALSE(parse_sanitizer_log("").all_clear);
  CHECK_FALSE(parse_sanitizer_log(log_of({"ERROR SUMMARY: 1 error"})).all_clear);
  CHECK_FALSE(parse_sanitizer_log(log_of({"A new report", "ERROR SUMMARY: 0 errors"})).all_clear);
}

TEST_CASE("a replay on a GPU says what it cannot repeat") {
  Device gpu;
  gpu.info = {DeviceKind::cuda, "NVIDIA A10", "sm_86", 0, 72, "13.0", "13.0"};
  Seed seed;
  seed.device = gpu.info;
  seed.toolkit = "13.0";
  CHECK(differences(seed, gpu, "13.0").empty());
  CHECK(differences(seed, gpu, "12.9") == "toolkit 12.9, not 13.0");
  seed.sanitizer = "racecheck";
  CHECK(differences(seed, gpu, "13.0") == "racecheck found it, and runs only with --sanitize");

  seed.sanitizer.clear();
  seed.device = {DeviceKind::sim, "opsweep simulator", "sm_80", 0, 4, "13.0", "13.0"};
  seed.name.schedule = 5;
  CHECK(differences(seed, gpu, "13.0") ==
        "NVIDIA A10 (sm_86), not the simulator (sm_80); 72 multiprocessors, not 4; its schedule "
        "is ignored, as a GPU has its own");
}

}  // namespace
}  // namespace opsweep::test::flakiness_test
