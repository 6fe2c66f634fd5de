#include "harness/record/npy.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::structures_test {
namespace {

constexpr DType f32 = DType::f32;

TEST_CASE("structured inputs in a user's signature are swept, shrunk and replayed") {
  const Project project;
  const Outcome outcome =
      project.opsweep({"run", "--impl", source_root / "tests/own/structures.cu", "--seed", "3"});
  INFO(outcome.text);
  for (const char* name : {"segment_sum_ok", "paged_sum_ok", "unpack_ok"})
    CHECK(outcome.kernel(name).at("status") == "pass");
  for (const char* name : {"assumes_a_first_row", "masks_by_product", "swaps_nibbles"}) {
    const Json finding = outcome.kernel(name).at("findings").at(0);
    CHECK(finding.at("shrunk_elements") <= 8);
    CHECK(project.shell(finding.at("replay")).code == 1);
  }
  CHECK(outcome.causes("masks_by_product") == std::set<std::string>{"special_value"});
}

// Through `compare` and through `run --in`.
void check_refused(const std::string& op, const Arrays& inputs, const Arrays& outputs,
                   const std::string& rule, const Words& more = {}) {
  const Project project;
  Words given = more;
  for (const Array& input : inputs) {
    const std::string name = "in" + std::to_string(given.size()) + ".npy";
    given.insert(given.end(), {"--in", project.write(name, npy_bytes(input))});
  }
  for (const std::string command : {"run", "compare"}) {
    Words words{command, op};
    words.insert(words.end(), given.begin(), given.end());
    for (std::size_t i = 0; command == "compare" && i < outputs.size(); ++i) {
      const std::string name = "got" + std::to_string(i) + ".npy";
      words.insert(words.end(), {"--got", project.write(name, npy_bytes(outputs[i]))});
    }
    const Outcome outcome = project.opsweep(words);
    INFO(outcome.text);
    CHECK(outcome.code == 2);
    CHECK(has(outcome.text, rule));
  }
}

TEST_CASE("arrays that break a rule of the catalogue are bad input, and the rule is named") {
  check_refused("grouped_matmul",
                {Array(f32, {4, 2}), Array(f32, {3, 2, 2}), array_of(DType::i32, {0, 3, 2, 4})},
                {Array(f32, {4, 2})}, "offsets must not fall");
  check_refused("embedding", {Array(f32, {4, 2}), array_of(DType::i64, {4})}, {Array(f32, {1, 2})},
                "ids[0] is 4, and must be from 0 to 3");
  check_refused("quantize_fp8", {Array(f32, {1, 6})},
                {Array(DType::e4m3, {1, 6}), Array(f32, {1, 1})}, "divide", {"--attr", "group=4"});
}

TEST_CASE("a case name whose sizes break a rule is bad input") {
  const std::pair<const char*, const char*> rows[] = {
      {"quantize_fp8/f32/dense/1@group=4@shape0=1x6", "divide"},
      {"grouped_matmul/f32/dense/1@shape0=4x2@shape2=1", "offset"}};
  for (const auto& [name, rule] : rows) {
    const Outcome outcome = Project().opsweep({"replay", name});
    INFO(outcome.text);
    CHECK(outcome.code == 2);
    CHECK(has(outcome.text, rule));
  }
}

}  // namespace
}  // namespace opsweep::test::structures_test
