// opsweep mutate, from the faults that it plants to the gate.

#include "harness/execute/worker_executor.hpp"
#include "harness/generate/generate.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/nightly.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::mutate_test {
namespace {

using Changes = std::set<std::string>;

Words mutating(const std::string& kernel, const Words& more = {}) {
  return with({"mutate", "--impl", OPSWEEP_MUTANTS, "--kernel", kernel, "--seed", "1"}, more);
}

std::string marked(const std::string& comment) { return line_of("mutants.cu", comment, "product"); }

// The changes that can be made on each line of a kernel, by its comment.
auto listed_changes(const std::string& name, const std::string& case_name) {
  const Device device = open_device("sim");
  Catalogue catalogue = built_in_catalogue();
  const auto kernels = load_kernels({OPSWEEP_MUTANTS}, {}, device, 30, catalogue);
  AdaptiveTimeout timeout(30, 30);
  WorkerExecutor executor(*std::ranges::find(kernels, name, &KernelEntry::name), device, timeout);
  executor.instrument({.lists_mutants = true});
  const Execution run = executor.run(generate(parse_case_name(case_name, catalogue)), false);
  return [mutants = run.launched.at(0).code->mutants](const std::string& comment) {
    Changes changes;
    for (const auto& [id, source, change] : mutants) {
      if (marked(comment).ends_with(":" + std::to_string(source.line))) changes.insert(change);
    }
    return changes;
  };
}

// Null if the list has no such mutant.
Json entry(const Json& list, const std::string& comment, const std::string& change) {
  const std::string line = marked(comment);
  for (const Json& one : list) {
    if (one["source"].get<std::string>().ends_with(line.substr(line.rfind(':'))) &&
        one["change"] == change)
      return one;
  }
  return {};
}

double score(const Json& mutation) {
  return mutation["killed"].get<double>() / mutation["mutants"].get<double>();
}

TEST_CASE("each kind of mistake is planted on the line that could have it") {
  const auto of_sum = listed_changes("row_sum", "sum/f32/dense/1@shape0=2x70");
  CHECK(of_sum("the first barrier") == Changes{"a barrier was dropped"});
  CHECK(of_sum("the accumulator").contains("an f32 accumulator became f16"));
  CHECK(of_sum("the accumulator").contains("a load's index became 1 more"));
  CHECK(of_sum("the accumulator").contains("the constant 64 became 65"));
  CHECK(of_sum("the accumulator").contains("+ became -"));
  CHECK(of_sum("the shuffle").contains("a shuffle's mask lost its upper 16 lanes"));
  CHECK(of_sum("the atomic").contains("an atomic add became a plain load and store"));

  const auto of_relu = listed_changes("relu", "relu/f32/dense/1@shape0=8");
  CHECK(of_relu("the bound") == Changes{">= became >", "the right side of >= became 1 less"});
  CHECK(of_relu("the comparison with zero").contains("a store was dropped"));

  const auto of_rest = listed_changes("assorted", "relu/f32/dense/1@shape0=8");
  CHECK(of_rest("a conversion") == Changes{"a conversion rounds toward zero, and not to nearest"});
  CHECK(of_rest("a fence") == Changes{"a fence was dropped"});
  CHECK(of_rest("a group's barrier") == Changes{"a barrier was dropped"});
  CHECK(of_rest("two additions").contains("+ became - (#2)"));
  CHECK(of_rest("a wait") == Changes{"a wait was dropped"});
  CHECK(of_rest("the floor").contains("floor became truncation"));
}

TEST_CASE("the toolkit's code is left alone, and the user's around it is not") {
  const auto changes = listed_changes("assorted", "relu/f32/dense/1@shape0=8");
  CHECK(changes("a call of logf").empty());
  CHECK(changes("a call of tanhf").empty());
  CHECK(changes("arithmetic around expf") == Changes{"* became +", "- became +",
                                                     "the constant 3 became 4",
                                                     "the constant 2.5 became 3.5"});
  CHECK(listed_changes("library_sum", "sum/f32/dense/1@shape0=2x70")("a call of CUB").empty());
}

TEST_CASE("a default sweep kills every wrong mutant of a sum, and a weak one does not") {
  const Project project;
  const Outcome full = project.opsweep(mutating("row_sum"));
  INFO(full.text);
  REQUIRE(full.code == 0);
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
  const Json& mutation = full.kernel("row_sum")["mutation"];
  CHECK(mutation["killed"] > 25);
  // A butterfly that starts from 17 adds the same terms in another order.
  CHECK(mutation["survivors"].size() == 1);
  CHECK(mutation["survivors"].at(0)["change"] == "the constant 16 became 17");
  CHECK(mutation["mutants"] == mutation["changed"].get<int>() + mutation["unchanged"].size());
  CHECK_FALSE(mutation.contains("unsimulated"));
  CHECK(entry(mutation["unchanged"], "the first barrier", "a barrier was dropped").is_null());
  CHECK_FALSE(has(full.text, "equivalent"));
  CHECK(project.seed_files().empty());

  const Outcome weak = project.opsweep(mutating("row_sum", {"--shape", "4x8", "--cases", "3"}));
  CHECK(weak.kernel("row_sum")["mutation"]["mutants"] == mutation["mutants"]);
  CHECK(score(weak.kernel("row_sum")["mutation"]) < score(mutation) - 0.1);
}

TEST_CASE("a survivor is shown in every report, with the declaration that lets it through") {
  const Project project;
  const Outcome outcome = project.opsweep(mutating("relu", {"--cases", "40"}));
  INFO(outcome.text);
  CHECK(outcome.code == 0);
  const Json survivor = entry(outcome.kernel("relu")["mutation"]["survivors"],
                              "the comparison with zero", "< became <=");
  REQUIRE(survivor.is_object());
  CHECK(survivor["effect"]["got"]["decimal"] == "0");
  CHECK(survivor["effect"]["original"]["decimal"] == "-0");
  CHECK(has(outcome.text,
            "  survived  " + survivor["source"].get<std::string>() + ": < became <=\n"));
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());

