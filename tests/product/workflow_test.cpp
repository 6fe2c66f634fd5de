#include "core/text.hpp"
#include "harness/record/npy.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::workflow_test {
namespace {

TEST_CASE(
    "the example's fault is found within 20 cases and shrunk to one element under 100 seeds") {
  for (int seed = 1; seed <= 100; ++seed) {
    const Outcome outcome = Project().opsweep(
        {"run", "--impl", example, "--cases", "20", "--seed", std::to_string(seed)});
    INFO(outcome.text);
    REQUIRE(outcome.causes("my_mod_grad") == std::set<std::string>{"wrong_step"});
    REQUIRE(outcome.kernel("my_mod_grad")["findings"].at(0)["shrunk_elements"] == 1);
  }
}

TEST_CASE("a failure replays from its file and from its name, and passes once fixed") {
  const Project project;
  const Outcome found = project.opsweep({"run", "--impl", example, "--seed", "3"});
  CHECK_FALSE(has(found.text, "\x1b"));
  CHECK_FALSE(has(found.text, "\r"));
  const Json finding = found.kernel("my_mod_grad")["findings"].at(0);
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
  CHECK(schema_errors("seed.schema.json", project / finding["seed_file"]).empty());

  for (const std::string& target : Words{finding["seed_file"], finding["case"], "seeds"}) {
    const Outcome again = project.opsweep({"replay", target, "--impl", example});
    CHECK(again.code == 1);
    CHECK(again.kernel("my_mod_grad")["findings"].at(0)["inputs"] == finding["inputs"]);
    CHECK(project.opsweep({"replay", target, "--impl", example, "-DFIXED"}).code == 0);
  }
  const Outcome builtin = project.opsweep({"replay", finding["seed_file"]});
  CHECK(builtin.code == 0);
  CHECK(has(builtin.text, "recorded from kernel 'my_mod_grad'"));
  CHECK(project.seed_files().size() == 1);
}

TEST_CASE("recorded seeds come first in a sweep, and a fault on file adds no file") {
  const Project project;
  const Json first = project.sweep("capped_grid").kernel("capped_grid")["findings"].at(0);
  const Words files = project.seed_files();
  const Json again =
      project.sweep("capped_grid", {"--seed", "2", "--cases", "1"}).kernel("capped_grid");
  CHECK(again["recorded_cases"] == 1);
  CHECK(again["findings"].at(0)["case"] == first["case"]);
  CHECK(again["findings"].at(0)["seed_file"] == first["seed_file"]);
  CHECK(project.seed_files() == files);
  CHECK(schema_errors("seed.schema.json", project / first["seed_file"]).empty());
}

TEST_CASE("a seed is not applicable to a kernel whose declarations rule it out") {
  const Project project;
  const std::string file =
      project.sweep("vllm_45466").kernel("vllm_45466")["findings"].at(0)["seed_file"];
  const Outcome alone =
      project.opsweep({"replay", file, "--impl", faults_plugin, "--kernel", "paddle_47111_ok"});
  CHECK(alone.code == 3);
  CHECK(alone.kernel("paddle_47111_ok")["reason_code"] == "not_applicable");
  CHECK(
      project.opsweep({"replay", file, "--impl", faults_plugin, "--kernel", "*_4[57]*_ok"}).code ==
      0);
}

TEST_CASE("a replay keeps the tolerance that a seed failed under, and a sweep does not") {
  const Project project;
  CHECK(project.sweep("three_ulps_ok", {"--rtol", "1e-7"}).code == 1);
  CHECK(project.opsweep({"replay", "seeds", "--impl", faults_plugin, "--kernel", "three_ulps_ok"})
            .code == 1);
  CHECK(project.sweep("three_ulps_ok").code == 0);
}

TEST_CASE("what is found does not depend on the number of jobs") {
  const auto found = [](const char* jobs) {
    const Project project;
    Json kernels = project.sweep("[cfjmopt]*_[0-9]*[0-9]", {"--jobs", jobs, "--cases", "120"})
                       .results["kernels"];
    for (Json& kernel : kernels) kernel.erase("seconds");
    std::string all = kernels.dump(1);
    for (const std::string& file : project.seed_files()) all += read_file(file);
    return all;
  };
  const std::string alone = found("1");
  CHECK(has(alone, "wrong_step"));
  CHECK(has(alone, "SIGSEGV"));
  CHECK(alone == found("2"));
  CHECK(alone == found("37"));
}

TEST_CASE("--dump writes arrays that compare judges in the same way") {
  const Project project;
  const std::string file =
      project.sweep("mxnet_21096").kernel("mxnet_21096")["findings"].at(0)["seed_file"];
  CHECK(project
            .opsweep(
                {"replay", file, "--impl", faults_plugin, "--kernel", "mxnet_21096", "--dump", "d"})
            .code == 1);
  CHECK(read_npy(project / "d/shrunk/a.npy").size() == 1);
  const auto compare = [&](const std::string& got, const char* dtype) {
    return project.opsweep({"compare", "floor_divide", "--in", "d/a.npy", "--in", "d/b.npy",
                            "--got", got, "--dtype", dtype});
  };
  CHECK(compare("d/y_got.npy", "f16").causes("y_got.npy") == std::set<std::string>{"wrong_step"});
  CHECK(compare("d/y_expected.npy", "f16").code == 0);
  CHECK(project.opsweep({"replay", "floor_divide/bf16/wide/9", "--dump", "d"}).code == 0);
  CHECK(compare("d/y_got.npy", "bf16").code == 0);
}

TEST_CASE("compare finds MXNet's one wrong step, with any tolerance, and passes the right arrays") {
  const Project project;
  const auto compare = [&](const char* db, Words words) {
    const std::string folder = data / "mod_grad_step/";
    words.insert(words.begin(),
                 {"compare", "mod_grad", "--in", folder + "dy.npy", "--in", folder + "a.npy",
                  "--in", folder + "b.npy", "--got", folder + "da.npy", "--got", folder + db});
    return project.opsweep(words);
  };
  for (const Words& bound : {Words{}, Words{"--rtol", "1e-3", "--atol", "1e-5"}}) {
    CHECK(compare("db_right.npy", bound).code == 0);
    const Outcome outcome = compare("db_faulty.npy", bound);
    CHECK(outcome.code == 1);
    const Json& findings = outcome.results["kernels"][0]["findings"];
    REQUIRE(findings.size() == 1);
    CHECK(findings[0]["cause"] == "wrong_step");
    CHECK(findings[0]["elements"] == 1);
    for (const char* part : {"[2,3,0,1,0]", "150.9999969", "-58.764687", "-58.375515"})
      CHECK(has(outcome.text, part));
  }
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
}

TEST_CASE("a file is compiled again when it, a header or a flag changes, and not otherwise") {
  const Project project;
  project.write("my dir/k.cu", "#include <choice.h>\n#include \"" + example + "\"\n");
  const auto run = [&](const char* flag) {
    return project.opsweep({"run", "--impl", "my dir/k.cu", "-I", "my dir", flag, "--cases", "20"})
        .code;
  };
  project.write("my dir/choice.h", "#ifdef WANTED\n#define FIXED\n#endif\n");
  CHECK(run("-DWANTED") == 0);
  CHECK(run("-DOTHER") == 1);
  const auto cache_times = [&] {
    return project.shell("stat -c '%i %y' \"$XDG_CACHE_HOME\"/opsweep/*").text;
  };
  const std::string before = cache_times();
  CHECK(run("-DWANTED") == 0);
  CHECK(cache_times() == before);
  project.write("my dir/choice.h", "#ifdef WANTEd\n#define FIXED\n#endif\n");
  CHECK(run("-DWANTED") == 1);
}

TEST_CASE("the seed comes from the flag, then the environment, and is otherwise fresh") {
  const Project project;
  const auto seed = [&](const std::string& before, const std::string& after) {
    return project
        .shell(before + " " OPSWEEP_PROGRAM " run floor --device sim --dtype f32 --cases 1 " +
               after)
        .results["seed"];
  };
  CHECK(seed("OPSWEEP_SEED=18446744073709551615", "") == "18446744073709551615");
  CHECK(seed("OPSWEEP_SEED=5", "--seed 010") == "10");
  CHECK(seed("", "") != seed("", ""));
}

TEST_CASE("a terminal gets colour and progress") {
  const Outcome outcome = Project().shell("TERM=xterm NO_COLOR= script -qec '" OPSWEEP_PROGRAM
                                          " run pow --device sim' /dev/null");
  CHECK(has(outcome.text, "\x1b[32mpass"));
  CHECK(has(outcome.text, "% pow "));
}

TEST_CASE("list names every operator with a kernel for each of its dtypes") {
  const Json list = Json::parse(Project().opsweep({"list", "--json"}).text);
  std::set<std::string> wanted;
  for (const Json& op : list["operators"]) {
    for (const Json& dtype : op["dtypes"]) wanted.insert(op["name"].dump() + dtype.dump());
  }
  std::set<std::string> present;
  for (const Json& kernel : list["kernels"])
    present.insert(kernel["op"].dump() + kernel["dtype"].dump());
  CHECK(wanted.size() >= 106);
  CHECK(present == wanted);
}

TEST_CASE("the README shows the example's real report, and seeds/ has its case") {
  const Project project;
  project.write("examples/mod_grad.cu", read_file(example));
  const Outcome outcome =
      project.opsweep({"run", "--impl", "examples/mod_grad.cu", "--seed", "1138777814"});
  const std::string readme = read_file(source_root / "README.md");
  const std::string file = outcome.kernel("my_mod_grad")["findings"].at(0)["seed_file"];
  for (const std::string& line : split(outcome.text, '\n')) {
    INFO(line);
    if (line.starts_with("  ") && !has(line, "replay")) CHECK(has(readme, line));
  }
  CHECK(has(readme, file));
  CHECK(Json::parse(read_file(source_root / file))["shrunk"] ==
        Json::parse(read_file(project / file))["shrunk"]);
}

TEST_CASE("the sample of each released format still fits its schema") {
  CHECK(schema_errors("seed.schema.json", data / "formats/seed-1.json").empty());
  CHECK(schema_errors("results.schema.json", data / "formats/results-1.json").empty());
  CHECK(schema_errors("seed.schema.json", data / "formats/seed-1-schedule.json").empty());
  CHECK(schema_errors("results.schema.json", data / "formats/results-1-rates.json").empty());
  CHECK_FALSE(schema_errors("seed.schema.json", data / "formats/results-1.json").empty());
}

}  // namespace
}  // namespace opsweep::test::workflow_test
