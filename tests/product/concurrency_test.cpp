// Races, barriers, stale memory and streams: faults that a GPU shows seldom, or never.
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::concurrency_test {
namespace {

struct Row {
  std::string kernel;
  std::string cause;
  Words parts;  // each is somewhere in its findings
};

std::vector<Row> rows() {
  const auto races = [](const char* comment) { return line_of("races.cu", comment); };
  const auto barriers = [](const char* comment) { return line_of("barriers.cu", comment); };
  const auto stale = [](const char* comment) { return line_of("uninitialised.cu", comment); };
  return {{"ik_llama_2502",
           "race",
           {races("the lane's store"), races("the first lane's load"), "parts"}},
          {"reuses_buffer",
           "race",
           {races("the buffer's store"), races("the buffer's load"), "buffer"}},
          {"plain_add", "race", {races("the plain add"), "of output d"}},
          {"unfenced", "race", {races("the half's store"), races("the half's load"), "scratch"}},
          {"unfenced_volatile", "race", {races("the half's store"), races("the half's load")}},
          {"lockstep_volatile", "race", {races("the step"), "volatile"}},
          {"lockstep", "race", {"passes under schedule 0"}},
          {"divergent_barrier", "bad_sync", {barriers("the barrier in the branch")}},
          {"full_mask", "bad_sync", {barriers("the shuffle")}},
          {"deadlock", "bad_sync", {"barriers.cu:"}},
          {"stale_shared", "uninitialized_read", {stale("the shared load")}},
          {"stale_scratch", "uninitialized_read", {stale("the scratch load")}},
          {"stale_local", "uninitialized_read", {stale("the local load")}},
          {"flash_attention_414", "nondeterministic", {}},
          {"cudnn_frontend_483", "wrong_stream", {"on the default stream"}},
          {"unjoined_stream", "wrong_stream", {"the caller's later work"}},
          {"stray_fill", "wrong_stream", {"byte 0 of scratch"}}};
}

TEST_CASE("each fault gets its cause and its lines, and replays 100 times out of 100") {
  for (const Row& row : rows()) {
    const Project project;
    const Outcome outcome = project.sweep(row.kernel);
    INFO(outcome.text);
    REQUIRE(outcome.causes(row.kernel) == std::set{row.cause});
    const Json& findings = outcome.kernel(row.kernel)["findings"];
    for (const std::string& part : row.parts) CHECK(has(findings.dump(), part));
    CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
    CHECK(project.shell(findings.at(0)["replay"]).causes(row.kernel) == std::set{row.cause});

    const std::filesystem::path seed = project / findings.at(0)["seed_file"];
    CHECK(schema_errors("seed.schema.json", seed).empty());
    std::filesystem::copy(seed.parent_path(), project / "copies");
    for (const auto& entry : std::filesystem::directory_iterator(project / "copies")) {
      if (entry.path().extension() == ".json") std::filesystem::remove(entry);
    }
    for (int i = 0; i < 100; ++i) {
      project.write("copies/" + std::to_string(i) + ".json", read_file(seed));
    }
    const Outcome replayed =
        project.opsweep({"replay", "copies", "--impl", faults_plugin, "--kernel", row.kernel});
    CHECK(replayed.kernel(row.kernel)["findings"].at(0)["count"] == 100);
  }
}

TEST_CASE("each fault is caught under 20 sweep seeds") {
  const std::vector<Row> all = rows();
  Words kernels;
  for (const Row& row : all) kernels.insert(kernels.end(), {"--kernel", row.kernel});
  for (int seed = 1; seed <= 20; ++seed) {
    Words more = kernels;
    more.insert(more.end(), {"--seed", std::to_string(seed)});
    const Outcome outcome = Project().sweep(all[0].kernel, more);
    for (const Row& row : all) {
      CAPTURE(seed, row.kernel);
      CHECK(outcome.causes(row.kernel) == std::set{row.cause});
    }
  }
}

TEST_CASE("a stored schedule still gives the wrong sum that it recorded") {
  const std::string file = data / "formats/seed-1-schedule.json";
  const Outcome outcome =
      Project().opsweep({"replay", file, "--impl", faults_plugin, "--kernel", "lockstep"});
  INFO(outcome.text);
  CHECK(outcome.kernel("lockstep")["findings"].at(0)["got"] == Json::parse(read_file(file))["got"]);
}

TEST_CASE("atomic sums that vary within their bound pass with a note") {
  const Outcome outcome =
      Project().sweep("flash_attention_414_ok", {"--kernel", "reuses_buffer_ok"});
  INFO(outcome.text);
  CHECK(outcome.code == 0);
  CHECK(outcome.kernel("flash_attention_414_ok")["varied_cases"] > 0);
  CHECK(has(outcome.text, "varied between runs"));
  const Json& deterministic = outcome.kernel("reuses_buffer_ok");
  CHECK(deterministic["rerun_cases"] == 200 + deterministic["guided_cases"].get<int>());
  CHECK(deterministic["varied_cases"] == 0);
}

}  // namespace
}  // namespace opsweep::test::concurrency_test
