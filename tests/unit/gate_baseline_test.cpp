#include "tests/support/catch.hpp"
#include "tests/support/gate_runs.hpp"

namespace opsweep::test::gate_baseline_test {
namespace {

GateVerdict change(const KernelResult& before, const KernelResult& now) {
  return verdict_on({run_of({now})}, "{}", {run_of({before})});
}

KernelResult declaring(const std::vector<std::string>& declarations) {
  KernelResult kernel = passing();
  for (const std::string& text : declarations)
    kernel.declarations.push_back(Declaration::from_stored(text));
  return kernel;
}

// With `count` results at that fraction of the bound.
KernelResult erring(double fraction, int count, std::int64_t judged = 500'000) {
  KernelResult kernel = passing();
  kernel.errors.judged = judged;
  for (int i = 0; i < count; ++i) kernel.errors.add(fraction, 0, 0, 1);
  return kernel;
}

TEST_CASE("the gate shuts on a kernel that only the baseline has") {
  const Run both = run_of({passing(), passing("k", "mod", "f16")});
  const Run one = run_of({passing()});
  const GateVerdict shrunk = verdict_on({one}, "{}", {both});
  CHECK(codes_of(shrunk.reasons) == Codes{"missing"});
  CHECK(codes_of(shrunk.lost_coverage) == Codes{"kernel_gone"});
  CHECK(verdict_on({one}, waiving("k", "missing"), {both}).is_open());
  CHECK_FALSE(verdict_on({one}, waiving("k", "skipped"), {both}).is_open());
  CHECK(verdict_on({one, run_of({both.results.kernels[1]})}, "{}", {both}).is_open());
  Run replay = both;
  replay.results.command = "replay";
  CHECK_FALSE(verdict_on({one, replay}, "{}", {both}).is_open());

  const GateVerdict grown = verdict_on({both}, "{}", {one});
  CHECK(grown.is_open());
  CHECK(codes_of(grown.added) == Codes{"new_kernel"});
}

TEST_CASE("the gate matches a baseline by device where it can") {
  const Run a100 = run_of({passing(), passing("j")}, "sm_80");
  const Run h100 = run_of({passing(), passing("j")});
  CHECK_FALSE(verdict_on({a100, run_of({passing()})}, "{}", {a100, h100}).is_open());
  CHECK_FALSE(verdict_on({run_of({passing()})}, "{}", {a100}).is_open());
  CHECK(verdict_on({run_of({passing()}), a100}, "{}", {a100}).is_open());

  const GateVerdict moved = verdict_on({h100}, "{}", {run_of({failing({Cause::race})}, "sim")});
  CHECK(codes_of(moved.reasons) == Codes{"lost_coverage"});
  CHECK(moved.fixed.empty());
  CHECK(codes_of(moved.warnings) == Codes{"baseline_device"});
  CHECK(codes_of(moved.lost_coverage) == Codes{"device_gone"});
}

TEST_CASE("the gate warns of an incomplete baseline") {
  const Run whole = run_of({passing()});
  Run cut = whole;
  cut.results.complete = false;
  CHECK(verdict_on({whole}, "{}", {whole}).warnings.empty());
  CHECK(codes_of(verdict_on({whole}, "{}", {cut}).warnings) == Codes{"incomplete_baseline"});
}

// Each finding has a seed file, and the kernel has replayed them all.
KernelResult on_file(KernelResult kernel) {
  for (Finding& finding : kernel.findings) finding.seed_file = "seeds/mod/k.json";
  kernel.replayed_seeds = {"k.json"};
  return kernel;
}

KernelResult racing_at(const std::string& line, const std::string& id) {
  KernelResult kernel = failing({Cause::race});
  kernel.findings[0].source = kernel.findings[0].identity.site = line;
  kernel.findings[0].id = id;
  return on_file(kernel);
}

TEST_CASE("the gate tells old findings from new by id, or else by cause, and both shut it") {
  for (const char* old_id : {"00000000000a", ""}) {
    const GateVerdict same =
        change(racing_at("k.cu:7", old_id), racing_at("k.cu:12", "00000000000a"));
    CHECK(codes_of(same.reasons) == Codes{"failed"});
    CHECK(same.added.empty());
    CHECK(same.fixed.empty());
  }
  const GateVerdict other =
      change(racing_at("k.cu:7", "00000000000a"), racing_at("k.cu:7", "00000000000b"));
  CHECK(codes_of(other.added) == Codes{"new_finding"});
  CHECK(other.fixed.empty());
}

TEST_CASE("the gate calls a fault fixed only where its recorded case could have shown it") {
  const KernelResult wrong = on_file(failing({Cause::wrong_value}));
  CHECK(codes_of(change(wrong, on_file(passing())).fixed) == Codes{"fixed"});
  KernelResult unconfirmed = wrong;
  unconfirmed.findings[0].unconfirmed = true;
  CHECK(change(unconfirmed, on_file(passing())).fixed.empty());
  CHECK(codes_of(change(stopped("missing_arch"), passing()).fixed) == Codes{"checked_again"});
  for (const KernelResult& now :
       {passing(), on_file(stopped("unsimulated")), on_file(declaring({".ulps(1000)"})),
        on_file(failing({Cause::race})), on_file(failing({Cause::special_value}))}) {
    const GateVerdict verdict = change(wrong, now);
    CHECK(verdict.fixed.empty());
    CHECK_FALSE(verdict.lost_coverage.empty());
  }
}

TEST_CASE("the gate shuts on lost coverage, unless the policy allows it") {
  const auto lost = [](const KernelResult& before, const KernelResult& now) {
    const auto under = [&](const std::string& allowed) {
      return verdict_on({run_of({now})}, R"({"min_cases": 1, "allow": [")" + allowed + "\"]}",
                        {run_of({before})});
    };
    const GateVerdict verdict = under("tolerance");
    CHECK(verdict.is_open() == verdict.lost_coverage.empty());
    CHECK(under("lost_coverage").is_open());
    for (const Remark& one : verdict.lost_coverage) CHECK(under(one.code).is_open());
    return codes_of(verdict.lost_coverage);
  };
  KernelResult kernel = passing();
  kernel.cases = 100;
  CHECK(lost(passing(), kernel).empty());
  kernel.cases = 99;
  CHECK(lost(passing(), kernel) == Codes{"fewer_cases"});
  kernel = passing();
  kernel.errors.not_judged = 150'000;
  CHECK(lost(passing(), kernel).empty());
  kernel.errors.not_judged = 1'500'000;
  CHECK(lost(passing(), kernel) == Codes{"less_judged"});

