#include <random>

#include "tests/support/catch.hpp"
#include "tests/support/planted.hpp"

namespace opsweep::test::waivers_test {
namespace {

Json printed_waivers(const Release& project, const std::string& out) {
  Json waivers = Json::array();
  const Json verdict = project.gate({out});
  for (const Json& reason : verdict.at("reasons")) waivers.push_back(reason.at("waiver"));
  return {{"waivers", waivers}};
}

Json waiving_cause(const std::string& cause) {
  const Json waiver{
      {"kernel", "my_add"}, {"cause", cause}, {"reason", "harmless"}, {"expires", "2999-01-01"}};
  return {{"waivers", Json::array({waiver})}};
}

TEST_CASE("whichever faults are waived, they pass under another seed and one more shuts the gate") {
  Words faults = split(
      "race other_race zero_sign loses_nan loses_infinity inexact wrong_when_large "
      "wrong_when_small reads_past skips_last changes_input refuses_empty refuses_odd",
      ' ');
  std::mt19937 random(16);
  const Words in_order = faults;
  for (const std::string& waived : in_order) {
    const Release project;
    REQUIRE(project.sweep_with(waived, "before").code == 1);
    const Json policy = printed_waivers(project, "before");
    INFO(waived << " under " << policy);
    const auto is_open = [&](const std::string& planted) {
      const std::string seed = std::to_string(random());
      project.sweep_with(planted, "after", {"--seed", seed, "--seeds", seed});
      return project.gate({"after"}, policy).at("open") == true;
    };
    CHECK(is_open(waived));
    CHECK(schema_errors("policy.schema.json", project / "policy.json").empty());
    std::ranges::shuffle(faults, random);
    for (const std::string& second : {faults[0], faults[1], faults[2], std::string("subtracts")}) {
      INFO("with " << second);
      CHECK(is_open(join({waived, second}, " ")) == (second == waived));
    }
  }
}

TEST_CASE("a waiver that names only a cause covers one finding, of a kernel that was judged") {
  const Release project;
  const auto is_open = [&](const std::string& cause, const std::string& faults, Words more = {}) {
    project.sweep_with(faults, "after");
    more.emplace_back("after");
    return project.gate(more, waiving_cause(cause)).at("open") == true;
  };
  CHECK(is_open("race", "race"));
  CHECK_FALSE(is_open("race", "race subtracts"));
  CHECK_FALSE(is_open("race", "race other_race"));
  CHECK(Release::codes(project.gate({"after"}, waiving_cause("race")).at("warnings")) ==
        Words{"ambiguous_waiver"});
  CHECK_FALSE(is_open("race", "loses_updates"));
  CHECK(is_open("out_of_bounds", "reads_past"));
  CHECK_FALSE(is_open("out_of_bounds", "reads_past subtracts"));
  CHECK(is_open("wrong_value", "wrong_when_large"));
  CHECK(is_open("wrong_value", "inexact"));
  CHECK_FALSE(is_open("wrong_value", "subtracts"));
  CHECK_FALSE(project.gate({"after"}).at("reasons").at(0).contains("waiver"));
  CHECK(is_open("special_value", "zero_sign"));
  CHECK_FALSE(is_open("special_value", "zero_sign loses_nan loses_infinity"));
  CHECK(is_open("launch_error", "refuses_empty"));
  CHECK_FALSE(is_open("launch_error", "refuses_empty refuses_odd"));
  CHECK_FALSE(is_open("launch_error", "refuses_most"));
  CHECK_FALSE(project.gate({"after"}).at("reasons").at(0).contains("waiver"));

  // A baseline says which finding it was written for, and how far that reached.
  project.sweep_with("race wrong_when_large", "before");
  Json both = waiving_cause("race");
  both["waivers"].push_back(waiving_cause("wrong_value")["waivers"][0]);
  for (const auto& [faults, open] : {std::pair("race wrong_when_large", true),
                                     {"other_race wrong_when_large", false},
                                     {"race subtracts", false}}) {
    project.sweep_with(faults, "after");
    CHECK(project.gate({"after", "--baseline", "before"}, both).at("open") == open);
  }
}

TEST_CASE("a waiver is pasted as printed, and outlives moved lines but not a changed one") {
  const Release project;
  std::string source = read_file(source_root / "tests/product/planted.cu");
  const auto sweep = [&](const std::string& file) {
    project.write(file, source);
    project.shell("PLANTED=race " + shell_word(OPSWEEP_PROGRAM) + " run --device sim --impl " +
                  file);
    return project.opsweep({"gate", "opsweep-out", "--policy", "policy.json"});
  };
  project.write("policy.json", R"({"devices": ["sim"]})");
  const std::string text = sweep("k.cu").text;
  project.write("policy.json", R"({"devices": ["sim"], "waivers": [)" +
                                   text.substr(text.find("{\"kernel\"")) + "]}");
  source.insert(source.find("  if (fault.race) first"), "\n\n  // moved, and indented\n  ");
  CHECK(sweep("elsewhere/k.cu").code == 0);
  source.insert(source.find("first = static_cast") + 8, "1 + ");
  const Outcome changed = sweep("k.cu");
  CHECK(changed.code == 1);
  CHECK(has(changed.text, "(waivers[0]) is unused, as it matches nothing"));
}

}  // namespace
}  // namespace opsweep::test::waivers_test
