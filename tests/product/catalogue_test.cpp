// The catalogue from the command line: cuBLAS, the other tiers, compare, and the AlexNet example.

#include <fmt/core.h>

#include "core/text.hpp"
#include "harness/generate/generate.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::catalogue_test {
namespace {

TEST_CASE("every operator has a built-in kernel in every dtype") {
  const Json listed = Json::parse(Project().opsweep({"list", "--json"}).text);
  std::set<std::pair<std::string, std::string>> served;
  for (const Json& kernel : listed["kernels"]) {
    if (kernel["name"] == kernel["op"]) served.emplace(kernel["op"], kernel["dtype"]);
  }
  for (const Operator* op : built_in_catalogue().all()) {
    INFO(op->name);
    for (const DTypes dtype : op->dtypes) CHECK(served.contains({op->name, name_of(dtype)}));
  }
}

TEST_CASE("an exhaustive sweep reports its worst input, and its shards divide the inputs") {
  const Project project;
  const Outcome half = project.opsweep({"run", "exp", "--dtype", "f16", "--seed", "1"});
  CHECK(half.kernel("exp")["patterns"] == Json{{"tried", 65536}, {"all", 65536}});

  const Outcome shard =
      project.opsweep({"run", "exp", "--dtype", "f32", "--exhaustive", "--shard", "1017/4096"});
  INFO(shard.text);
  CHECK(shard.code == 0);
  CHECK(has(shard.text, "1,048,576 of 4,294,967,296 tried; at worst"));
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
  const Json& error = shard.kernel("exp")["error"];
  const double worst = std::stod(error["worst_input"]["hex"].get<std::string>());
  CHECK((worst >= 1 && worst < 1.125));

  // That input alone gives the same error.
  const std::string name =
      fmt::format("exp/f32/every/1016@shape0={}", std::lround((worst - 1) * 0x1p23) + 1);
  CHECK(project.opsweep({"replay", name}).kernel("exp")["error"]["max_ulps"] == error["max_ulps"]);
  CHECK(project.opsweep({"run", "add", "--exhaustive"}).code == 3);
}

TEST_CASE("an operator of two operands has no worst input, though it tries every gate") {
  const Project project;
  const Outcome outcome = project.opsweep({"run", "swiglu_grad", "--dtype", "f16", "--seed", "1"});
  CHECK(outcome.kernel("swiglu_grad")["patterns"]["tried"] == 65536);
  CHECK(outcome.kernel("swiglu_grad")["error"].value("worst_input", Json()).is_null());
}

TEST_CASE("shards share out a sweep's cases") {
  const Project project;
  const auto total = [&](const char* key, const Words& shards) {
    std::int64_t sum = 0;
    for (const std::string& shard : shards) {
      sum += project
                 .opsweep({"run", "sum", "--dtype", "f32", "--seed", "5", "--cases", "38",
                           "--shard", shard})
                 .kernel("sum")[key]
                 .get<std::int64_t>();
    }
    return sum;
  };
  for (const char* key : {"cases", "elements"})
    CHECK(total(key, {"1/3", "2/3", "3/3"}) == total(key, {"1/1"}));
}

TEST_CASE("a repeated case passes every built-in kernel, and shows a fault in a late repeat") {
  const Project project;
  Words words{"replay", "--kernel", "[!c]*", "--kernel", "c[!u]*", "--kernel", "cumsum"};
  for (const Operator* op : built_in_catalogue().all()) {
    words.push_back(fmt::format("{}/{}/dense/4@repeat=5{}", op->name, name_of(op->dtypes[0]),
                                op->name == "varlen_attention" ? "@shape1=6x1x8" : ""));
  }
  const Outcome right = project.opsweep(words);
  INFO(right.text);
  CHECK(right.code == 0);
  CHECK(right.results["kernels"].size() >= built_in_catalogue().all().size());

  // Its grid ends at element 262,144.
  const auto capped = [&](const char* name) {
    return project.opsweep({"replay", name, "--impl", faults_plugin, "--kernel", "capped_grid"});
  };
  CHECK(capped("add/f32/dense/1@repeat=261@shape0=1001").code == 0);
  const Outcome wrong = capped("add/f32/dense/1@repeat=300@shape0=1001");
  INFO(wrong.text);
  CHECK(wrong.causes("capped_grid") == std::set<std::string>{"unwritten_output"});
  CHECK(has(wrong.text, "in repeat 261"));
}

TEST_CASE("compare takes what replay dumps, for mixed dtypes and attributes") {
  const Project project;
  for (const char* text :
       {"cast/f32-f16/dense/4", "matmul/i8-i32/dense/4", "dequantize/f16/dense/4",
        "topk/f64/ties/4", "cross_entropy_grad/f32/dense/4", "conv2d_grad/f32/dense/4",
        "softmax/f32/dense/4@axis=0"}) {
    const Case c = generate(case_named(text));
    REQUIRE(project.opsweep({"replay", text, "--kernel", c.op->name, "--dump", "d"}).code == 0);
    Words words{"compare", c.op->name};
    for (const std::string& input : c.op->inputs)
      words.insert(words.end(), {"--in", fmt::format("d/{}.npy", input)});
    for (const std::string& output : c.op->outputs)
      words.insert(words.end(), {"--got", fmt::format("d/{}_got.npy", output)});
    for (const auto& [name, value] : c.attributes)
      words.insert(words.end(), {"--attr", fmt::format("{}={}", name, value)});
    const Outcome outcome = project.opsweep(words);
    INFO(text << "\n" << outcome.text);
    CHECK(outcome.code == 0);
  }
  // The last was along axis 0, and the usual axis is the last.
  CHECK(project.opsweep({"compare", "softmax", "--in", "d/x.npy", "--got", "d/y_got.npy"}).code ==
        1);
}

TEST_CASE("the AlexNet example passes, and names the layer of a wrong kernel") {
  const Project project;
  const std::string command = shell_word(OPSWEEP_ALEXNET) + " --device sim --batch 2";
  const Outcome right = project.shell(command + " --runs 1");
  INFO(right.text);
  CHECK(right.code == 0);
  for (const char* part :
       {"conv2d_grad", "sgd_update", "top-5 agreement", "simulated images/s", " 0 failed"})
    CHECK(has(right.text, part));
  const auto cells = split(right.text.substr(right.text.find("| fc8")), '|');
  CHECK(std::stod(cells[2]) < 1e-5);
  CHECK((std::stod(cells[3]) > 1e-5 && std::stod(cells[3]) < 1e-2));
  CHECK((std::stod(cells[4]) > 1e-3 && std::stod(cells[4]) < 0.2));

  project.write("leaky.cu", R"(#include "tests/faults/common.cuh"
__device__ float leaky(float x) { return x > 0 ? x : 1e-6F * x; }
OPSWEEP_KERNEL("leaky", "relu", "f32", faults::unary<float, leaky>);)");
  const Outcome wrong = project.shell("CPATH=" + shell_word(source_root.string()) + " " + command +
                                      " --dtype f32 --impl leaky.cu");
  CHECK(wrong.code == 1);
  CHECK(has(wrong.text, "In step relu1"));
  CHECK_FALSE(has(wrong.text, "In step norm1"));
}

}  // namespace
}  // namespace opsweep::test::catalogue_test
