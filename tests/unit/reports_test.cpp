#include <fmt/core.h>

#include "core/text.hpp"
#include "reports/markup.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sample_results.hpp"

namespace opsweep::test::reports_test {
namespace {

std::string march(int day, int hour = 2) {
  return fmt::format("2026-03-{:02}T{:02}:00:00Z", day, hour);
}

std::string current_paths(const Digested& all) {
  std::string paths;
  for (const Run& run : current_runs(all.tracks)) paths += run.path;
  return paths;
}

const KernelResult x = passing_kernel("x");
const KernelResult y = passing_kernel("y");

TEST_CASE("the latest run is current, and without dates the last one given") {
  CHECK(current_paths(Digested({gpu_run("a", {x}, march(2)), gpu_run("b", {x}, march(1))})) == "a");
  CHECK(current_paths(Digested({gpu_run("a", {x}, march(1)), gpu_run("b", {x}, march(1))})) == "b");
  CHECK(current_paths(Digested({gpu_run("a", {x}, march(2)), gpu_run("b", {x})})) == "b");
}

TEST_CASE("parts of one night are all current, even when one is retried") {
  const Run a = gpu_run("a", {x}, march(1));
  const Run b = gpu_run("b", {y}, march(1, 3));
  CHECK(current_paths(Digested({a, b})) == "ab");
  const Digested retried({a, b, gpu_run("c", {x}, march(1, 5))});
  CHECK(current_paths(retried) == "bc");
  CHECK(retried.digest.counts.text() == "2 passed");
}

TEST_CASE("a pass elsewhere does not push a failure into the past") {
  Run other = gpu_run("b", {x}, march(1, 3));
  const std::string differs = GENERATE("architecture", "model of GPU", "tier", "command");
  if (differs == "architecture") other.results.device.arch = "sm_80";
  if (differs == "model of GPU") other.results.device.name = "NVIDIA H200";
  if (differs == "tier") other.results.tier = "large";
  if (differs == "command") other.results.command = "replay";
  const Digested all({gpu_run("a", {failing_kernel("x")}, march(1)), other});
  CHECK(current_paths(all) == "ab");
  CHECK(all.digest.counts.of(Status::fail) == 1);
}

TEST_CASE("a kernel that the last night lacks is a gap, not an old pass") {
  using Runs = std::vector<Run>;
  const Runs dropped{gpu_run("a", {x, y}), gpu_run("b", {x})};
  const Runs part_lost{gpu_run("a", {x}), gpu_run("b", {y}), gpu_run("c", {x})};
  const Runs part_a_day_old{gpu_run("a", {y}, march(1)), gpu_run("b", {x}, march(2))};
  const Runs runs = std::array{dropped, part_lost, part_a_day_old}[GENERATE(0, 1, 2)];
  const Digested all(runs);
  CHECK(all.digest.headline == "1 of 2 kernels passed on sm_90");
  CHECK(all.digest.tone == Digest::Tone::qualified);
  CHECK(has(markdown_report(all.digest), "y (add, f32) on sm_90: not run; last seen"));
  CHECK(has(junit_report(all.digest, false), R"(time="0.000"><skipped type="not_run")"));
  CHECK(has(html_report(all.digest), R"(<a class="cell gap")"));
}

TEST_CASE("leaving a failing kernel out of the next run does not make the page green") {
  const Digested all({gpu_run("a", {x, failing_kernel("y")}), gpu_run("b", {x})});
  const std::string page = html_report(all.digest);
  CHECK(has(page, "1 of them last seen failing"));
  CHECK_FALSE(has(page, "verdict pass"));
}

TEST_CASE("shards that were not merged are added up, and give no verdict") {
  std::vector<Run> shards{
      gpu_run("a", {failing_kernel("x"), y}), gpu_run("b", {x, y}),
      gpu_run("c", {failing_kernel("x"), unchecked_kernel("y", "not_applicable")})};
  for (int i = 0; i < 3; ++i) shards[i].results.shard = fmt::format("{}/3", i + 1);
  const Digested all(shards);
  CHECK(all.digest.counts.text() == "1 failed, 1 passed");
  CHECK(has(markdown_report(all.digest), "in 6 of 600 cases"));
  CHECK(all.digest.caveats.at(0).voids_verdict);
}

TEST_CASE("only a complete pass on a GPU looks like one") {
  Run run = gpu_run("a", {x});
  const Digested clean({run});
  CHECK(markdown_report(clean.digest).starts_with("## ✅ opsweep: 1 kernel passed on sm_90"));
  CHECK(has(junit_report(clean.digest, false), R"(tests="1" failures="0" errors="0" skipped="0")"));
  CHECK(has(html_report(clean.digest), R"(verdict pass"><p class="kicker">Sweep)"));

  const std::string says = GENERATE("stopped by SIGTERM", "only shard 2/8", "nothing ran",
                                    "kernels could not be checked", "not from a GPU");
  std::string element = "<error ";
  if (says == "stopped by SIGTERM") {
    run.results.complete = false;
    run.results.unfinished = says;
  } else if (says == "only shard 2/8") {
    run.results.shard = "2/8";
  } else if (says == "nothing ran") {
    run.results.kernels.clear();
  } else if (says == "kernels could not be checked") {
    run.results.kernels.push_back(unchecked_kernel("y", "unsimulated"));
    run.results.kernels.back().asked_for = true;
  } else {
    run.results.device.kind = DeviceKind::sim;
    element = "<skipped ";
  }
  const Digested all({run});
  const std::string junit = junit_report(all.digest, false);
  const std::string markdown = markdown_report(all.digest);
  const std::string page = html_report(all.digest);
  CHECK(has(junit, element));
  CHECK(markdown.starts_with("## ⚠️"));
  CHECK(has(page, R"(verdict flaky"><p class="kicker">Sweep)"));
  for (const std::string& report : {junit, markdown, page}) CHECK(has(report, says));
}

TEST_CASE("a device whose last results are days old is named") {
  const Digested all({gpu_run("a", {x}, march(1), "sm_80"), gpu_run("b", {x}, march(8))});
  REQUIRE(all.digest.caveats.size() == 1);
  CHECK(all.digest.caveats[0].text ==
        "sm_80: its last results, of 2026-03-01, are 7 days older than the newest here");
}

TEST_CASE("nights give each kernel's trend and each finding's first night") {
  std::vector<Run> runs;
  for (int day = 5; day >= 1; --day) {
    KernelResult creeps = passing_kernel("creeps");
    creeps.errors.max_bound_fraction = 0.18 * day;
    KernelResult breaks = day == 1       ? failing_kernel("breaks", Cause::crash)
                          : day % 2 == 1 ? failing_kernel("breaks")
                                         : passing_kernel("breaks");
    runs.push_back(gpu_run("n", {x, creeps, breaks, failing_kernel("old")}, march(day)));
  }
  const Digested all(runs);
  for (const std::string& report : {markdown_report(all.digest), html_report(all.digest)}) {
    CHECK(has(report, "first seen 2026-03-03; in 2 of 3 nights from then on"));
    CHECK(has(report, "first seen 2026-03-01, the first night that checked this kernel"));
    CHECK(has(report, "failed since 2026-03-05, and passed before"));
    CHECK(has(report, "its worst error rose from 18% to 90% of the bound"));
  }
  CHECK(trend(all.tracks[0], all.tracks[0].kernels[0]).empty());
}

// Of kernel x, which passes on a night marked '.', fails on 'F', and is skipped on 's'.
std::vector<Run> nights_of(const std::string& marks, bool flaky = false) {
  std::vector<Run> runs;
  for (const char mark : marks) {
    const int day = static_cast<int>(runs.size()) + 1;
    KernelResult kernel = mark == 'F'   ? failing_kernel("x", Cause::race, flaky)
                          : mark == 's' ? unchecked_kernel("x", "unsimulated")
                                        : x;
    for (Finding& finding : kernel.findings) {
      finding.id = "0123456789ab";
      finding.identity.site = fmt::format("my.cu:{}", 40 + day);
    }
    runs.emplace_back(gpu_run("n", {kernel}, march(day))).results.commit = fmt::format("c{}", day);
  }
  return runs;
}

std::string diagnosis_of(const std::vector<Run>& runs, const std::vector<Run>& baseline = {}) {
  const Digested all(runs);
  const std::vector<Track> earlier = sort_into_tracks(baseline);
  const Digest digest(all.tracks, all.gate, earlier);
  return digest.diagnosis_text(digest.findings().at(0), 8000);
}

TEST_CASE("a finding is dated from the last night that checked its kernel, though its line moves") {
  const Digested all(nights_of("..sFFF"));
  for (const std::string& report : {markdown_report(all.digest), html_report(all.digest),
                                    junit_report(all.digest, false), sarif_report(all.digest)}) {
    CHECK(has(report, "c2..c4: absent on 2026-03-02, present on 2026-03-04"));
    CHECK(has(report, "git bisect start c4 c2 --"));
    CHECK(has(report, "first seen 2026-03-04; in 3 of 3 nights"));
  }
}

TEST_CASE("a fault that was fixed is dated from its return, and a flaky one from its first night") {
  CHECK(has(diagnosis_of(nights_of(".F..FF")), "c4..c5: absent on 2026-03-04, back on"));
  CHECK(has(diagnosis_of(nights_of(".F..FF", true)), "c1..c2: absent on 2026-03-01, present on"));
}

TEST_CASE("nights whose findings have no id go by the site, and another id is another fault") {
  std::vector<Run> runs = nights_of(".FF");
  Finding& earlier = runs[1].results.kernels[0].findings[0];
  earlier.id = "ba9876543210";
  CHECK(has(diagnosis_of(runs), "c2..c3"));
  earlier.id.clear();
  earlier.identity.site = runs[2].results.kernels[0].findings[0].identity.site;
  CHECK(has(diagnosis_of(runs), "c1..c2"));
}

TEST_CASE("a night that could not have shown the finding is not the good end of its range") {
  std::vector<Run> runs = nights_of("..F");
  runs[2].results.kernels[0] = failing_kernel("x");
  const std::string why = GENERATE("a race hid the values", "stopped early", "only a replay");
  if (why == "a race hid the values") runs[1].results.kernels[0] = failing_kernel("x", Cause::race);
  if (why == "stopped early") runs[1].results.kernels[0] = unchecked_kernel("x", "interrupted");
  if (why == "only a replay") runs[1].results.command = "replay";
  CHECK(has(diagnosis_of(runs), "c1..c3"));
}

TEST_CASE("an older baseline dates a finding, and a later one does not") {
  const std::vector<Run> runs = nights_of(".F.");
  CHECK(has(diagnosis_of({runs[1]}, {runs[0]}), "c1..c2: absent from the baseline of 2026-03-01"));
  CHECK_FALSE(has(diagnosis_of({runs[1]}, {runs[2]}), "commits"));
}

TEST_CASE("there is no bisect command without a range of commits that git could take") {
  std::vector<Run> runs = nights_of(".F");
  const auto [commit, says] = GENERATE(table<std::string, std::string>(
      {{"c2", "none: absent on 2026-03-01, present on 2026-03-02, both at c2; suspect a rare"},
       {"", "new on the last night"},
       {"build 7", "build 7..c2"},
       {"--help", "--help..c2"}}));
  runs[0].results.commit = commit;
  CHECK(has(diagnosis_of(runs), says));
  CHECK_FALSE(has(diagnosis_of(runs), "bisect"));
}

void check_in_order(const std::string& report, const std::vector<std::string>& parts) {
  INFO(report);
  for (std::size_t i = 1; i < parts.size(); ++i) {
    INFO(parts[i]);
    CHECK(report.find(parts[i - 1]) < report.find(parts[i]));
    CHECK(has(report, parts[i]));
  }
}

TEST_CASE("failures come before waived findings, and errors before skips") {
  KernelResult broken = failing_kernel("broken");
  broken.op = "sub";
  Digested all(
      {gpu_run("a", {unchecked_kernel("left", "no_kernel"), unchecked_kernel("lost", "load_failed"),
                     failing_kernel("known"), failing_kernel("rare", Cause::race, true), broken})});
  all.gate.reasons = {{"skipped", "a skip"}, {"errored", "an error"}, {"failed", "a failure"}};
  all.gate.waived = {waived(failing_kernel("known"))};
  CHECK(all.digest.counts.text() == "2 failed, 1 flaky, 1 without a verdict, 1 skipped");
  check_in_order(markdown_report(all.digest), {"a failure", "an error", "a skip", "FAIL broken",
                                               "FLAKY rare", "FAIL known", "- lost", "- left"});
  check_in_order(html_report(all.digest),
                 {"a failure", "an error", "a skip", "<code>broken", "<code>rare", "<code>known",
                  R"(id="coverage")", ">lost (", ">left ("});
  check_in_order(junit_report(all.digest, true),
                 {"broken [", "rare [", "lost [", "left [", "a failure", "an error", "a skip"});
  check_in_order(html_report(Digested({gpu_run("a", {x, broken})}).digest),
                 {R"(scope="row">sub)", R"(scope="row">add)"});
}

TEST_CASE("a waiver marks the finding that it names, and not another of that cause") {
  KernelResult kernel = failing_kernel("x", Cause::race);
  kernel.findings.push_back(kernel.findings[0]);
  kernel.findings[0].id = "known";
  kernel.findings[1].id = "new";
  Digested all({gpu_run("a", {kernel})});
  all.gate.waived = {waived(kernel)};
  const std::vector<ListedFinding> listed = all.digest.findings();
  CHECK(listed.at(0).finding->id == "new");
  CHECK(listed.at(0).waiver == nullptr);
  CHECK(listed.at(1).waiver == all.gate.waived.data());

  // Another run on that device shows it past the waiver's limits.
  all.gate.reasons = {{"failed", "", "sm_90", "x (add, f32)", "race", "x", "known"}};
  for (const ListedFinding& each : all.digest.findings()) CHECK(each.waiver == nullptr);
}

TEST_CASE("a thin pass never looks like a full one") {
  Run run = gpu_run("a", {passing_kernel("x", "mul")});
  const std::string says =
      GENERATE("ran 20 cases", "ran only at the shape 4x4", "input families dense", "rtol 0.5");
  if (says == "ran 20 cases") run.results.kernels[0].cases = 20;
  if (says == "ran only at the shape 4x4") run.results.options = {{"--shape", "4x4"}};
  if (says == "input families dense") run.results.options = {{"--family", "dense"}};
  if (says == "rtol 0.5") run.results.tolerance = {0.5, 0};
  CHECK(Digested({run}).digest.headline == "1 kernel passed on sm_90, but only thinly");

  const Digested all({run, gpu_run("b", {y})});
  const std::string markdown = markdown_report(all.digest);
  const std::string page = html_report(all.digest);
  const std::string junit = junit_report(all.digest, false);
  CHECK(markdown.starts_with("## ⚠️ opsweep: 2 kernels passed on sm_90, 1 of them thinly"));
  CHECK(has(markdown, "### Thin passes\n\n- x (mul, f32)"));
  for (const char* part : {R"(<a class="cell thin")", R"(<a class="cell pass")", ">thin pass<"})
    CHECK(has(page, part));
  CHECK(has(junit, R"(<skipped type="thin")"));
  CHECK(has(junit, "a thin pass: it "));
  for (const std::string& report : {markdown, page, junit, sarif_report(all.digest)})
    CHECK(has(report, says));
}

TEST_CASE("a kernel is not thin if another run that night, or its shards together, are full") {
  std::vector<Run> runs(2, gpu_run("a", {x}));
  runs[1].results.kernels[0].cases = 100;
  if (GENERATE(true, false)) {
    runs[1].results.device.name = "NVIDIA H200";
  } else {
    runs[0].results.kernels[0].cases = 100;
    runs[0].results.shard = "1/2";
    runs[1].results.shard = "2/2";
  }
  CHECK(Digested(runs).digest.counts.text() == "1 passed");
}

TEST_CASE("every report gives the commit, the environment and the seed files") {
  Run run = gpu_run("a", {x});
  run.results.commit = std::string(40, 'a');
  run.results.modified = true;
  run.results.environment = {{"NVIDIA_TF32_OVERRIDE", "0"}};
  run.results.seeds = {"seeds", 12, 9, 3};
  const Digested all({run});
  for (const std::string& report : {markdown_report(all.digest), html_report(all.digest),
                                    junit_report(all.digest, false), sarif_report(all.digest)}) {
    CHECK(has(report, "aaaaaaaaaaaa, with uncommitted changes"));
    CHECK(has(report, "NVIDIA_TF32_OVERRIDE=0"));
    CHECK(has(report, "replayed 9 of 12 seed files"));
    CHECK(has(report, "3 no longer apply"));
  }
}

TEST_CASE("source files with lines that never ran come first, and long lists are folded") {
  Run run = gpu_run("a", {x});
  run.results.coverage.files = {{"a.cu", {1, 2}, {}}, {"b.cu", {1}, {2}}};
  check_in_order(html_report(Digested({run}).digest),
                 {"<summary><code>b.cu", R"(<div class="kernel"><code>a.cu)"});

  run.results.source = {{"b.cu", 1, {"one", "two"}}};
  CHECK(has(html_report(Digested({run}).digest), " open><summary><code>b.cu"));
  run.results.source[0].lines.resize(500);
  run.results.coverage.never_launched = {"a", "b", "c", "d", "e", "f", "g"};
  const std::string long_page = html_report(Digested({run}).digest);
  CHECK_FALSE(has(long_page, " open>"));
  CHECK(has(long_page, "<summary>Never launched: 7 kernels"));
}

TEST_CASE("the page has the times, rates, declarations and machine") {
  KernelResult kernel = failing_kernel("x");
  kernel.launches = {100, 5000, 0.0025, 1e-5, 2e-3};
  kernel.declarations = parse_declarations({".strided().multiple_of(0, -1, 8)"});
  kernel.findings[0].gpu = 3;
  Run run = gpu_run("a", {kernel});
  run.results.machines = {{"node7", "Linux 6.1.0", "EPYC", 64, std::int64_t{1} << 38, {"cuda:3"}}};
  run.results.options = {{"--cases", "200"}};
  run.results.plugins = {{"mine.cu", "0123abcd"}};
  const std::string page = html_report(Digested({run}).digest);
  for (const char* part :
       {"<td>25 µs<td>10 µs<td>2 ms<td>50", "3 of 200 failed: 1.5% (95% interval 0.31% to 4.32%)",
        R"(.multiple_of(0, -1, 8)</code><td><b class="badge flaky">narrows the test)",
        "node7: Linux 6.1.0, EPYC, 64 cores, 256 GiB", "opsweep run --cases 200", "mine.cu",
        R"(<dt>gpu<dd class="mono">cuda:3)",
        "<code>opsweep replay add/f32/dense/7</code><button"}) {
    INFO(part);
    CHECK(has(page, part));
  }
  CHECK(has(finding_text(kernel, kernel.findings[0], {}), "gpu       cuda:3"));
}

TEST_CASE("results that are NaN or unwritten are not shown as correctly rounded") {
  KernelResult kernel =
      failing_kernel("x", GENERATE(Cause::special_value, Cause::unwritten_output));
  kernel.findings[0].elements = 499;
  CHECK(has(html_report(Digested({gpu_run("a", {kernel})}).digest), "50% correctly rounded"));
  CHECK(has(html_report(Digested({gpu_run("a", {x})}).digest), "99.9% correctly rounded"));
}

TEST_CASE("one operator's matrix has its other dtypes as gaps, and no other rows") {
  const std::string page = html_report(Digested({gpu_run("a", {x})}).digest);
  CHECK(has(page, R"(<th scope="row">add<td class="device"><i class="cell none")"));
  CHECK_FALSE(has(page, R"(<th scope="row">mul)"));
  CHECK(has(page, fmt::format("No results for {} other operators",
                              built_in_catalogue().all().size() - 1)));
}

TEST_CASE("the catalogue's page stays under 3 MB on three devices over thirty nights") {
  std::vector<KernelResult> kernels;
  for (const Operator* op : built_in_catalogue().all()) {
    for (const DTypes dtype : op->dtypes) {
      KernelResult& kernel =
          kernels.emplace_back(passing_kernel(op->name, op->name, name_of(dtype)));
      kernel.errors.histogram.fill(10);
      kernel.errors.by_magnitude.fill(0.5);
      kernel.launches = {100, 5000, 0.0025, 1e-5, 2e-3};
    }
  }
  REQUIRE(kernels.size() > 300);
  std::vector<Run> runs;
  for (const char* arch : {"sm_80", "sm_89", "sm_90"}) {
    for (int day = 1; day <= 30; ++day) runs.push_back(gpu_run("n", kernels, march(day), arch));
  }
  CHECK(html_report(Digested(runs).digest).size() < 3'000'000);
}

TEST_CASE("Markdown fits a comment whatever it is given, and says what it left out") {
  const std::string noise =
      GENERATE(std::string("k"), std::string(3000, '\1'),
               join(std::vector<std::string>(1000, "`"), " "), std::string(3000, '\n'));
  std::vector<Run> runs;
  for (int i = 0; i < 200; ++i) {
    KernelResult kernel = failing_kernel(noise);
    Finding& finding = kernel.findings[0];
    kernel.set_reason(ReasonCode(noise), noise);
    finding.message = finding.output = finding.replay = noise;
    Run& run = runs.emplace_back(gpu_run(noise, {kernel}, "", fmt::format("sm_{}", i)));
    run.results.complete = false;
    run.results.device.name = run.results.seed = run.results.started = noise;
  }
  Digested all(runs);
  GateVerdict& gate = all.gate;
  gate.reasons = gate.warnings = gate.added = gate.fixed = gate.lost_coverage = gate.crept =
      std::vector<Remark>(100, {"failed", noise});
  gate.waived.assign(100, {noise, noise, noise, noise, noise, noise});
  const std::string markdown = markdown_report(all.digest);
  CHECK(markdown.size() <= most_markdown_bytes);
  CHECK(has(markdown, "#### FAIL"));
  CHECK(has(markdown, " of 200 left out for length"));
}

TEST_CASE("what XML forbids or a reader cannot see is spelled out, and the rest is kept") {
  CHECK(legible("a\tb\né€😀") == "a\tb\né€😀");
  CHECK(legible(std::string("\0\r\x1b\x7f", 4)) == R"(\x00\x0d\x1b\x7f)");
  CHECK(legible("\xc0\x80|\xed\xa0\x80|\xf4\x90\x80\x80|\xff|\xe2\x82") ==
        R"(\xc0\x80|\xed\xa0\x80|\xf4\x90\x80\x80|\xff|\xe2\x82)");
  CHECK(legible("\xef\xbf\xbf\xc2\x85\xe2\x80\xa8") == "\\uffff\\u0085\\u2028");
  CHECK(one_line("a\nb") == "a\\nb");
  CHECK(clipped("€€€€", 8) == "€ (6 bytes left out) €");
  CHECK(markup("<b id='{}'>{}</b>", {"'{}\"", markup("<i>{}", {"<&>"})}).source() ==
        "<b id='&#39;{}&quot;'><i>&lt;&amp;&gt;</b>");
}

}  // namespace
}  // namespace opsweep::test::reports_test