  const std::pair<Codes, Codes> stronger_and_weaker[] = {
      {{}, {".finite_inputs()"}},
      {{".strided()"}, {}},
      {{".ulps(2)"}, {".ulps(10)"}},
      {{".tolerance(1e-05, 0)"}, {".tolerance(1e-05, 0.1)"}}};
  for (const auto& [stronger, weaker] : stronger_and_weaker) {
    CHECK(lost(declaring(stronger), declaring(weaker)) == Codes{"declaration"});
    CHECK(lost(declaring(weaker), declaring(stronger)).empty());
  }

  const Run plain = run_of({passing(), passing("j")});
  Run loose = plain;
  loose.results.tolerance = {0.1, 0};
  const GateVerdict loosened = verdict_on({loose}, "{}", {plain});
  CHECK(codes_of(loosened.lost_coverage) == Codes{"option"});
  CHECK(codes_of(loosened.reasons) == Codes{"tolerance", "tolerance", "lost_coverage"});
  CHECK(verdict_on({loose}, "{}", {loose}).lost_coverage.empty());
  CHECK(verdict_on({plain}, "{}", {loose}).lost_coverage.empty());
}

TEST_CASE("the gate tells error that crept from the luck of a seed") {
  const auto crept = [](const KernelResult& before, const KernelResult& now) {
    const GateVerdict verdict = change(before, now);
    CHECK(verdict.is_open());
    return !verdict.crept.empty();
  };
  CHECK(crept(erring(0.3, 1000), erring(0.6, 1000)));
  CHECK(crept(erring(0.6, 1000), erring(0.9, 1000)));
  CHECK(crept(erring(0.2, 1), erring(0.9, 1)));
  CHECK_FALSE(crept(erring(0.9, 1000), erring(0.3, 1000)));
  CHECK_FALSE(crept(erring(0.9, 1000), erring(0.95, 1000)));
  CHECK_FALSE(crept(erring(0.01, 1000), erring(0.2, 1000)));
  CHECK_FALSE(crept(erring(0.1, 2), erring(0.4, 2)));
  KernelResult outlier = erring(0.15, 1000);
  outlier.errors.add(0.3, 0, 0, 1);
  CHECK_FALSE(crept(erring(0.05, 1000), outlier));
  outlier.errors.add(erring(0.15, 9000, 0).errors);
  CHECK(crept(erring(0.05, 1000), outlier));
  // A sweep a thousand times as long meets what the short one had no time to.
  CHECK_FALSE(crept(erring(0.3, 10), erring(0.8, 50, 500'000'000)));
}

}  // namespace
}  // namespace opsweep::test::gate_baseline_test
