#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::gate_test {
namespace {

const std::string sample_results = data / "formats/results-1.json";
const std::string sample_policy = data / "formats/policy-1.json";

TEST_CASE("the gate judges a real sweep, under a policy and against a baseline") {
  const Project project;
  project.write("sim.json", R"({"devices": ["sim"], "min_cases": 40})");
  REQUIRE(project.sweep("jax_40028*", {"--cases", "40", "--out", "both"}).code == 1);
  REQUIRE(project.sweep("jax_40028_ok", {"--cases", "40", "--out", "good"}).code == 0);
  const auto gate = [&](Words words) {
    words.insert(words.begin(), {"gate", "--policy", "sim.json"});
    return project.opsweep(words);
  };

  const Outcome bare = project.opsweep({"gate", "good"});
  CHECK(bare.code == 1);
  CHECK(has(bare.text, "from the simulator"));
  const Outcome open = gate({"good"});
  CHECK(open.code == 0);
  CHECK(open.text.starts_with("gate open\n"));
  const Outcome shut = gate({"both", "good"});
  CHECK(shut.code == 1);
  CHECK(has(shut.text, "jax_40028 (mod, f32) on sim failed with special_value"));

  const Outcome dropped = gate({"good", "--baseline", "both", "--json"});
  CHECK(dropped.code == 1);
  const Json json = Json::parse(dropped.text);
  CHECK(json.at("open") == false);
  CHECK(json.at("reasons").at(0).at("code") == "missing");
  CHECK(json.at("reasons").at(0).at("kernel") == "jax_40028 (mod, f32)");
  CHECK(json.at("fixed").empty());

  REQUIRE(project.sweep("jax_40028_ok", {"--cases", "40", "--shard", "1/2"}).code == 0);
  CHECK(has(gate({"opsweep-out"}).text, "merge the shards first"));
}

TEST_CASE("the gate reads a policy as people save it") {
  const Project project;
  CHECK(schema_errors("policy.schema.json", sample_policy).empty());
  CHECK_FALSE(schema_errors("policy.schema.json", sample_results).empty());
  const Outcome clean = project.opsweep({"gate", sample_results, "--policy", sample_policy});
  CHECK(clean.code == 0);
  CHECK(has(clean.text, "wrong_step is waived until 2999-12-31: Matches the framework"));

  std::string saved = "\xef\xbb\xbf// for the release\r\n";
  for (const char c : read_file(sample_policy))
    saved += c == '\n' ? " /* note */\r\n" : std::string(1, c);
  for (const auto& [from, to] : {std::pair("f32", "F32"), {"sim", "Sim"}, {"wrong_", "WRONG_"}}) {
    for (std::size_t at = saved.find(from); at != std::string::npos; at = saved.find(from))
      saved.replace(at, std::string_view(from).size(), to);
  }
  project.write("saved.json", saved);
  CHECK(project.opsweep({"gate", sample_results, "--policy", "saved.json"}).text == clean.text);
}

TEST_CASE("the gate never opens on input that it could not read") {
  const Project project;
  project.write("cut/results.json", read_file(sample_results).substr(0, 500));
  project.write("typo.json", R"({"device": ["sim"]})");
  const std::pair<Words, std::string> calls[] = {
      {{"gate"}, "name the results"},
      {{"gate", "nowhere"}, "nowhere"},
      {{"gate", sample_results, "cut", "--policy", sample_policy}, "cut/results.json"},
      {{"gate", sample_results, "--policy", sample_policy, "--baseline", "cut"}, "cut short"},
      {{"gate", sample_results, "--policy", sample_policy, "--baseline", "nowhere"}, "nowhere"},
      {{"gate", sample_results, "--policy", "nowhere.json"}, "nowhere.json"},
      {{"gate", sample_results, "--policy", "typo.json"},
       "policy 'typo.json': unknown key 'device'; did you mean 'devices'?"}};
  for (const auto& [words, part] : calls) {
    const Outcome outcome = project.opsweep(words);
    INFO(outcome.text);
    CHECK(outcome.code == 2);
    CHECK(has(outcome.text, part));
    CHECK_FALSE(has(outcome.text, "gate open"));
  }
}

TEST_CASE("the gate sees a kernel that still passes and has lost accuracy") {
  const Project project;
  project.write("sim.json", R"({"devices": ["sim"]})");
  project.write("exp.cu", R"(#include <opsweep/kernel.hpp>
    __global__ void each(const float* x, float* y, long n, bool cheap) {
      const long i = blockIdx.x * 256L + threadIdx.x;
      if (i < n) y[i] = cheap ? expf(x[i]) : float(exp(double(x[i])));
    }
    void launch(opsweep::Call& call) {
      const auto y = call.output(0);
      if (y.size() == 0) return;
      each<<<(y.size() + 255) / 256, 256, 0, call.stream()>>>(
          call.input(0).data<float>(), y.data<float>(), y.size(), CHEAP);
    }
    OPSWEEP_KERNEL("my_exp", "exp", "f32", launch);)");
  for (const auto& [seed, macro] :
       {std::pair("1", "CHEAP=0"), {"2", "CHEAP=1"}, {"3", "CHEAP=1"}}) {
    const Outcome sweep =
        project.opsweep({"run", "--impl", "exp.cu", "-D", macro, "--seed", seed, "--out", seed});
    REQUIRE(sweep.code == 0);
  }
  const Outcome worse = project.opsweep({"gate", "2", "--baseline", "1", "--policy", "sim.json"});
  CHECK(worse.code == 0);
  CHECK(has(worse.text, "crept toward its bound (1):\n  my_exp (exp, f32) on sim uses up to"));
  CHECK(has(project.opsweep({"gate", "3", "--baseline", "2"}).text, "no change from the baseline"));
}

}  // namespace
}  // namespace opsweep::test::gate_test
