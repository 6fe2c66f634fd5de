// Faults that need a real model's sizes or a rare layout. tests/unit/sizes_test.cpp shows, from the
// names alone, that every seed has such cases.
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::sizes_test {
namespace {

Outcome sweep_sizes(const Project& project, const std::string& kernel, int seed = 1,
                    const Words& more = {}) {
  Words words{"run", "--impl", OPSWEEP_SIZES, "--kernel", kernel, "--seed", std::to_string(seed)};
  words.insert(words.end(), more.begin(), more.end());
  return project.opsweep(words);
}

Json seed_file_of(const Project& project, const Json& finding) {
  return Json::parse(read_file(project / finding["seed_file"].get<std::string>()));
}

TEST_CASE("a fault of model size is found, shrunk to its threshold, and replayed") {
  const std::tuple<std::string, std::string, Shapes> rows[] = {
      {"wide_rows", "wrong_value", {{2, 2049}}},
      {"own_wide_rows", "wrong_value", {{2, 8193}}},
      {"one_width", "wrong_value", {{2, 5120}}},
      {"large_tiles", "wrong_value", {{128, 65}, {65, 128}}},
      {"capped_at_4096", "unwritten_output", {{1'048'577}}}};
  for (const auto& [kernel, cause, shapes] : rows) {
    const Project project;
    const Outcome outcome = sweep_sizes(project, kernel);
    INFO(outcome.text);
    REQUIRE(outcome.causes(kernel) == std::set{cause});
    const Json& finding = outcome.kernel(kernel)["findings"].at(0);
    const Json inputs = seed_file_of(project, finding)["shrunk"]["inputs"];
    for (std::size_t i = 0; i < shapes.size(); ++i) CHECK(inputs.at(i)["shape"] == shapes[i]);
    CHECK(project.shell(finding["replay"]).causes(kernel).contains(cause));
  }
}

TEST_CASE("the correct controls pass at model sizes and in every layout") {
  const Outcome outcome = sweep_sizes(Project(), "*_ok");
  INFO(outcome.text);
  CHECK(outcome.code == 0);
  CHECK(outcome.results["kernels"].size() == 5);
  CHECK(outcome.kernel("copy_ok")["cases"] == 220);  // 10 families at each of its two shapes
  CHECK(has(outcome.text, ".production_shape({3, 5, 1001}).production_shape({})"));
}

TEST_CASE("a fault in one pair of layouts is found under 20 sweep seeds") {
  for (int seed = 1; seed <= 20; ++seed) {
    CAPTURE(seed);
    CHECK(sweep_sizes(Project(), "transposed_path", seed, {"--fail-fast"}).code == 1);
  }
}

TEST_CASE("a maximum that misses one warp's part of a long row is found under 5 sweep seeds") {
  for (int seed = 1; seed <= 5; ++seed) {
    CAPTURE(seed);
    CHECK(sweep_sizes(Project(), "partial_maximum", seed, {"--fail-fast"}).code == 1);
  }
}

TEST_CASE("a production shape finds a fault at a width of its own") {
  const Outcome outcome =
      sweep_sizes(Project(), "rare_width", 1, {"--declare", "production_shape({4, 9216})"});
  INFO(outcome.text);
  CHECK(outcome.causes("rare_width") == std::set<std::string>{"wrong_value"});
  const Outcome wrong =
      sweep_sizes(Project(), "one_width", 1, {"--declare", "production_shape({4, 9217})"});
  CHECK(wrong.code == 2);
  CHECK(has(wrong.text, ".production_shape({4, 9217}): .multiple_of() rules out shape [4,9217]"));
}

TEST_CASE("a stride of 0 survives shrinking, and its seed file replays") {
  const Project project;
  const Outcome outcome = sweep_sizes(project, "zero_is_dense");
  INFO(outcome.text);
  REQUIRE(outcome.code == 1);
  const Json& finding = outcome.kernel("zero_is_dense")["findings"].at(0);
  CHECK(has(outcome.text, "x [2,1] with strides [0,"));
  CHECK(seed_file_of(project, finding)["shrunk"]["inputs"][0]["layout"].contains("expanded"));
  const std::string file = project / finding["seed_file"].get<std::string>();
  CHECK(schema_errors("seed.schema.json", file).empty());
  CHECK(project.shell(finding["replay"]).code == 1);
  CHECK(project.opsweep({"replay", file, "--impl", OPSWEEP_SIZES, "--kernel", "copy_ok"}).code ==
        0);
}

}  // namespace
}  // namespace opsweep::test::sizes_test
