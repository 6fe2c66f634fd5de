#include "harness/record/npy.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::arrays_test {
namespace {

std::string saved(const Project& project, const std::string& name, const Array& array) {
  project.write(name, npy_bytes(array));
  return name;
}

Words joined(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

TEST_CASE("compare broadcasts arrays that it finds by name, in each format") {
  const Project project;
  for (const char* name : {"stored.npz", "deflated.npz", "bf16.safetensors"}) {
    const std::string file = data / "arrays" / name;
    CHECK(project.opsweep({"compare", "mul", "--in", file, "--got", file}).code == 0);
    const Outcome outcome = project.opsweep(
        {"compare", "add", "--in", file + ":a", "--in", file + ":b", "--got", file + ":y"});
    CHECK(outcome.causes(name + std::string(":y")).contains("wrong_value"));
  }
}

TEST_CASE("compare takes labels of any integer type") {
  const Project project;
  const auto with_loss = [&](double loss) {
    return project
        .opsweep({"compare", "cross_entropy", "--in",
                  saved(project, "logits.npy", Array(DType::f32, {2, 3})), "--in",
                  data / "arrays/bf16.safetensors:labels", "--got",
                  saved(project, "loss.npy", array_of(DType::f32, {loss}, Shape{}))})
        .code;
  };
  CHECK(with_loss(std::log(3.0)) == 0);
  CHECK(with_loss(1) == 1);
}

TEST_CASE("the declaration that a finding of compare suggests can be pasted") {
  const Project project;
  const Words words{"compare", "mul",
                    "--in",    saved(project, "a.npy", array_of(DType::f32, {1, 0})),
                    "--in",    "a.npy",
                    "--got",   saved(project, "y.npy", array_of(DType::f32, {1 + 0x1p-22, -0.0}))};
  const Outcome first = project.opsweep(words);
  Words hints;
  for (const Json& finding : first.kernel("y.npy")["findings"]) {
    hints.insert(hints.end(), {"--declare", finding.at("accepted_by").get<std::string>()});
  }
  REQUIRE(hints.size() == 4);
  const Outcome second = project.opsweep(joined(words, hints));
  CHECK(second.code == 0);
  CHECK(second.kernel("y.npy")["declarations"] == Json{".ulps(2)", ".any_zero_sign()"});
  CHECK(project.opsweep(joined(words, {"--declare", "ulps(1).any_zero_sign"})).code == 1);
  CHECK(project.opsweep(joined(words, {"--declare", "multiple_of(0, -1, 4)"})).code == 3);
}

TEST_CASE("a declared depth narrows a sum's bound") {
  const Project project;
  const Words words{"compare", "sum",
                    "--in",    saved(project, "x.npy", array_of(DType::f32, Values(4096, 0.1))),
                    "--got",   saved(project, "y.npy", array_of(DType::f32, {409.61}, Shape{}))};
  CHECK(project.opsweep(words).code == 0);
  CHECK(project.opsweep(joined(words, {"--declare", "depth(12)"})).code == 1);
}

TEST_CASE("compare judges to the end of an array that is too large to run") {
  const Project project;
  Array x(DType::f16, {max_case_elements + 1});
  x.set(max_case_elements, x.format().from_double(1));
  saved(project, "x.npy", x);
  saved(project, "y.npy", array_of(DType::i64, {max_case_elements}, Shape{}));
  CHECK(project.opsweep({"compare", "argmax", "--in", "x.npy", "--got", "y.npy"}).code == 0);
  const Outcome outcome = project.opsweep({"run", "argmax", "--in", "x.npy"});
  CHECK(outcome.code == 2);
  CHECK(has(outcome.text, "run a slice"));
}

TEST_CASE("a softmax is judged past the weights that its reference keeps") {
  const Project project;
  const int n = 300'000;
  Values x(n, 0), y(n, 1 / (n - 1 + std::exp(3.0)));
  x.back() = 3;
  const auto code = [&] {
    return project
        .opsweep({"compare", "softmax", "--in", saved(project, "x.npy", array_of(DType::f32, x)),
                  "--got", saved(project, "y.npy", array_of(DType::f32, y))})
        .code;
  };
  CHECK(code() == 1);
  y.back() *= std::exp(3.0);
  CHECK(code() == 0);
}

TEST_CASE("a user's failing inputs become a shrunk seed file that needs them no longer") {
  const Project project;
  std::filesystem::copy(data / "mod_grad_step", project / "dump");
  const Words run{"run",  "mod_grad",   "--in", "dump/dy.npy",
                  "--in", "dump/a.npy", "--in", "dump/b.npy"};
  const Words faulty{"--impl", faults_plugin, "--kernel", "mxnet_9844"};
  const Words fixed{"--impl", faults_plugin, "--kernel", "mxnet_9844_ok"};
  CHECK(project.opsweep(run).code == 0);
  CHECK(project.opsweep(joined(run, fixed)).code == 0);
  CHECK(project.seed_files().empty());

  project.opsweep(joined(run, faulty));
  const Outcome found = project.opsweep(joined(run, faulty));
  INFO(found.text);
  REQUIRE(found.causes("mxnet_9844") == std::set<std::string>{"wrong_step"});
  const Json finding = found.kernel("mxnet_9844")["findings"][0];
  const std::string name = finding["case"];
  CHECK(name.starts_with("mod_grad/f32/given/"));
  CHECK(finding["shrunk_elements"] == 1);
  REQUIRE(project.seed_files().size() == 1);
  const std::string seed = project.seed_files()[0];
  CHECK(schema_errors("seed.schema.json", seed).empty());
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
  CHECK(project.opsweep({"gate", "opsweep-out"}).code == 1);

  std::filesystem::remove_all(project / "dump");
  CHECK(project.shell(finding["replay"]).code == 1);
  CHECK(project.opsweep(joined({"replay", seed, "--dump", "d"}, fixed)).code == 0);
  CHECK(read_npy(project / "d/a.npy").size() == 1);
  CHECK(has(project.opsweep({"replay", name}).text, "replay its seed file"));

  const Outcome rates = project.opsweep(joined({"flaky", seed, "--runs", "5"}, faulty));
  CHECK(has(rates.text, name + " always fails"));
  CHECK(project.opsweep(joined({"flaky", seed, "--runs", "5"}, fixed)).code == 0);

  // The second sweep reads the fault record back from the journal.
  for (int i = 0; i < 2; ++i) {
    const Outcome later = project.sweep("mxnet_9844", {"--cases", "1", "--resume"});
    CHECK(later.kernel("mxnet_9844")["findings"].at(0)["case"] == name);
  }
  CHECK(project.seed_files().size() == 1);
}

TEST_CASE("a user's arrays suit their own operator too") {
  const Project project;
  const std::string impl = source_root / "examples/operators/bias_gelu.cu";
  const std::string file = data / "arrays/stored.npz";
  const Words inputs{"bias_gelu", "--in", file + ":a", "--in", file + ":b", "--impl", impl};
  CHECK(project.opsweep(joined(joined({"run"}, inputs), {"--kernel", "bias_gelu"})).code == 0);
  CHECK(project.opsweep(joined({"compare", "--got", file + ":y"}, inputs)).code == 1);
}

TEST_CASE("given inputs show a fault of memory, and a kernel that refuses them has not passed") {
  const Project project;
  saved(project, "a.npy", array_of(DType::f32, Values(1001, 1)));
  const Words run{"run", "add", "--in", "a.npy", "--in", "a.npy", "--impl", faults_plugin};
  CHECK(project.opsweep(joined(run, {"--kernel", "store_past_end"})).causes("store_past_end") ==
        std::set<std::string>{"out_of_bounds"});

  const Outcome refused =
      project.opsweep(joined(run, {"--kernel", "multiple_of_ok", "--kernel", "paddle_47111_ok"}));
  CHECK(refused.code == 3);
  CHECK(project.opsweep(joined(run, {"--kernel", "multiple_of_ok"})).results["kernels"].size() ==
        1);
  CHECK(refused.kernel("multiple_of_ok")["status"] == "skipped");
  CHECK(refused.kernel("paddle_47111_ok")["status"] == "pass");

  CHECK(project.opsweep(joined(run, {"--kernel", "paddle_47111_ok"})).code == 0);
  CHECK(project.opsweep({"gate", "opsweep-out"}).code != 0);
  CHECK(project.opsweep(joined(run, {"--kernel", "paddle_47111_ok", "--dtype", "f64"})).code == 3);
  CHECK(has(project.opsweep(joined(run, {"--cases", "5"})).text, "takes no --cases"));
}

}  // namespace
}  // namespace opsweep::test::arrays_test
