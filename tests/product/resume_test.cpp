#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "core/random.hpp"
#include "harness/system/process.hpp"
#include "harness/system/stopwatch.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/nightly.hpp"

namespace opsweep::test::resume_test {
namespace {

// A wrong value, a crash, a race, a launcher that keeps state, and two that are right.
const Words mixed = sweep_of({"three_ulps", "mxnet_9844", "pytorch_124644", "ik_llama_2502",
                              "keeps_first_grid", "jax_40028_ok", "three_ulps_ok"},
                             {"--cases", "110", "--jobs", "2"});

Json results_of(const Project& project) {
  const std::string file = project / "opsweep-out/results.json";
  return std::filesystem::exists(file) ? Json::parse(read_file(file)) : Json();
}

void wait_until(const std::function<bool()>& happened) {
  for (const Stopwatch clock; !happened(); usleep(5000)) REQUIRE(clock.seconds() < 120);
}

TEST_CASE("killed at 50 random moments, a sweep resumes to the totals of an unbroken one") {
  const Project unbroken;
  const Stopwatch clock;
  const Json wanted = substance(unbroken, unbroken.opsweep(mixed));
  const double seconds = clock.seconds();
  REQUIRE(wanted["seeds"].size() >= 5);

  // Each sweep is killed several times, so kills fall in resumed sweeps too.
  Random random(Key(5));
  for (int kills = 0; kills < 50;) {
    const Project project;
    for (int status = SIGKILL; WIFSIGNALED(status) && kills < 50;) {
      Process sweep({project.command(with(mixed, {"--resume"}))});
      usleep(static_cast<useconds_t>(seconds * 400 * static_cast<double>(random.between(0, 1000))));
      status = sweep.stop();
      kills += WIFSIGNALED(status) ? 1 : 0;
      if (const Json left = results_of(project); left.is_object() && left["complete"] == true)
        CHECK(Json::diff(wanted, substance(project, {1, "", left})) == Json::array());
    }
    const Outcome resumed = project.opsweep(with(mixed, {"--resume"}));
    INFO(resumed.text);
    REQUIRE(Json::diff(wanted, substance(project, resumed)) == Json::array());
  }
}

TEST_CASE("a signal stops a sweep in good order, with its findings on file") {
  const int number = GENERATE(SIGTERM, SIGINT, SIGHUP, SIGKILL);
  const Project project;
  Process sweep({project.command(sweep_of({"mxnet_9844*"}, {"--budget", "1h"}))});
  wait_until([&] { return has(results_of(project).dump(), "seeds/mod_grad/"); });
  // A scheduler signals the workers too.
  if (number == SIGTERM) {
    project.shell(R"sh(for p in /proc/[0-9]*; do
      [ "$(readlink $p/cwd)" = "$PWD" ] && grep -q opsweep-worker $p/comm && kill ${p#/proc/}; done)sh");
    usleep(100'000);
  }
  sweep.signal(number);
  const int status = sweep.wait();
  const Outcome left{WEXITSTATUS(status), "", results_of(project)};
  CHECK(left.results["complete"] == false);
  CHECK(left.causes("mxnet_9844") == std::set<std::string>{"wrong_step"});
  CHECK(project.seed_files().size() == 1);
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
  if (number == SIGKILL) return;
  CHECK(left.code == 1);
  CHECK(left.results["unfinished"] == "stopped by " + status_name(number));
  CHECK(left.kernel("mxnet_9844_ok")["status"] == "error");
  CHECK(left.kernel("mxnet_9844_ok")["reason_code"] == "interrupted");
  std::string said;
  while (sweep.read_output(said)) {
  }
  CHECK(has(said, "--budget 1h --resume"));
}

TEST_CASE("a sweep that is asked to stop resumes to the same totals, with no seed given") {
  const Words unseeded{"run", "--impl", faults_plugin, "--kernel", "three_ulps*", "--cases", "600"};
  const Project project;
  Process sweep({project.command(unseeded)});
  wait_until([&] { return !results_of(project)["kernels"].empty(); });
  sweep.signal(SIGTERM);
  sweep.wait();
  const std::string seed = results_of(project)["seed"];
  const Json resumed = substance(project, project.opsweep(with(unseeded, {"--resume"})));
  const Project unbroken;
  CHECK(Json::diff(substance(unbroken, unbroken.opsweep(with(unseeded, {"--seed", seed}))),
                   resumed) == Json::array());
  // As a requeued task may, once more.
  CHECK(substance(project, project.opsweep(with(unseeded, {"--resume"}))) == resumed);
}

TEST_CASE("a full disk leaves no complete results, and a resume makes up for it") {
  const Words words = sweep_of({"three_ulps*", "mxnet_9844"}, {"--cases", "100", "--jobs", "1"});
  const Project unbroken;
  const Json wanted = substance(unbroken, unbroken.opsweep(words));
  for (const int room : {0, 900, 2500, 4000, 6000, 9000, 14000, 20000}) {
    const Project project;
    project.opsweep({"run", "add", "--dtype", "f32", "--cases", "2"});
    const Finished full =
        run_to_end({project.command(words),
                    {"LD_PRELOAD=" OPSWEEP_FULL_DISK, "FULL_DISK_AFTER=" + std::to_string(room),
                     "ASAN_OPTIONS=verify_asan_link_order=0"}});
    INFO(room << " bytes: " << full.output);
    CHECK(WEXITSTATUS(full.status) == 2);
    CHECK(has(full.output, "No space left on device"));
    CHECK(results_of(project)["complete"] != true);
    if (room >= 4000) CHECK(has(full.output, "FAIL"));
    CHECK(Json::diff(wanted, substance(project, project.opsweep(with(words, {"--resume"})))) ==
          Json::array());
  }
}

TEST_CASE("a resume refuses another sweep's journal, and changes nothing") {
  const Project project;
  project.opsweep(sweep_of({"three_ulps"}, {"--cases", "20"}));
  const Words words = sweep_of({"three_ulps"}, {"--cases", "20", "--resume"});
  REQUIRE(project.opsweep(sweep_of({"three_ulps"}, {"--cases", "20"})).code == 1);
  const Json before = results_of(project);
  const auto refusal = [&](const Words& more) {
    const Outcome outcome = project.opsweep(with(words, more));
    CHECK(outcome.code == 2);
    CHECK(outcome.results == before);
    return outcome.text;
  };
  CHECK(has(refusal({"--seed", "2"}), "its seed is 1, not 2"));
  CHECK(has(refusal({"--cases", "21"}), "its --cases is 20, not 21"));
  CHECK(has(refusal({"--rtol", "1"}), "its tolerance is absent"));
  CHECK(has(refusal({"--shard", "1/2"}), "another --shard"));
  CHECK(has(refusal({"--seeds", "elsewhere"}), "has changed or is gone"));

  const std::string journal = read_file(project / "opsweep-out/journal");
  project.write("opsweep-out/journal", journal.substr(0, 90));
  CHECK(has(refusal({}), "is damaged"));
  project.write("opsweep-out/journal", journal.substr(0, journal.size() - 50) + "garbage");
  CHECK(project.opsweep(with(words, {"--jobs", "1"})).kernel("three_ulps")["cases"] == 20);
}

TEST_CASE("two sweeps share a seeds folder, and not a folder of results") {
  const Project project;
  const Words words = sweep_of({"three_ulps", "mxnet_9844"}, {});
  Process first({project.command(with(words, {"--budget", "1h", "--out", "a", "--jobs", "1"}))});
  Process second({project.command(with(words, {"--out", "b"}))});
  CHECK(WEXITSTATUS(second.wait()) == 1);
  wait_until([&] { return std::filesystem::exists(project / "a/journal"); });
  CHECK(has(project.opsweep(with(words, {"--out", "a", "--cases", "9"})).text, "still running"));
  first.signal(SIGTERM);
  CHECK(WEXITSTATUS(first.wait()) == 1);
  CHECK(project.seed_files().size() == 2);
  CHECK(project.opsweep({"replay", "seeds", "--impl", faults_plugin, "--kernel", "three_ulps"})
            .code == 1);
}

// Wrong while the file `wrong` is there, and as slow as the file `slow` has bytes, in tenths of a
// second. It counts its launches in `launches`.
const char* const moody = R"(#include <opsweep/kernel.hpp>
  #include <sys/stat.h>
  #include <unistd.h>
  #include <fstream>
  __global__ void add(const float* a, const float* b, float* y, long n, bool wrong) {
    for (long i = threadIdx.x; i < n; i += blockDim.x) y[i] = wrong ? 7 : a[i] + b[i];
  }
  void launch(opsweep::Call& c) {
    struct stat slow{};
    if (stat("slow", &slow) == 0) usleep(100000 * slow.st_size);
    add<<<1, 256, 0, c.stream()>>>(c.input(0).data<float>(), c.input(1).data<float>(),
        c.output(0).data<float>(), c.output(0).size(), access("wrong", F_OK) == 0);
    std::ofstream("launches", std::ios::app) << 'x';
  }
  OPSWEEP_KERNEL("moody", "add", "f32", launch);)";

TEST_CASE("a slow kernel's fault outlives a stop, a kill and a budget") {
  static const Scratch sources;
  static const std::string source = sources.write("moody.cu", moody);
  const Words words{"run", "--impl", source, "--seed", "3", "--jobs", "1"};
  const Project project;
  project.write("wrong", "");
  const auto launches = [&] {
    std::error_code none;
    const auto size = std::filesystem::file_size(project / "launches", none);
    return none ? 0 : size;
  };

  SECTION("it is saved before it is shrunk, and a pass on resuming does not clear it") {
    const auto& [number, more] = GENERATE(std::pair(SIGTERM, Words{"--cases", "40"}),
                                          std::pair(SIGTERM, Words{"--budget", "4s"}),
                                          std::pair(SIGKILL, Words{"--cases", "3"}));
    project.write("slow", "xxx");
    Process sweep({project.command(with(words, more))});
    const unsigned enough = number == SIGTERM ? 3 : 1;
    wait_until([&] { return launches() >= enough; });
    if (number == SIGKILL) wait_until([&] { return !results_of(project)["kernels"].empty(); });
    sweep.signal(number);
    sweep.wait();
    const Outcome left{0, "", results_of(project)};
    CHECK(left.results["complete"] == false);
    CHECK(left.causes("moody").contains("wrong_value"));
    CHECK(has(left.kernel("moody")["findings"].at(0)["replay"], " replay add/f32/"));

    project.shell("rm slow wrong");
    const Outcome resumed = project.opsweep(with(with(words, more), {"--resume"}));
    INFO(resumed.text);
    CHECK(resumed.code == 1);
    CHECK(resumed.results["complete"] == true);
    CHECK(resumed.kernel("moody")["status"] == "flaky");
  }

  SECTION("every recorded seed is replayed, however short the budget") {
    project.opsweep(with(words, {"--cases", "1"}));
    project.shell("cd seeds/add; set -- *.json; for i in 1 2 3 4 5; do cp $1 $i.json; done");
    project.shell("rm wrong; printf x >slow");
    const Outcome outcome = project.opsweep(with(words, {"--budget", "300ms", "--jobs", "2"}));
    CHECK(outcome.kernel("moody")["recorded_cases"] == project.seed_files().size());
  }
}

TEST_CASE("a run that cannot begin leaves no earlier pass for the gate") {
  const Project project;
  project.write("policy.json", R"({"devices": ["sim"], "min_cases": 1})");
  project.write("broken/seed.json", "{");
  project.write("broken.cu", "#error no");
  const Words good{"run", "add", "--dtype", "f32", "--cases", "5"};
  const Words gate{"gate", "opsweep-out", "--policy", "policy.json"};
  for (const Words& bad : {with(good, {"--seeds", "broken"}), with(good, {"--impl", "broken.cu"}),
                           with(good, {"--timeout", "5x"}), with(good, {"--cases", "0"}),
                           Words{"run", "ad"}, Words{"merge", "broken"}}) {
    const Json before = project.opsweep(good).results;
    CHECK(project.opsweep(gate).code == 0);
    CHECK(project.opsweep(bad).results == before);
    const Outcome shut = project.opsweep(gate);
    CHECK(shut.code == 1);
    CHECK(has(shut.text, "opsweep-out/superseded"));
  }
  const Outcome absent = project.opsweep(with(good, {"--device", "cuda:999"}));
  CHECK(absent.code == 3);
  CHECK(absent.results["kernels"].at(0)["status"] == "error");
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
  CHECK(project.opsweep(gate).code == 1);
}

TEST_CASE("--fail-fast records the first failure, and a resume goes on with the other kernels") {
  const Project project;
  const Words words = sweep_of({"jax_40028*"}, {"--cases", "40", "--jobs", "1", "--fail-fast"});
  const Outcome stopped = project.opsweep(words);
  CHECK(stopped.code == 1);
  CHECK(stopped.kernel("jax_40028")["failed_cases"] == 1);
  CHECK(stopped.kernel("jax_40028_ok")["reason_code"] == "interrupted");
  CHECK(stopped.results["complete"] == false);
  CHECK(project.seed_files().size() == 1);

  const Outcome resumed = project.opsweep(with(words, {"--resume"}));
  CHECK(resumed.code == 1);
  CHECK(resumed.kernel("jax_40028_ok")["status"] == "pass");
}

TEST_CASE("a report does not let a shorter rerun of the same code clear a failure") {
  const Project project;
  const Words words = sweep_of({"mirrored_window"}, {"--seed", "7"});
  REQUIRE(project.opsweep(with(words, {"--cases", "30", "--out", "a", "--seeds", "x"})).code == 1);
  REQUIRE(project.opsweep(with(words, {"--cases", "1", "--out", "b"})).code == 0);
  CHECK(has(project.opsweep({"report", "a", "b"}).text, "failed earlier with the same code"));
  project.shell(R"(sed -i 's/"hash": "./"hash": "x/' b/results.json)");
  CHECK_FALSE(has(project.opsweep({"report", "a", "b"}).text, "with the same code"));
}

TEST_CASE("a budget goes to every kernel, and one that it does not reach has no verdict") {
  const Project project;
  const Outcome outcome = project.opsweep(
      {"run", "add", "softmax", "--dtype", "f32", "--budget", "3s", "--seed", "1", "--jobs", "2"});
  INFO(outcome.text);
  CHECK(outcome.code == 0);
  CHECK(outcome.results["seconds"] >= 3);
  const Outcome again = project.opsweep(
      {"run", "softmax", "add", "--dtype", "F32", "--budget", "3000ms", "--resume"});
  CHECK(substance(project, again) == substance(project, outcome));

  const Outcome none = project.opsweep({"run", "add", "--budget", "0.0001ms"});
  CHECK(none.code == 3);
  CHECK(none.kernel("add")["reason_code"] == "out_of_time");
  CHECK(project.opsweep({"run", "--budget", "1s", "--cases", "5"}).code == 2);
  CHECK(project.opsweep({"run", "--budget", "soon"}).code == 2);
  CHECK(project.opsweep({"run", "--budget", "1s", "--exhaustive"}).code == 2);
}

TEST_CASE("several GPUs share a sweep, and a finding names the one that showed it") {
  const Project project;
  project.write("k.cu", R"(#include <opsweep/kernel.hpp>
    __global__ void add(const float* a, const float* b, float* y, long n, float slip) {
      for (long i = threadIdx.x; i < n; i += blockDim.x) y[i] = slip != 0 ? slip : a[i] + b[i];
    }
    void launch(opsweep::Call& c) {
      int device = 0;
      cudaGetDevice(&device);
      add<<<1, 256, 0, c.stream()>>>(c.input(0).data<float>(), c.input(1).data<float>(),
                                     c.output(0).data<float>(), c.output(0).size(), device == 2);
    }
    OPSWEEP_KERNEL("k", "add", "f32", launch);)");
  const auto sweep = [&](const std::string& flags) {
    return project.shell("OPSWEEP_SIM_POSE=devices=3 '" OPSWEEP_PROGRAM
                         "' run --impl k.cu --seed 1 --cases 1000 " +
                         flags);
  };
  CHECK(sweep("--device sim:0,1").code == 0);
  const Outcome all = sweep("--device sim:all");
  INFO(all.text);
  CHECK(has(all.text, "and 2 more like it"));
  CHECK(all.kernel("k")["status"] == "fail");
  CHECK(all.kernel("k")["cases"] == 1000);
  CHECK(all.kernel("k")["findings"].at(0)["gpu"] == 2);
  CHECK(has(all.kernel("k")["findings"].at(0)["replay"], "--device sim:2"));
  CHECK(sweep("--device sim:all --jobs 2").code == 2);
  CHECK(sweep("--device sim:1,3").code == 3);
}

}  // namespace
}  // namespace opsweep::test::resume_test
