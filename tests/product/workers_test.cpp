#include <unistd.h>

#include <csignal>

#include "core/text.hpp"
#include "harness/system/process.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::workers_test {
namespace {

TEST_CASE("a crash costs its own case, and comes with the signal, the last output and the line") {
  const Outcome outcome = Project().sweep("mxnet_17635*");
  const Json& kernel = outcome.kernel("mxnet_17635");
  const Json& finding = kernel["findings"].at(0);
  CHECK(has(finding["message"], "SIGSEGV"));
  CHECK(finding["output"] == "about to use the handle");
  CHECK(has(finding.at("backtrace").at(0), line_of("launchers.cu", "the null store")));
  CHECK(finding["count"] < 150);
  CHECK(kernel["judged"] > 100'000);
  CHECK(outcome.kernel("mxnet_17635_ok")["status"] == "pass");
}

TEST_CASE("each way of dying is named") {
  const std::vector<std::pair<std::string, std::string>> rows{
      {"tensorrt_sample", "SIGABRT"},
      {"tensorrt_sample", "invalid pointer"},
      {"pytorch_124644", "SIGFPE"},
      {"exits", "exit code 0"},
      {"throws", "data<T>() asked for f32, but the tensor is f16"},
      {"traps", "cudaErrorLaunchFailure"},
      {"paddle_47111", "cudaErrorInvalidConfiguration"},
      {"store_past_end", line_of("memory.cu", "the stray store")},
      {"load_past_end", line_of("memory.cu", "the stray load")},
      {"vllm_45466", line_of("memory.cu", "the wide store")},
      {"changes_input", line_of("memory.cu", "the store to a")}};
  for (const auto& [kernel, part] : rows) {
    const Outcome outcome = Project().sweep(kernel, {"--cases", "100"});
    INFO(outcome.text);
    CHECK(has(outcome.text, part));
  }
}

TEST_CASE("a kernel that keeps hanging is stopped early, and the sweep goes on") {
  const Outcome outcome =
      Project().sweep("always_hangs", {"--kernel", "jax_40028_ok", "--timeout", "1s"});
  const Json& kernel = outcome.kernel("always_hangs");
  CHECK(outcome.code == 1);
  CHECK(outcome.causes("always_hangs") == std::set<std::string>{"timeout"});
  CHECK(kernel["cases"] == 4);
  CHECK(has(outcome.text, line_of("launchers.cu", "the endless wait")));
  CHECK(outcome.kernel("jax_40028_ok")["cases"] == 200);

  const Json seldom = Project()
                          .sweep("hangs_if_empty", {"--timeout", "1s", "--cases", "120"})
                          .kernel("hangs_if_empty");
  CHECK(seldom["cases"] == 120);
  CHECK(seldom["findings"].at(0)["count"] > 4);

  const Outcome looping = Project().sweep("loops_on_device");
  CHECK(looping.causes("loops_on_device").contains("timeout"));
  CHECK(has(looping.text, "launchers.cu:"));
}

TEST_CASE("a fault that needs an earlier call names it, replays, and is the same for any jobs") {
  std::set<std::string> seen;
  for (const char* jobs : {"1", "2", "4"}) {
    const Project project;
    const Json kernel =
        project.sweep("keeps_first_grid", {"--jobs", jobs}).kernel("keeps_first_grid");
    const Json& finding = kernel["findings"].at(0);
    CHECK(kernel["status"] == "fail");
    CHECK(has(finding.at("notes").dump(), "it needs an earlier call, add/f32/"));
    CHECK(project.shell(finding["replay"]).code == 1);
    seen.insert(finding.dump());
  }
  CHECK(seen.size() == 1);
}

TEST_CASE("a rerun classifies a failure and never clears it") {
  const Outcome flaky = Project().sweep("sometimes_wrong", {"--cases", "40"});
  CHECK(flaky.code == 1);
  CHECK(flaky.kernel("sometimes_wrong")["status"] == "flaky");
  CHECK(flaky.kernel("sometimes_wrong")["findings"].at(0)["shrunk_elements"] == 1);

  const Outcome varying = Project().sweep("varies_ok", {"--cases", "40", "--reruns", "1"});
  CHECK(varying.code == 0);
  CHECK(has(varying.text, "varied between runs"));
  CHECK_FALSE(
      has(Project().sweep("scratch_ok", {"--cases", "40", "--reruns", "1"}).text, "varied"));
}

TEST_CASE("what was not checked is never green") {
  const Project project;
  const Outcome skipped = project.sweep("unsimulated", {"--kernel", "jax_40028_ok"});
  CHECK(skipped.code == 3);
  CHECK(skipped.kernel("unsimulated")["status"] == "skipped");
  CHECK(has(skipped.kernel("unsimulated")["reason"], "vmad"));
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());

  const Outcome thin = project.sweep("takes_nothing");
  CHECK(thin.code == 3);
  CHECK(thin.kernel("takes_nothing")["reason_code"] == "too_few_cases");

  CHECK(project.opsweep({"run", "floor", "--dtype", "i32"}).code == 3);
  CHECK(project.opsweep({"run", "mod", "mod_grad", "--impl", example, "-DFIXED"}).code == 3);
  CHECK(project.opsweep({"run", "--kernel", "nobody"}).code == 3);
  CHECK(project.opsweep({"run", "--device", "cuda:999"}).code == 3);
  CHECK(project.opsweep({"run", "add", "--shape", "0"}).code == 3);
  CHECK(project.sweep("unsimulated", {"--kernel", "jax_40028"}).code == 1);
}

template <class Condition>
bool eventually(Condition condition) {
  for (int i = 0; i < 3000 && !condition(); ++i) usleep(10'000);
  return condition();
}

TEST_CASE(
    "no worker outlives a harness that is killed, and its results do not claim to be complete") {
  const Project project;
  // Their working folder tells this test's workers from any others.
  const auto workers = [&] {
    int count = 0;
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      std::error_code gone;
      if (!parse_unsigned(entry.path().filename().string()) ||
          !std::filesystem::equivalent(entry.path() / "cwd", project / "", gone)) {
        continue;
      }
      count += has(read_file(entry.path() / "cmdline"), "opsweep-worker") ? 1 : 0;
    }
    return count;
  };
  for (const int signal : {SIGKILL, SIGTERM}) {
    std::filesystem::remove_all(project / "opsweep-out");
    Process harness({project.command({"run", "--impl", faults_plugin, "--kernel", "always_hangs",
                                      "--jobs", "2", "--timeout", "10m"})});
    REQUIRE(eventually([&] { return workers() == 2; }));
    harness.signal(signal);
    harness.wait();
    CHECK(eventually([&] { return workers() == 0; }));
    CHECK(Json::parse(read_file(project / "opsweep-out/results.json"))["complete"] == false);
  }
}

}  // namespace
}  // namespace opsweep::test::workers_test
