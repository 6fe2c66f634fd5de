#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::own_operators_test {
namespace {

using Causes = std::set<std::string>;

const std::string cases = source_root / "tests/own/cases.cu";

std::string example_of(const std::string& name) {
  return source_root / "examples/operators" / (name + ".cu");
}

TEST_CASE("each example's kernels pass, and its faulty twin is caught and replays") {
  for (const std::string name : {"bias_gelu", "add_rms_norm", "rotary"}) {
    const Project project;
    const Outcome outcome = project.opsweep({"run", "--impl", example_of(name), "--seed", "3"});
    INFO(outcome.text);
    for (const Json& kernel : outcome.results.at("kernels")) {
      CHECK(kernel.at("status") == (kernel.at("name") == name ? "pass" : "fail"));
    }
    const Json finding = outcome.kernel(name + "_faulty").at("findings").at(0);
    CHECK(finding.at("cause") == "wrong_value");
    CHECK(finding.at("shrunk_elements") <= 4);
    CHECK(schema_errors("seed.schema.json", project / finding.at("seed_file")).empty());
    CHECK(project.shell(finding.at("replay")).code == 1);
    CHECK(project.opsweep({"replay", "seeds", "--impl", example_of(name), "--kernel", name}).code ==
          0);
  }
}

TEST_CASE("steps, integers, indices, windows and sums over the rows are judged both ways") {
  const Project project;
  const Outcome outcome = project.opsweep({"run", "bucket", "quantise", "column_sum", "total",
                                           "window", "--impl", cases, "--seed", "3"});
  INFO(outcome.text);
  for (const char* name :
       {"bucket_ok", "bucket_either_ok", "quantise_ok", "column_sum_ok", "total_ok", "window_ok"}) {
    CHECK(outcome.kernel(name).at("status") == "pass");
  }
  CHECK(outcome.causes("bucket_rounded") == Causes{"wrong_step"});
  CHECK(has(outcome.text, "so floor(a / b) is"));
  for (const char* name : {"bucket_halfway", "quantise_truncated", "column_sum_short"})
    CHECK(outcome.causes(name) == Causes{"wrong_value"});
}

TEST_CASE("the bounds that formulas work out pass other authors' ways, and catch their faults") {
  const Project project;
  const Outcome outcome =
      project.opsweep({"run", "gelu", "gelu_tanh", "silu", "row_*", "rms_norm", "layer_norm",
                       "matmul", "--impl", faults_plugin, "--impl",
                       source_root / "tests/own/catalogue.cu", "--seed", "1", "--cases", "39"});
  INFO(outcome.text);
  for (const Json& kernel : outcome.results.at("kernels")) {
    if (kernel.at("name").get<std::string>().ends_with("_ok")) CHECK(kernel.at("status") == "pass");
  }
  for (const char* name : {"pytorch_186278", "approximate_gelu", "tvm_19643", "unbiased_variance",
                           "eps_outside_root", "drops_k_tail", "half_accumulator", "unguarded"}) {
    CHECK(outcome.kernel(name).at("status") == "fail");
  }
}

TEST_CASE("formulas pass the built-in kernels, and catch faults at a model's width") {
  const std::string formulas = source_root / "tests/own/catalogue.cu";
  const auto built_in =
      std::filesystem::path(OPSWEEP_PROGRAM).parent_path() / "../lib/opsweep/ops.so";
  const Outcome correct =
      Project().opsweep({"run", "gelu", "gelu_tanh", "silu", "layer_norm", "matmul", "--impl",
                         built_in, "--impl", formulas, "--seed", "1", "--cases", "39"});
  INFO(correct.text);
  CHECK(correct.code == 0);

  const std::pair<std::string, std::string> faulty[] = {{faults_plugin, "wide_raw_moments"},
                                                        {OPSWEEP_WIDE_BOUNDS, "sample_variance"}};
  for (const auto& [plugin, kernel] : faulty) {
    const Outcome outcome = Project().opsweep({"run", "--impl", plugin, "--impl", formulas,
                                               "--kernel", kernel, "--seed", "1", "--fail-fast"});
    INFO(outcome.text);
    CHECK(outcome.causes(kernel) == Causes{"wrong_value"});
  }
}

TEST_CASE("a reference that is quadratic in a row gets rows that it can afford") {
  const Outcome outcome = Project().opsweep({"run", "searches", "--impl", cases, "--seed", "3"});
  INFO(outcome.text);
  CHECK(outcome.code == 0);
}

TEST_CASE("a reference that goes wrong is blamed, and the kernel is not") {
  const Project project;
  const std::pair<const char*, const char*> rows[] = {
      {"throws", "threw: x has no index"}, {"crashes", "SIGABRT"},
      {"hangs", "hung or is too slow"},    {"forgets", "never set y[1]"},
      {"idles", "never set y[0]"},         {"remembers", "static variable"}};
  for (const auto& [op, words] : rows) {
    const Outcome outcome =
        project.opsweep({"run", op, "--impl", cases, "--seed", "3", "--timeout", "5s"});
    INFO(outcome.text);
    CHECK(outcome.code == 3);
    CHECK(outcome.kernel("copy").at("reason_code") == "bad_reference");
    CHECK(has(outcome.text, "the fault is in your reference, not in the kernel"));
    CHECK(has(outcome.text, "cases.cu:"));
    CHECK(has(outcome.text, words));
  }
  CHECK(project.seed_files().empty());
}

TEST_CASE("seed files of a user's operator merge without it, and trouble no other sweep") {
  const Project project;
  const std::string impl = example_of("bias_gelu");
  for (const std::string shard : {"1", "2"}) {
    project.opsweep({"run", "--impl", impl, "--seed", "3", "--cases", "20", "--shard", shard + "/2",
                     "--out", shard});
  }
  CHECK(project.opsweep({"merge", "1", "2", "--out", "all"}).code == 1);
  REQUIRE(project.seed_files().size() == 1);
  CHECK(project.opsweep({"report", "all", "--html", "page.html"}).code != 2);
  CHECK(has(read_file(project / "page.html"), "bias_gelu_faulty"));
  CHECK(project.opsweep({"run", "add", "--dtype", "f32", "--cases", "3"}).code == 0);

  const Outcome folder = project.opsweep({"replay", "seeds"});
  CHECK(folder.code == 3);
  CHECK(has(folder.text, "no --impl defines the operator of"));
  const Outcome file = project.shell(std::string(OPSWEEP_PROGRAM) + " replay seeds/*/*.json");
  CHECK(file.code == 2);
  CHECK(has(file.text, "give --impl the plugin that defines it"));
  CHECK(project.opsweep({"flaky", "bias_gelu", "--impl", impl, "--runs", "5"}).code == 1);
  CHECK(has(project.opsweep({"list", "bias_gelu", "--impl", impl}).text, "bias[N]) -> y[...,N]"));
}

TEST_CASE("an operator that is defined wrongly, or twice, is refused with its place") {
  const Project project;
  const auto defining = [&](const std::string& name, const std::string& signature) {
    return project.write(name, "#include <opsweep/operator.hpp>\nOPSWEEP_OPERATOR(\"" + signature +
                                   "\", [](opsweep::Real x) { return x; });\n");
  };
  const Outcome wrong = project.opsweep({"run", "--impl", defining("a.cu", "f(x, z) -> y")});
  CHECK(wrong.code == 2);
  CHECK(has(wrong.text, "a.cu:2"));
  CHECK(has(wrong.text, "must take 2 inputs"));
  std::filesystem::create_directory(project / "other");
  const Outcome twice = project.opsweep({"run", "--impl", defining("b.cu", "g(x) -> y"), "--impl",
                                         defining("other/b.cu", "g(x) -> y")});
  CHECK(twice.code == 2);
  CHECK(has(twice.text, "g is defined twice"));
}

}  // namespace
}  // namespace opsweep::test::own_operators_test
