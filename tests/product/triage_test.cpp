// From a failing sweep to a verdict, with no recompile.
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::triage_test {
namespace {

Outcome sweep_contract(const Project& project, const std::string& kernel, const Words& more = {}) {
  Words words{"run",    "--impl", OPSWEEP_CONTRACTS, "--kernel", kernel,
              "--seed", "1",      "--cases",         "32"};
  words.insert(words.end(), more.begin(), more.end());
  return project.opsweep(words);
}

// The chain on the line that follows the sweep's closing advice, or "".
std::string pasted(const Outcome& outcome) {
  const std::size_t heading = outcome.text.find("if the failures are meant");
  if (heading == std::string::npos) return {};
  const std::size_t first = outcome.text.find("): ", heading) + 3;
  return outcome.text.substr(first, outcome.text.find('\n', first) - first);
}

TEST_CASE("the line that a failing sweep ends with makes the next one pass") {
  for (const auto& [kernel, advice] : {std::pair("fast_exp", ".fast_math()"),
                                       {"add_in_place", ".always_in_place(0, 0).not_empty()"},
                                       {"add_by_fours", ".multiple_of(0, -1, 4).not_empty()"},
                                       {"asserts_width", ".multiple_of(0, -1, 2048)"},
                                       {"thread_per_column", ".max_dim(0, -1, 1024)"}}) {
    const Project project;
    const Outcome first = sweep_contract(project, kernel);
    INFO(first.text);
    CHECK(first.code == 1);
    CHECK(!has(first.text, "no declaration explains"));
    REQUIRE(pasted(first) == advice);
    const Outcome second = sweep_contract(project, kernel, {"--declare", advice});
    INFO(second.text);
    CHECK(second.code == 0);
    CHECK(pasted(second).empty());
  }
}

TEST_CASE("the closing line leaves out what fast math already allows") {
  const Outcome outcome = Project().sweep("rough_logarithm");
  INFO(outcome.text);
  CHECK(pasted(outcome) == ".fast_math()");
}

TEST_CASE("a fault that no declaration fits gets no advice, and is listed apart") {
  for (const std::string kernel : {"scaled_exp", "writes_densely", "underflows_bf16",
                                   "underflows_f16", "spoils_later_calls", "skips_last"}) {
    const Outcome outcome = sweep_contract(Project(), kernel);
    INFO(outcome.text);
    CHECK(outcome.code == 1);
    CHECK(has(outcome.text, "no declaration explains:\n  " + kernel));
    CHECK(pasted(outcome).empty());
    if (kernel == "spoils_later_calls") CHECK(has(outcome.text, "it needs an earlier call"));
  }
}

TEST_CASE("fast math is not said to explain a result that it would only leave unjudged") {
  const Outcome outcome = sweep_contract(Project(), "unsigned_pow");
  INFO(outcome.text);
  CHECK(has(outcome.text, "no declaration explains:\n  unsigned_pow"));
}

TEST_CASE("fast math accepts the approximate instructions, in the operators that use them") {
  const Project project;
  for (const char* kernel : {"fast_sigmoid", "fast_pow"}) {
    const Outcome outcome = sweep_contract(project, kernel);
    INFO(outcome.text);
    CHECK(outcome.code == 0);
  }
  const Outcome rough =
      project.sweep("rough_[slrtgq]*", {"--declare", "fast_math", "--cases", "30"});
  INFO(rough.text);
  CHECK(rough.code == 0);
}

TEST_CASE("a cancellation is shown where it has lost every digit") {
  const Outcome outcome = sweep_contract(Project(), "cancelling_tanh", {"--family", "dense"});
  INFO(outcome.text);
  const Json& finding = outcome.kernel("cancelling_tanh")["findings"].at(0);
  CHECK(finding["shrunk_elements"] == 1);
  CHECK(finding["error"]["ulps"] > 1e6);
}

TEST_CASE("a kernel's own declarations reach its results") {
  const Project project;
  const Outcome outcome = sweep_contract(project, "declares_all");
  INFO(outcome.text);
  CHECK(outcome.code == 0);
  CHECK(has(outcome.text,
            ".always_in_place(0, 0).not_empty().min_dim(0, -1, 2).max_dim(0, -1, 64)"
            ".same_dim(0, -1, 0, -2).any_tie_order().output_ulps(0, 1).stochastic_rounding(0)"));
  CHECK(has(project.opsweep({"list", "--impl", OPSWEEP_CONTRACTS}).text,
            R"(.fixed_attr("axis", -1).output_tolerance(0, 0.5, 0))"));
}

TEST_CASE("--declare is recorded, replayed, and part of what makes a sweep the same") {
  const Project project;
  const Words loose{"--cases", "20", "--declare", "ulps(1)", "--declare", "accumulates(f32)"};
  const Outcome outcome = project.sweep("three_ulps", loose);
  INFO(outcome.text);
  const Json& kernel = outcome.kernel("three_ulps");
  CHECK(kernel["declarations"] == Json{".ulps(2)", ".ulps(1)", ".accumulates(\"f32\")"});
  const std::string replay = kernel["findings"].at(0)["replay"];
  CHECK(project.shell(replay).kernel("three_ulps")["declarations"] == kernel["declarations"]);
  CHECK(project.shell(replay + " --declare 'ulps(3)'").code == 0);

  const Words flaky{"flaky", "--impl", faults_plugin, "--kernel",  "three_ulps", "--runs",
                    "5",     "--seed", "1",           "--declare", "ulps(3)"};
  CHECK(project.opsweep(flaky).code == 0);

  const auto shard = [&](const char* number, const char* out, const char* declared) {
    return project.sweep("three_ulps", {"--cases", "4", "--shard", number, "--out", out,
                                        "--declare", declared, "--resume"});
  };
  CHECK(shard("1/2", "a", "ulps(3)").code == 0);
  CHECK(shard("2/2", "b", ".ulps( 3 )").code == 0);
  CHECK(shard("2/2", "c", "ulps(4)").code == 0);
  CHECK(project.opsweep({"merge", "a", "b"}).code == 0);
  for (const Outcome& refused :
       {project.opsweep({"merge", "a", "c"}), shard("1/2", "a", "ulps(4)")}) {
    CHECK(refused.code == 2);
    CHECK(has(refused.text, "--declare"));
  }
}

TEST_CASE("the gate sees --declare and --family as a weaker test") {
  const Project project;
  const auto sweep = [&](const Words& more) {
    Words words{"run", "add", "--dtype", "f32", "--cases", "5", "--seed", "1"};
    words.insert(words.end(), more.begin(), more.end());
    REQUIRE(project.opsweep(words).code == 0);
  };
  sweep({"--out", "before"});
  sweep({"--out", "now", "--declare", "not_empty", "--family", "dense"});
  const std::string text = project.opsweep({"gate", "now", "--baseline", "before"}).text;
  CHECK(has(text, "now declares .not_empty()"));
  CHECK(has(text, "now has --family dense"));
}

TEST_CASE("a wrong --declare or --family is exit 2, and says what is wrong") {
  const std::pair<Words, const char*> rows[] = {
      {{"add", "--declare", "ulp(2)"}, "did you mean 'ulps'"},
      {{"exp", "--declare", "max_dim(1, 0, 4)"}, "for kernel 'exp': .max_dim(1, 0, 4): the input"},
      {{"add", "--declare", "min_dim(0, -1, 9).max_dim(0, -1, 8)"}, "contradict each other"},
      {{"matmul", "--declare", "ulps(1).dim(0, 1, {3}).dim(1, 0, {4})"},
       "can meet .dim(0, 1, {3}) with .dim(1, 0, {4})"},
      {{"add", "--family", "dens"}, "did you mean 'dense'"},
      {{"exp", "--family", "dense", "--exhaustive"}, "--family"}};
  for (auto [words, message] : rows) {
    words.insert(words.begin(), "run");
    const Outcome outcome = Project().opsweep(words);
    INFO(outcome.text);
    CHECK(outcome.code == 2);
    CHECK(has(outcome.text, message));
  }
}

}  // namespace
}  // namespace opsweep::test::triage_test