  REQUIRE(
      project.opsweep({"report", "opsweep-out", "--html", "r.html", "--sarif", "r.sarif"}).code ==
      0);
  CHECK(has(read_file(project / "r.html"), "&lt; became &lt;="));
  project.opsweep({"report", "opsweep-out", "--junit", "r.xml", "--markdown", "r.md"});
  for (const char* name : {"r.xml", "r.md"})
    CHECK(has(read_file(project / name), " mutants killed "));
  const Json run = Json::parse(read_file(project / "r.sarif"))["runs"][0];
  const Json& alert = run["results"].at(0);
  CHECK(run["tool"]["driver"]["rules"][alert["ruleIndex"].get<int>()]["id"] == "surviving_mutant");
  CHECK(alert["locations"][0]["physicalLocation"]["region"]["startLine"] ==
        outcome.kernel("relu")["mutation"]["survivors"][0]["location"]["line"]);

  const auto allowing = [&](const Words& loosened) {
    const Outcome loose = project.opsweep(mutating(
        "row_sum", with({"--cases", "12", "--shape", "4x70", "--family", "dense"}, loosened)));
    const Json one = entry(loose.kernel("row_sum")["mutation"]["survivors"], "the accumulator",
                           "an f32 accumulator became f16");
    return one.is_null() ? one : one.at("allowed_by");
  };
  CHECK(allowing({}).is_null());
  CHECK(allowing({"--declare", "tolerance(0.01, 0.05)"}) == Json{".tolerance(0.01, 0.05)"});
  CHECK(allowing({"--rtol", "0.01", "--atol", "0.05"}) == Json{".tolerance(0.01, 0.05)"});
}

TEST_CASE(
    "a mutant that changes no bit is listed apart, with the declaration that hides its line") {
  const Project project;
  const Outcome outcome = project.opsweep(mutating("aligned_relu", {"--cases", "30"}));
  INFO(outcome.text);
  const Json& mutation = outcome.kernel("aligned_relu")["mutation"];
  const Json hidden = entry(mutation["unchanged"], "only for odd sizes", "a store was dropped");
  REQUIRE(hidden.is_object());
  CHECK(hidden["never_ran"] == true);
  CHECK(hidden["allowed_by"] == Json{".multiple_of(0, -1, 4)"});
  CHECK(mutation["changed"] < mutation["mutants"]);
  CHECK(has(outcome.text, "that change any bit"));
}

TEST_CASE(
    "a kernel that sets up for the rest has its mutants run, and one that never runs counts") {
  const Project project;
  project.write("two.cu", R"(#include <opsweep/kernel.hpp>
__device__ float factor;
__global__ void set_up() { factor = 1; }
__global__ void scale(const float* x, float* y) { y[blockIdx.x] = factor * fmaxf(x[blockIdx.x], 0); }
__global__ void elsewhere(float* y) { y[blockIdx.x] = 0; }
void launch(opsweep::Call& call) {
  static bool is_set_up = false;
  if (!is_set_up) set_up<<<1, 1, 0, call.stream()>>>();
  is_set_up = true;
  const auto n = call.input(0).size();
  if (n > 100) return elsewhere<<<n, 1, 0, call.stream()>>>(call.output(0).data<float>());
  scale<<<n, 1, 0, call.stream()>>>(call.input(0).data<float>(), call.output(0).data<float>());
}
OPSWEEP_KERNEL("two", "relu", "f32", launch).finite_inputs();
)");
  const Outcome outcome = project.opsweep(
      {"mutate", "--impl", "two.cu", "--seed", "1", "--shape", "4x8", "--cases", "12"});
  INFO(outcome.text);
  std::set<std::string> unchanged;
  for (const Json& one : outcome.kernel("two")["mutation"]["unchanged"])
    unchanged.insert(one["source"]);
  CHECK(unchanged == std::set<std::string>{"two.cu:5"});
  CHECK(has(outcome.text, " in code that no case ran"));
}

