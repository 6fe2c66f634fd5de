#include "core/text.hpp"
#include "harness/request/registration.hpp"
#include "reports/json.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sample_results.hpp"

namespace opsweep::test::sarif_test {
namespace {

Json runs_of(const Digested& all) { return Json::parse(sarif_report(all.digest)).at("runs"); }

Json first_result(const Run& run) { return runs_of(Digested({run})).at(0).at("results").at(0); }

std::string place_of(const Json& location) {
  const Json& physical = location.at("physicalLocation");
  return physical.at("artifactLocation").at("uri").get<std::string>() + " " +
         physical.at("region").at("startLine").dump();
}

TEST_CASE("SARIF has a run for each device, a rule for each cause, and both lines of a race") {
  KernelResult kernel = failing_kernel("x", Cause::race);
  kernel.findings[0].locations = {{"src/my.cu", 41}, {"src/tile.cuh", 7}};
  const Json runs =
      runs_of(Digested({gpu_run("a", {kernel}), gpu_run("b", {passing_kernel("x")}, "", "sm_80")}));
  CHECK(runs.at(0).at("automationDetails").at("id") == "opsweep/sm_80/");
  CHECK(runs.at(0).at("results") == Json::array());
  const Json& rules = runs.at(1).at("tool").at("driver").at("rules");
  CHECK(rules.size() == names_of<Cause>().size());
  const Json& result = runs.at(1).at("results").at(0);
  CHECK(rules.at(result.at("ruleIndex").get<int>()).at("id") == "race");
  CHECK(result.at("ruleId") == "race");
  CHECK(result.at("level") == "error");
  CHECK(place_of(result.at("locations").at(0)) == "src/my.cu 41");
  CHECK(place_of(result.at("relatedLocations").at(0)) == "src/tile.cuh 7");
  CHECK(has(result.at("message").at("text"), "[src/tile.cuh:7](1)"));
}

TEST_CASE("kernel names and paths stay text in SARIF") {
  KernelResult kernel = failing_kernel("[a](http://b) {0} \\[c\\](1)\n\xff");
  kernel.findings[0].locations = {{"c:a b/#1?%41[é].cu", 3}, {"/usr/x y.h", 4}};
  kernel.findings[0].replay = "opsweep replay '{0}'";
  const Json result = first_result(gpu_run("a", {kernel}));
  const std::string message = result.at("message").at("text");
  CHECK(message.starts_with(R"(\[a\](http://b) {{0}} \\\[c\\\](1)\\n\\xff (add, f32) on sm_90)"));
  CHECK(has(message, "opsweep replay '{{0}}'"));
  CHECK(result.at("properties").at("replay") == "opsweep replay '{0}'");
  CHECK(place_of(result.at("locations").at(0)) == "c%3Aa%20b/%231%3F%2541%5B%C3%A9%5D.cu 3");
  CHECK(place_of(result.at("relatedLocations").at(0)) == "file:///usr/x%20y.h 4");
}

TEST_CASE("a fingerprint follows the kernel, the dtype and the id, and not the line") {
  const auto fingerprint = [](const char* name, const char* dtype, const char* id, int line) {
    KernelResult kernel = failing_kernel(name, Cause::race);
    kernel.dtype = dtype;
    kernel.findings[0].id = id;
    kernel.findings[0].identity.site = "my.cu:" + std::to_string(line);
    kernel.findings[0].locations = {{"my.cu", line}};
    return first_result(gpu_run("a", {kernel})).at("partialFingerprints");
  };
  const Json first = fingerprint("x", "f32", "aa", 1);
  CHECK(first.contains("primaryLocationLineHash"));
  CHECK(first == fingerprint("x", "f32", "aa", 2));
  CHECK(first != fingerprint("y", "f32", "aa", 1));
  CHECK(first != fingerprint("x", "f16", "aa", 1));
  CHECK(first != fingerprint("x", "f32", "bb", 1));
}

TEST_CASE("a finding in results without locations still has one") {
  Run run = gpu_run("a", {failing_kernel("x")});
  Finding& finding = run.results.kernels[0].findings[0];
  const auto place = [&] { return place_of(first_result(run).at("locations").at(0)); };
  CHECK(place() == "results.json 1");
  finding.replay += " --impl " + shell_word("./src/it's my.cu") + " --kernel x";
  finding.source = "ns::kernel<3>";
  CHECK(place() == "src/it%27s%20my.cu 1");
  finding.source = "a:1 b in c/my.cu:41 in ns::kernel<3>";
  CHECK(place() == "a%3A1%20b%20in%20c/my.cu 41");
}

TEST_CASE("a waived finding is a suppressed note") {
  Digested all({gpu_run("a", {failing_kernel("known"), failing_kernel("new")})});
  all.gate.waived = {waived(failing_kernel("known"))};
  const Json results = runs_of(all).at(0).at("results");
  CHECK(results.at(0).at("suppressions") == Json::array());
  CHECK(results.at(1).at("level") == "note");
  CHECK(results.at(1).at("suppressions").at(0).at("justification") == "until 2999-01-01: why");
}

TEST_CASE("SARIF tells a run without a verdict from one that found nothing") {
  Run run = gpu_run("a", {passing_kernel("x")});
  const auto invocation = [&] { return runs_of(Digested({run})).at(0).at("invocations").at(0); };
  CHECK(invocation().at("executionSuccessful") == true);
  CHECK(invocation().at("toolExecutionNotifications").empty());
  const std::string says = GENERATE("stopped by SIGTERM", "it cannot run here");
  if (says == "stopped by SIGTERM") {
    run.results.leave_unfinished(says);
  } else {
    run.results.kernels = {failing_kernel("x"), unchecked_kernel("y", "load_failed")};
  }
  CHECK(invocation().at("executionSuccessful") == false);
  const Json notification = invocation().at("toolExecutionNotifications").at(0);
  CHECK(notification.at("level") == "error");
  CHECK(has(notification.at("message").at("text"), says));
}

TEST_CASE("a kernel's registration is told from other mentions of its name") {
  const std::string source = R"(// OPSWEEP_KERNEL("add", "add", "f16", old);
__global__ void add(float* y) { log("add"); call(scale); }
OPSWEEP_KERNEL("fast_add", "add", "f16", fast);
OPSWEEP_KERNEL("add", "add", "f32,bf16", launch);
OPSWEEP_KERNEL(
    "add", "add", "f16", launch_half);
REGISTER(scale_twice); REGISTER_ALL(scale, 2);
const char* names[] = {"listed"};
)";
  const auto line = [&](const char* name, const char* dtype) {
    return find_registration(source, passing_kernel(name, "add", dtype)).line;
  };
  CHECK(line("add", "bf16") == 4);
  CHECK(line("add", "f16") == 6);
  CHECK(line("scale", "f32") == 7);
  CHECK(line("listed", "f32") == 8);
  CHECK(line("fast", "f32") == 0);
}

}  // namespace
}  // namespace opsweep::test::sarif_test
