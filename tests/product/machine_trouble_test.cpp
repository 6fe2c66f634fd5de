// Pauses, kills, limits and compiles are the machine's doing, and never a finding.
#include "core/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::machine_trouble_test {
namespace {

// `before` is shell text: variables, or a command and a semicolon.
Outcome opsweep_after(const Project& project, const std::string& before, const std::string& words) {
  return project.shell(before + " " + shell_word(OPSWEEP_PROGRAM) + " " + words);
}

Outcome sweep_after(const Project& project, const std::string& before, const std::string& kernel,
                    const std::string& more = "--cases 8") {
  return opsweep_after(project, before,
                       "run --device sim --seed 1 --jobs 1 --timeout 1s --impl " +
                           shell_word((source_root / "tests/product/machine_trouble.cu").string()) +
                           " --kernel " + kernel + " " + more);
}

std::string trouble(const std::string& command, int call = 2) {
  return "TROUBLE=" + shell_word(command) + " TROUBLE_CALL=" + std::to_string(call);
}

// In the nth worker that comes to it, and no other.
std::string only_in(int worker, const std::string& command) {
  return "echo >>count; [ $(wc -l <count) != " + std::to_string(worker) +
         " ] || { touch happened; " + command + "; }";
}

void check_passed(const Project& project, const Outcome& outcome) {
  INFO(outcome.text);
  CHECK(std::filesystem::exists(project / "happened"));
  CHECK(outcome.code == 0);
  CHECK(outcome.kernel("troubled")["cases"] == 8);
  CHECK(project.seed_files().empty());
}

TEST_CASE("a pause that is longer than the timeout is no finding") {
  for (const std::string paused : {"$H $W", "$W"}) {
    const Project project;
    // The launcher's own work goes on after the pause, so its answer is not waiting for the
    // harness.
    const std::string pause = "kill -STOP " + paused + "; sleep 1.5; kill -CONT $H $W; sleep 0.2";
    check_passed(project, sweep_after(project, trouble(only_in(1, pause)), "troubled"));
  }
}

TEST_CASE("a worker that stays paused is replaced") {
  const Project project;
  check_passed(project, sweep_after(project, trouble(only_in(1, "kill -STOP $W")), "troubled"));
}

TEST_CASE("a worker that is killed once has its case run again") {
  for (const std::string signal : {"KILL", "TERM", "XCPU", "XFSZ", "USR1", "ABRT"}) {
    const Project project;
    INFO(signal);
    const std::string kill = "kill -" + signal + " $W";
    check_passed(project, sweep_after(project, trouble(only_in(1, kill)), "troubled"));
  }
  const Project project;
  check_passed(project, sweep_after(project, trouble(only_in(2, "kill -KILL $W"), 0), "troubled"));
}

TEST_CASE("a worker that is always killed gives no verdict, which names the cause") {
  const std::vector<std::pair<std::string, std::string>> rows{{"KILL", "SIGKILL from outside"},
                                                              {"XCPU", "ulimit -t"}};
  for (const auto& [signal, cause] : rows) {
    const Project project;
    const Outcome outcome = sweep_after(project, trouble("kill -" + signal + " $W", 1), "troubled");
    INFO(outcome.text);
    CHECK(outcome.code == 3);
    CHECK(outcome.kernel("troubled")["reason_code"] == "killed");
    CHECK(has(outcome.kernel("troubled")["reason"], cause));
    CHECK(project.seed_files().empty());
  }
  const Outcome lacking = sweep_after(Project(), "ulimit -v 1000000000;", "lacks_memory");
  CHECK(lacking.kernel("lacks_memory")["reason_code"] == "out_of_memory");
  CHECK(lacking.code == 3);
}

TEST_CASE("a launcher that ends its own worker, or asks for too much, is still a finding") {
  CHECK(sweep_after(Project(), "", "lacks_memory").causes("lacks_memory") ==
        std::set<std::string>{"launch_error"});
  for (const char* kernel : {"aborts", "closes_socket"})
    CHECK(sweep_after(Project(), "", kernel).causes(kernel) == std::set<std::string>{"crash"});
}

TEST_CASE("kills during shrinking neither add to a finding nor make it flaky") {
  const Project project;
  const std::string kernel = "troubled_and_wrong";
  const Outcome outcome =
      sweep_after(project, trouble("[ ! -e first ] || kill -KILL $W; touch first", 1), kernel,
                  "--cases 1 --family dense --shape 8");
  INFO(outcome.text);
  CHECK(outcome.causes(kernel) == std::set<std::string>{"wrong_value"});
  CHECK(outcome.kernel(kernel)["status"] == "fail");
  CHECK(has(outcome.text, "cut short: the worker was killed by SIGKILL"));
  CHECK(project.seed_files().size() == 1);
}

TEST_CASE("time in the driver's compiler is not the kernel's, and a hang after it is") {
  const Project project;
  project.write("compiler.cpp", R"(#include <ctime>
    extern "C" int compile() {
      for (const auto start = clock(); clock() - start < 1.5 * CLOCKS_PER_SEC;)
        for (volatile int i = 0; i < 1000000;) i = i + 1;
      return 1;
    })");
  REQUIRE(project
              .shell("c++ -shared -fPIC compiler.cpp -o libnvidia-ptxjitcompiler.so.1 && "
                     "cp libnvidia-ptxjitcompiler.so.1 libother.so")
              .code == 0);
  const auto causes = [&](const std::string& library, const std::string& kernel) {
    std::filesystem::remove_all(project / "seeds");
    // The budget spares the test the shrinking of a hang.
    const Outcome outcome = sweep_after(project, "COMPILER=./" + library, kernel, "--budget 1s");
    INFO(outcome.text);
    CHECK(outcome.code <= 1);
    return outcome.causes(kernel);
  };
  const std::set<std::string> timeout{"timeout"};
  CHECK(causes("libnvidia-ptxjitcompiler.so.1", "compiles").empty());
  CHECK(causes("libnvidia-ptxjitcompiler.so.1", "compiles_and_hangs") == timeout);
  CHECK(causes("libother.so", "compiles") == timeout);
}

TEST_CASE("a budget ends shrinking, and the best case so far is recorded") {
  const Project project;
  const Outcome outcome = sweep_after(project, "", "slow_and_wrong",
                                      "--budget 1s --family dense --shape 9x1000 --timeout 30s");
  INFO(outcome.text);
  CHECK(outcome.code == 1);
  CHECK(outcome.results["complete"] == true);
  const Json& finding = outcome.kernel("slow_and_wrong")["findings"].at(0);
  CHECK(has(finding.at("notes").dump(), "cut short: the budget ran out"));
  CHECK_FALSE(finding.contains("accepted_by"));
  CHECK(std::filesystem::exists(project / finding["seed_file"].get<std::string>()));
  CHECK(project.shell(finding["replay"]).code == 1);

  const Outcome quick =
      sweep_after(Project(), "", "troubled_and_wrong", "--cases 1 --family dense");
  CHECK(quick.code == 1);
  CHECK_FALSE(has(quick.text, "cut short"));
}

TEST_CASE("a finding that the budget left no time to rerun is not pruned when its case passes") {
  const Project project;
  // The first worker's call is quick, and every later one outlasts the grace.
  const Outcome outcome =
      sweep_after(project, trouble("[ ! -e once ] || sleep 20; touch once; sleep 1", 1),
                  "troubled_and_wrong", "--budget 0.5s --family dense --shape 9 --timeout 30s");
  INFO(outcome.text);
  const Json& finding = outcome.kernel("troubled_and_wrong")["findings"].at(0);
  CHECK(finding.value("unconfirmed", false));
  Json seed = Json::parse(read_file(project / finding["seed_file"].get<std::string>()));
  CHECK(
      schema_errors("seed.schema.json", project / finding["seed_file"].get<std::string>()).empty());
  // As if its kernel were one that passes this case.
  seed["kernel"] = "add";
  seed["build"]["impl"] = "";
  project.write("own/add.json", seed.dump());
  CHECK(has(project.opsweep({"seeds", "own", "--device", "sim", "--prune"}).text,
            "kept, since it was never seen to fail on its own"));
}

TEST_CASE("a compiler that is killed is tried again, and is no compile error") {
  const Project project;
  project.write("c++", "#!/bin/sh\n[ -e killed ] && exec g++ \"$@\"\n$ONCE\nkill -KILL $$\n");
  const auto sweep = [&](const std::string& once) {
    return opsweep_after(project, "chmod +x c++; ONCE=" + shell_word(once),
                         "run --device sim --cases 2 -DFIXED --nvcc-flag=-ccbin=$PWD/c++ --impl " +
                             shell_word(example));
  };
  const Outcome always = sweep("true");
  INFO(always.text);
  CHECK(always.code == 3);
  CHECK(has(always.text, "was killed"));
  CHECK(sweep("touch killed").code == 0);
}

TEST_CASE("a file-size limit gives a pass, or an error that names it") {
  // sh counts in blocks of 512 bytes.
  const auto limited = [](int kib, const std::string& words) {
    const Project project;
    project.write("add.cu", "#include <opsweep/kernel.hpp>\n");
    Outcome outcome = opsweep_after(project, "ulimit -f " + std::to_string(2 * kib) + ";", words);
    INFO(words << "\n" << outcome.text);
    CHECK(project.seed_files().empty());
    if (outcome.code != 0)
      CHECK(has(outcome.text, "limit of " + grouped(kib) + " KiB (ulimit -f)"));
    return outcome.code;
  };
  const std::string add = "run add --dtype f32 --device sim --seed 1 --cases 20 ";
  CHECK(limited(10240, add) == 0);
  CHECK(limited(1024, add + "--shape 512x512") == 3);
  CHECK(limited(1, add) == 2);
  CHECK(limited(1, "list >list.txt") == 2);
  CHECK(limited(64, "run --device sim --impl add.cu") == 2);
}

}  // namespace
}  // namespace opsweep::test::machine_trouble_test