TEST_CASE("a mutant in a copy that never runs is told from one in a copy that does") {
  const Project project;
  project.write("copies.cu", R"(#include <opsweep/kernel.hpp>
__device__ void put(const float* x, volatile float* y, int i) { y[i] = fmaxf(x[i], 0); }
__global__ void relu(const float* x, float* y) {
  put(x, y, blockIdx.x);
  if (blockDim.x > 1) put(x, y, threadIdx.x);
}
void launch(opsweep::Call& call) {
  relu<<<call.input(0).size(), 1, 0, call.stream()>>>(call.input(0).data<float>(), call.output(0).data<float>());
}
OPSWEEP_KERNEL("copies", "relu", "f32", launch).finite_inputs();
)");
  const Outcome outcome = project.opsweep(
      {"mutate", "--impl", "copies.cu", "--seed", "1", "--shape", "4x8", "--cases", "12"});
  INFO(outcome.text);
  Changes never_ran;
  for (const Json& one : outcome.kernel("copies")["mutation"]["unchanged"]) {
    if (one.value("never_ran", false)) never_ran.insert(one["change"]);
  }
  CHECK(never_ran.contains("a store was dropped (#2)"));
  CHECK_FALSE(never_ran.contains("a store was dropped"));
  CHECK_FALSE(has(outcome.text, "a store was dropped"));
}

TEST_CASE("jobs and shards give the same mutants, and a budget says what it left") {
  const Project project;
  const Words few = mutating("row_sum", {"--cases", "12"});
  const Json whole = project.opsweep(with(few, {"--jobs", "1"})).kernel("row_sum");
  for (const std::string shard : {"1", "2", "3"})
    CHECK(project.opsweep(with(few, {"--shard", shard + "/3", "--out", "s" + shard, "--jobs", "3"}))
              .code == 0);
  const Outcome merged = project.opsweep({"merge", "s2", "s3", "s1"});
  CHECK(merged.kernel("row_sum")["mutation"] == whole["mutation"]);
  CHECK(merged.kernel("row_sum")["cases"] == 12);
  CHECK(has(merged.text, "score of row_sum"));
  CHECK(project.opsweep({"merge", "s2", "s3"}).code == 3);

  // One shard may meet a fault that the others do not.
  Json failed = Json::parse(read_file(project / "s3/results.json"));
  failed["kernels"][0].erase("mutation");
  failed["kernels"][0]["status"] = "fail";
  failed["kernels"][0]["findings"] =
      project.opsweep(mutating("wrong_relu", {"--cases", "3"})).kernel("wrong_relu")["findings"];
  project.write("s3/results.json", failed.dump());
  CHECK(project.opsweep({"merge", "s1", "s2", "s3"}).code == 1);

  const Json hurried =
      project.opsweep(with(few, {"--budget", "1ms"})).kernel("row_sum")["mutation"];
  CHECK(hurried["mutants"] == 1);
  CHECK(has(read_file(project / "opsweep-out/results.json"), "--budget"));
  CHECK(hurried["untried"] == whole["mutation"]["mutants"].get<int>() - 1);
}

TEST_CASE("a policy can demand a score") {
  const Project project;
  const auto gate = [&](const std::string& results, const std::string& key, double least) {
    project.write("policy.json",
                  Json{{"devices", {"sim"}}, {"min_cases", 12}, {key, least}}.dump());
    CHECK(schema_errors("policy.schema.json", project / "policy.json").empty());
    return project.opsweep({"gate", results, "--policy", "policy.json"});
  };
  const Words few = mutating("aligned_relu", {"--cases", "12"});
  const double own = score(project.opsweep(few).kernel("aligned_relu")["mutation"]);
  CHECK(gate("opsweep-out", "min_mutation_score", own).code == 0);
  CHECK(gate("opsweep-out", "min_mutation_score_of_changed", own + 0.01).code == 0);
  const Outcome short_of = gate("opsweep-out", "min_mutation_score", own + 0.01);
  CHECK(short_of.code == 1);
  CHECK(has(short_of.text, "the policy's min_mutation_score is"));

  project.opsweep(with(few, {"--out", "sample", "--budget", "1ms"}));
  CHECK(
      has(gate("sample", "min_mutation_score", 0.1).text, "in a sample that proves no more than"));
  Words swept = with(few, {"--out", "swept"});
  swept[0] = "run";
  project.opsweep(swept);
  CHECK(has(gate("swept", "min_mutation_score", 0.1).text, "has no score from opsweep mutate"));
}

