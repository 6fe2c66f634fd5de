#include "core/error.hpp"
#include "reports/finding_id.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/gate_runs.hpp"

namespace opsweep::test::gate_test {
namespace {

Codes reasons(const std::vector<Run>& runs, const std::string& policy = "{}") {
  return codes_of(verdict_on(runs, policy).reasons);
}

// Beside a kernel that passed, so that something was checked.
Codes reasons_for(const KernelResult& kernel, const std::string& policy = "{}") {
  return reasons({run_of({passing("other", "add"), kernel})}, policy);
}

TEST_CASE("the gate opens on a pass, and shuts on every other status") {
  CHECK(reasons_for(passing()).empty());
  CHECK(reasons_for(failing({Cause::race, Cause::crash})) == Codes{"failed", "failed"});
  CHECK(reasons_for(stopped("unsimulated")) == Codes{"skipped"});
  CHECK(reasons_for(stopped("missing_arch")) == Codes{"errored"});
  KernelResult flaky = failing({Cause::race});
  flaky.findings[0].reruns = 3;
  flaky.set_status();
  CHECK(reasons_for(flaky) == Codes{"flaky"});
  CHECK(reasons_for(flaky, waiving("k", "race")).empty());
}

TEST_CASE("the gate does not take a kernel's status on trust") {
  KernelResult kernel = passing();
  kernel.status = Status::fail;
  CHECK(reasons_for(kernel, waiving("*", "wrong_value")) == Codes{"failed"});
  kernel = passing();
  kernel.failed_cases = 1;
  CHECK(reasons_for(kernel) == Codes{"failed"});
  kernel = passing();
  kernel.cases = 0;
  CHECK(reasons_for(kernel) == Codes{"empty_pass"});
  kernel = passing();
  kernel.errors.not_judged = std::exchange(kernel.errors.judged, 0);
  CHECK(reasons_for(kernel) == Codes{"empty_pass"});
  kernel = passing();
  kernel.reason_code = Reason::device_error;
  CHECK(reasons_for(kernel) == Codes{"errored"});
}

TEST_CASE("the gate shuts on results that are not a whole sweep") {
  Run run = run_of({passing()});
  run.results.command = "Run";
  run.results.shard = "1/1";
  CHECK(reasons({run}).empty());
  run.results.shard = "1/2";
  CHECK(reasons({run}) == Codes{"unmerged_shard"});
  run = run_of({passing()});
  run.results.complete = false;
  CHECK(reasons({run}) == Codes{"incomplete"});
  CHECK(reasons({}) == Codes{"nothing_checked"});
  CHECK(reasons({run_of({passing()}), run_of({})}) == Codes{"no_kernels"});
  CHECK(reasons({run_of({stopped("unsimulated")})}, waiving("*", "skipped")) ==
        Codes{"nothing_checked"});
}

TEST_CASE("a replay's faults count at the gate, and its passes do not") {
  Run replay = run_of({passing(), stopped("not_applicable", passing("picky"))});
  replay.results.command = "replay";
  CHECK(reasons({replay}) == Codes{"nothing_checked"});
  CHECK(reasons({replay, run_of({passing()})}).empty());
  replay.results.kernels = {failing({Cause::crash})};
  CHECK(reasons({replay, run_of({passing()})}) == Codes{"failed"});
  CHECK(reasons({run_of({passing()}, "none")}) == Codes{"nothing_checked"});

  Run rates = run_of({passing()});
  rates.results.command = "flaky";
  CHECK(reasons({rates}) == Codes{"nothing_checked"});
  rates.results.kernels[0].rates = {{Rate::Over::seeds, 200, 0}};
  CHECK(reasons({rates}).empty());
}

TEST_CASE("a pass never hides a failure from the gate") {
  const Run bad = run_of({failing({Cause::race})});
  const Run good = run_of({passing()});
  CHECK(reasons({bad, good}) == Codes{"failed"});
  CHECK(reasons({good, bad, bad}) == Codes{"failed"});
  CHECK(reasons({run_of({failing({Cause::race}), passing()})}) == Codes{"failed"});
}

TEST_CASE("the gate wants each listed device, and the simulator only if it is listed") {
  const Run sim = run_of({passing()}, "sim");
  const Run a100 = run_of({passing()}, "sm_80");
  const Run h100 = run_of({passing()});
  CHECK(reasons({sim}) == Codes{"simulator"});
  CHECK(reasons({sim}, R"({"devices": ["SIM"]})").empty());
  CHECK(reasons({sim}, R"({"devices": ["sm_80"]})") == Codes{"simulator", "missing_device"});
  CHECK(reasons({sim}, R"({"devices": ["sim", "cuda"]})") == Codes{"missing_device"});
  CHECK(reasons({h100}, R"({"devices": ["cuda"]})").empty());
  CHECK(reasons({h100, h100}, R"({"devices": ["sm_80", "sm_90"]})") == Codes{"missing_device"});
  CHECK(reasons({h100, a100}, R"({"devices": ["sm_80", "SM_90"]})").empty());
  const GateVerdict extra =
      verdict_on({h100, run_of({failing({Cause::race})}, "sm_80")}, R"({"devices": ["sm_90"]})");
  CHECK(codes_of(extra.reasons) == Codes{"failed"});
  CHECK(codes_of(extra.warnings) == Codes{"unlisted_device"});
}

TEST_CASE("the gate's min_cases holds for each kernel, in one run") {
  const Run run = run_of({passing()});
  CHECK(reasons({run}, R"({"min_cases": 200})").empty());
  CHECK(reasons({run}, R"({"min_cases": 201})") == Codes{"min_cases"});
  CHECK(reasons({run, run}, R"({"min_cases": 400})") == Codes{"min_cases"});
  Run pinned = run;
  pinned.results.options["--shape"] = "[4]";
  pinned.results.kernels[0].cases = 400;
  CHECK(reasons({run, pinned}, R"({"min_cases": 400})") == Codes{"min_cases"});
  CHECK(reasons({run}, R"({"min_cases": 201, )" + waiving("k", "too_few_cases").substr(1)).empty());
}

TEST_CASE("what the gate's policy requires must have been checked on every device") {
  const Run run = run_of({passing("ns::fast"), passing("ns::fast", "mod", "f16"),
                          passing("narrow", "cast", "f32-f16")});
  const auto requiring = [&](const std::string& entry) {
    return reasons({run}, R"({"require": [)" + entry + "]}");
  };
  for (const char* met :
       {R"("mod")", R"("mod/F32")", R"("mod:f16,f32")", R"("ns::fast")", R"("m*/f*")", R"("f16")",
        R"("cast/f32-f16")", "\"narrow (cast, f32-f16)\"", R"({"op": "mod", "kernel": "ns*"})"}) {
    INFO(met);
    CHECK(requiring(met).empty());
  }
  for (const char* unmet : {R"("add")", R"("mod/f64")", R"("mod/f32,f64")", R"("mo")", R"("bf16")",
                            R"("cast/f32")", R"({"op": "ns::fast"})", R"({"kernel": "mod"})"}) {
    INFO(unmet);
    CHECK(requiring(unmet) == Codes{"required"});
  }
  CHECK(reasons({run, run_of({passing()}, "sm_80")}, R"({"require": ["cast"]})") ==
        Codes{"required"});
  CHECK(reasons_for(stopped("unsimulated"),
                    R"({"require": ["mod"], )" + waiving("k", "skipped").substr(1)) ==
        Codes{"required"});
}

TEST_CASE("a waiver at the gate covers one cause of the kernels that it names") {
  const KernelResult racy = failing({Cause::race});
  const GateVerdict verdict = verdict_on({run_of({racy})}, waiving("k*", "Race"));
  CHECK(verdict.is_open());
  CHECK(verdict.warnings.empty());
  REQUIRE(verdict.waived.size() == 1);
  CHECK(verdict.waived[0].kernel == "k (mod, f32)");
  CHECK(verdict.waived[0].expires == "2027-12-31");

  CHECK(reasons_for(failing({Cause::race, Cause::crash}), waiving("k", "race")) == Codes{"failed"});
  CHECK(reasons_for(racy, waiving("j", "race")) == Codes{"failed"});
  CHECK(reasons_for(racy, waiving("mod", "race")) == Codes{"failed"});
  CHECK(reasons_for(racy, waiving("k", "error")) == Codes{"failed"});
  const auto narrowed = [&](const char* more) {
    return reasons_for(racy, waiving("k", "race", "2027-12-31", more));
  };
  CHECK(narrowed(R"(, "op": "mod", "dtype": "f16, F32", "device": "SM_90")").empty());
  for (const char* more : {R"(, "op": "add")", R"(, "dtype": "f16")", R"(, "device": "sm_80")"})
    CHECK(narrowed(more) == Codes{"failed"});
}

TEST_CASE("a finding's id is the same in every release") {
  Finding finding;
  finding.cause = Cause::special_value;
  finding.identity.site = "sign of zero";
  CHECK(compute_id(finding) == "158e1c1452dd");

  const Scratch folder;
  folder.write("k.cu", "a[i] = 1;\nb = a[j];  // one\n b=a[j];\n");
  const auto race = [&](int line, int other) {
    finding.cause = Cause::race;
    finding.other_source = folder / ("k.cu:" + std::to_string(other));
    const std::string place = folder / ("k.cu:" + std::to_string(line));
    finding.source = place + " in ns::kernel<4>";
    finding.identity.site = place + " " + finding.other_source;
    return compute_id(finding);
  };
  CHECK(race(1, 2) == "58eb4d80bac7");
  CHECK(race(2, 1) == race(1, 2));
  CHECK(race(1, 3) != race(1, 2));

  const std::string kernel = "__global__ void k(int* a) {\n  a[0] = 1;\n}\n";
  folder.write("k.cu", kernel);
  const std::string alone = race(2, 2);
  CHECK(alone == "080ad6e51302");
  folder.write("k.cu", "__global__ void j(int* a) {\n  a[0] = 1;\n}\n" + kernel);
  CHECK(race(5, 5) == alone);
  CHECK(race(2, 2) != alone);
}

TEST_CASE("a waiver that names a finding covers it only within its limits") {
  KernelResult kernel = failing({Cause::wrong_value});
  kernel.findings[0].id = "0123456789ab";
  kernel.findings[0].extent = {{"y: finite"}, 3, 500, 15};
  const auto under = [&](const std::string& more) {
    return reasons_for(kernel, waiving("k", "wrong_value", "2027-12-31", more));
  };
  CHECK(under(R"(, "finding": "0123456789AB", "kinds": ["y: finite"], "max_error": 3,
                   "max_share": 0.1, "min_elements": 500)")
            .empty());
  for (const char* more :
       {R"(, "finding": "0123456789aa")", R"(, "kinds": [])", R"(, "max_error": 2)",
        R"(, "max_share": 0.09)", R"(, "min_elements": 501)"})
    CHECK(under(more) == Codes{"failed"});

  const GateVerdict broad =
      verdict_on({run_of({failing({Cause::race}), failing({Cause::race}, passing("j"))})},
                 waiving("*", "race"));
  CHECK(broad.is_open());
  CHECK(codes_of(broad.warnings) == Codes{"broad_waiver"});
}

TEST_CASE("no waiver covers a kernel whose values were mostly not judged") {
  const auto with = [](std::int64_t masked, std::int64_t judged, std::int64_t not_judged) {
    KernelResult kernel = failing({Cause::crash});
    kernel.elements = 1000;
    kernel.masked_cases = masked;
    kernel.findings[0].extent.kinds = {"hides values"};
    kernel.errors.judged = judged;
    kernel.errors.not_judged = not_judged;
    return reasons_for(kernel, waiving("k", "crash"));
  };
  CHECK(with(150, 500, 0).empty());
  CHECK(with(151, 500, 0) == Codes{"failed"});
  CHECK(with(0, 0, 0) == Codes{"failed"});
  CHECK(with(0, 100, 900) == Codes{"failed"});
}

TEST_CASE("the gate wants a default sweep's cases, unless the policy names another number") {
  KernelResult kernel = passing();
  kernel.cases = 12;
  CHECK(reasons_for(kernel) == Codes{"fewer_cases"});
  CHECK(reasons_for(kernel, R"({"min_cases": 12})").empty());
  CHECK(reasons_for(kernel, waiving("k", "too_few_cases")).empty());
  kernel.default_cases = 12;  // all that its declared sizes leave time for
  CHECK(reasons_for(kernel).empty());
  Run large = run_of({passing()});
  large.results.tier = "large";
  CHECK(reasons({large}) == Codes{"fewer_cases"});
  CHECK(reasons({large, run_of({passing()})}).empty());
}

TEST_CASE("the gate refuses results that are too old, or of no known age or commit") {
  Run run = run_of({passing()});
  CHECK(reasons({run}, R"({"max_age_days": 2})") == Codes{"too_old"});
  run.results.started = "2027-03-13T12:00:00Z";
  CHECK(reasons({run}, R"({"max_age_days": 1.5})").empty());
  CHECK(reasons({run}, R"({"max_age_days": 1.4})") == Codes{"too_old"});
  CHECK(reasons({run}, R"({"commit": "v1"})") == Codes{"wrong_commit"});
  run.results.commit = "v1.2";
  CHECK(reasons({run}, R"({"commit": "v1"})") == Codes{"wrong_commit"});
  CHECK(reasons({run}, R"({"min_lines_reached": 0.1})") == Codes{"min_lines_reached"});
}

TEST_CASE("the gate waives a gap by its reason code or its status") {
  CHECK(reasons_for(stopped("unsimulated"), waiving("k", "unsimulated")).empty());
  CHECK(reasons_for(stopped("unsimulated"), waiving("k", "skipped")).empty());
  CHECK(reasons_for(stopped("unsimulated"), waiving("k", "error")) == Codes{"skipped"});
  CHECK(reasons_for(stopped("missing_arch"), waiving("k", "error")).empty());
  CHECK(reasons_for(stopped("missing_arch"), waiving("k", "load_failed")) == Codes{"errored"});
  const KernelResult hung = stopped("keeps_hanging", failing({Cause::timeout}));
  CHECK(reasons_for(hung, waiving("k", "timeout")) == Codes{"stopped_early"});
  CHECK(reasons_for(hung, waiving("k", "keeps_hanging")) == Codes{"failed"});
}

TEST_CASE("a waiver is good through its last day, and then shuts the gate") {
  const Run racy = run_of({failing({Cause::race})});
  const GateVerdict last_day = verdict_on({racy}, waiving("k", "race", "2027-03-15"));
  CHECK(last_day.is_open());
  CHECK(codes_of(last_day.warnings) == Codes{"expiring_waiver"});
  CHECK(reasons({racy}, waiving("k", "race", "2027-03-14")) == Codes{"failed", "expired_waiver"});
  CHECK(reasons_for(passing(), waiving("k", "race", "2027-03-14")) == Codes{"expired_waiver"});
  const GateVerdict unused = verdict_on({run_of({passing()})}, waiving("k", "race"));
  CHECK(unused.is_open());
  CHECK(codes_of(unused.warnings) == Codes{"unused_waiver"});
}

TEST_CASE("a gate policy that could be misread is refused, with the place") {
  std::string crowd = R"({"require": ["a")";
  for (std::size_t i = 0; i < most_policy_entries; ++i) crowd += R"(,"a")";
  const std::pair<std::string, std::string> policies[] = {
      {"", "not JSON"},
      {"[]", "must be a JSON object"},
      {R"({"waiver": []})", "did you mean 'waivers'"},
      {R"({"format": 2, "later": 1})", "upgrade opsweep"},
      {R"({"min_cases": null})", "'min_cases' must be"},
      {R"({"min_cases": "200"})", "'min_cases' must be a whole number"},
      {R"({"min_cases": 1, "min_cases": 0})", "given twice"},
      {R"({"allow": ["tolerence"]})", "did you mean 'tolerance'"},
      {R"({"min_lines_reached": 90})", "a share from 0 to 1"},
      {R"({"max_age_days": "2d"})", "'max_age_days' must be"},
      {waiving("k", "race", "2027-01-02", R"(, "finding": "abc")"), "12 hex digits"},
      {waiving("k", "error", "2027-01-02", R"(, "finding": "0123456789ab")"), "the cause of that"},
      {R"({"devices": []})", "at least one device"},
      {R"({"devices": ["sim", "sm86"]})",
       "'devices[1]', unknown device 'sm86'; did you mean 'sm_86'"},
      {R"({"devices": ["smi"]})", "did you mean 'sim'"},
      {R"({"require": ["mod/f23"]})", "'require[0]', unknown dtype 'f23'; did you mean 'f32'"},
      {R"({"require": [" "]})", "not blank"},
      {R"({"require": [{}]})", "'require[0]' must be"},
      {R"({"require": [{"dtypes": "f32"}]})", "did you mean 'dtype'"},
      {R"({"waivers": [{"kernel": "k", "cause": "race", "reason": "x"}]})",
       "'waivers[0].expires' is missing"},
      {R"({"waivers": [{"kernel": "k", "cause": "race", "reason": " "}]})", "'waivers[0].reason'"},
      {waiving("", "race"), "'waivers[0].kernel'"},
      {waiving("k", "wrong_valeu"), "did you mean 'wrong_value'"},
      {waiving("k", "*"), "the cause of one finding"},
      {waiving("k", "race", "01/02/2027"), "'waivers[0].expires' must be a date as"},
      {waiving("k", "race", "2027-1-2"), "YYYY-MM-DD"},
      {waiving("k", "race", "2027-02-29"), "a day that exists"},
      {waiving("k", "race", "2027-01-02", R"(, "dtype": null)"), "'waivers[0].dtype'"},
      {waiving("k", "race", "2027-01-02", R"(, "devise": "sim")"), "did you mean 'device'"},
      {crowd + "]}", "at most 10,000"},
      {"{}" + std::string(1 << 20, ' '), "limit of 1 MiB"}};
  for (const auto& entry : policies) {
    const std::string message = message_of<BadInput>([&] { parse_policy(entry.first); });
    INFO(message << " lacks " << entry.second);
    CHECK(has(message, entry.second));
  }
  CHECK(parse_policy(waiving("k", "race", "2028-02-29")).waivers.size() == 1);
  CHECK(parse_policy(waiving("k", "overheated"), {"overheated"}).waivers.size() == 1);
}

TEST_CASE("the gate prints hundreds of like reasons briefly, and names every kernel") {
  std::vector<KernelResult> kernels{failing({Cause::race}, passing("odd\ngate open\x1b"))};
  for (int i = 0; i < 100; ++i) {
    for (const char* dtype : {"f16", "bf16", "f32", "f64"})
      kernels.push_back(stopped("missing_arch", passing("k" + std::to_string(i), "mod", dtype)));
  }
  const std::vector runs{run_of(kernels)};
  const GateVerdict verdict = verdict_on(runs);
  const std::string text = gate_console_text(verdict, runs, false);
  CHECK(text.starts_with("gate shut, for 401 reasons\n"));
  CHECK(std::ranges::count(text, '\n') < 20);
  CHECK(has(text, " k99\n"));
  CHECK(has(text, "odd gate open\\x1b (mod, f32) on sm_90 failed with race"));
  CHECK(has(gate_json_text(verdict), "k57 (mod, bf16) on sm_90"));
}

}  // namespace
}  // namespace opsweep::test::gate_test