TEST_CASE("of two scores the gate takes the stronger sweep's, in whichever order they come") {
  const Project project;
  const auto counts = [&](const std::string& cases, const std::string& out) {
    project.opsweep(mutating("relu", {"--cases", cases, "--out", out}));
    const Json results = Json::parse(read_file(project / (out + "/results.json")));
    const Json& mutation = results["kernels"][0]["mutation"];
    return std::pair(score(mutation), mutation["killed"] == mutation["changed"]);
  };
  const auto [strong, strong_kills_all] = counts("40", "strong");
  const auto [weak, weak_kills_all] = counts("1", "weak");
  REQUIRE((weak < strong && weak_kills_all && !strong_kills_all));
  for (const auto& [first, second] : {std::pair("strong", "weak"), {"weak", "strong"}}) {
    const auto gate = [&](const char* key, double least) {
      project.write("policy.json",
                    Json{{"devices", {"sim"}}, {"min_cases", 1}, {key, least}}.dump());
      return project.opsweep({"gate", first, second, "--policy", "policy.json"}).code;
    };
    CHECK(gate("min_mutation_score", strong) == 0);
    CHECK(gate("min_mutation_score_of_changed", 1) == 1);
  }

  project.opsweep({"run", "--impl", OPSWEEP_MUTANTS, "--kernel", "relu", "--out", "full"});
  const Outcome beside_full = project.opsweep({"gate", "full", "weak", "--policy", "policy.json"});
  CHECK(beside_full.code == 1);
  CHECK(has(beside_full.text, "has a score only from a weaker sweep"));
}

TEST_CASE("a score does not count for other code, or under other declarations") {
  const Project project;
  project.write("policy.json",
                R"({"devices": ["sim"], "min_cases": 6, "min_mutation_score": 0.1})");
  const auto gate_beside = [&](const Words& more) {
    project.opsweep(with({"run", "--impl", "k.cu", "--cases", "7", "-DFIXED"}, more));
    return project.opsweep({"gate", "scored", "opsweep-out", "--policy", "policy.json"});
  };
  project.write("k.cu", read_file(example));
  project.opsweep({"mutate", "--impl", "k.cu", "--cases", "6", "-DFIXED", "--declare",
                   "either_step", "--out", "scored"});
  CHECK(gate_beside({"--declare", "either_step"}).code == 0);
  CHECK(has(gate_beside({}).text, "has a score only under other declarations"));
  project.write("k.cu", read_file(example) + "// edited\n");
  CHECK(has(gate_beside({"--declare", "either_step"}).text, "has a score only of other code"));
}

TEST_CASE("a mutant is run in a kept graph, in set-up code, and in another batch") {
  const auto fates_in = [](const std::string& kernel, const Words& more) {
    const Outcome outcome = Project().opsweep(
        mutating(kernel, with({"--cases", "12", "--family", "dense", "--jobs", "1"}, more)));
    INFO(outcome.text);
    const Json& mutation = outcome.kernel(kernel).at("mutation");
    Json left = mutation["survivors"];
    left.insert(left.end(), mutation["unchanged"].begin(), mutation["unchanged"].end());
    return left;
  };
  CHECK(entry(fates_in("kept_graph", {"--shape", "100"}), "the comparison with zero",
              "a store was dropped")
            .is_null());
  CHECK(entry(fates_in("lazy_relu", {"--shape", "7"}), "the first launch", "a store was dropped")
            .is_null());
  CHECK(entry(fates_in("lone_row", {"--shape", "4x8"}), "a batch of one", "a store was dropped")
            .is_null());
}

TEST_CASE("a kernel that fails or cannot run gets no score, and the message says why") {
  const Project project;
  const Outcome failing = project.opsweep(mutating("wrong_relu", {"--cases", "12"}));
  CHECK(failing.code == 1);
  CHECK(has(failing.text, "no mutation score, since it fails with no fault planted"));
  CHECK_FALSE(failing.kernel("wrong_relu").contains("mutation"));

  const Outcome unsimulated = project.opsweep(mutating("unsimulated_relu"));
  CHECK(unsimulated.code == 3);
  CHECK(has(unsimulated.text, "no mutation score: the simulator cannot run the instruction"));

  CHECK(project.opsweep(mutating("relu", {"--device", "cuda"})).code == 2);
  CHECK(project.opsweep(mutating("relu", {"--shard", "4/3"})).code == 2);
  CHECK(project.opsweep(mutating("relu", {"--seeds", "nowhere"})).code == 2);
}

}  // namespace
}  // namespace opsweep::test::mutate_test
