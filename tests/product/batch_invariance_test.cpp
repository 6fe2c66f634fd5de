// .batch_invariant() in the real program. Other tests give its faults and controls a full sweep.
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::batch_invariance_test {
namespace {

using Causes = std::set<std::string>;

TEST_CASE("bits that depend on the batch are caught, and the seed file replays") {
  for (const auto& [kernel, shapes] :
       {std::pair<std::string, Words>("batch_variant_bf16", {"--shape", "6x300"}),
        {"split_k_by_m", {"--shape", "130x256", "--shape", "256x1"}},
        {"tile_position", {"--shape", "9x256"}},
        {"split_keys_by_batch", {"--shape", "40x1x1x1", "--shape", "40x1x1000x1"}}}) {
    const Project project;
    Words arguments = shapes;
    arguments.insert(arguments.end(), {"--cases", "4", "--family", "dense"});
    const Outcome outcome = project.sweep(kernel, arguments);
    INFO(outcome.text);
    REQUIRE(outcome.causes(kernel) == Causes{"batch_variant"});
    const Json& finding = outcome.kernel(kernel)["findings"].at(0);
    CHECK(finding["shrunk_elements"] < finding["case_elements"]);
    CHECK(project.shell(finding["replay"]).causes(kernel) == Causes{"batch_variant"});
  }
}

TEST_CASE("a finding has both batches and both results, in every report") {
  const Project project;
  const Outcome outcome = project.sweep("batch_variant", {"--shape", "9x300", "--cases", "4"});
  INFO(outcome.text);
  const Json& finding = outcome.kernel("batch_variant")["findings"].at(0);
  const Json& batches = finding.at("batches");
  REQUIRE(batches.size() == 2);
  CHECK(batches[0]["batch_size"] < 4);
  CHECK(batches[0]["result"]["hex"] != batches[1]["result"]["hex"]);
  CHECK(batches[1]["batch_size"] == 4);
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
  CHECK(schema_errors("seed.schema.json", project / finding["seed_file"]).empty());

  project.opsweep({"report", "opsweep-out", "--junit", "r.xml", "--markdown", "r.md", "--html",
                   "r.html", "--sarif", "r.sarif"});
  Words reports{outcome.text};
  for (const char* file : {"r.xml", "r.md", "r.html", "r.sarif"})
    reports.push_back(read_file(project / file));
  for (const std::string& report : reports) {
    for (const Json& row : batches) {
      CHECK(has(report, row["result"]["decimal"].get<std::string>() + " at position " +
                            row["position"].dump() + " in a batch of " + row["batch_size"].dump()));
    }
  }
  const Words fixed{"replay", "seeds", "--impl", faults_plugin, "--kernel", "batch_variant_ok"};
  CHECK(project.opsweep(fixed).code == 0);
}

TEST_CASE("a kernel that varies from run to run, or races, gets that finding alone") {
  CHECK(Project()
            .sweep("atomic_when_alone", {"--shape", "4x500", "--cases", "10"})
            .causes("atomic_when_alone") == Causes{"nondeterministic"});
  CHECK(Project()
            .sweep("loses_updates", {"--declare", "batch_invariant", "--cases", "20"})
            .causes("loses_updates") == Causes{"race"});
}

TEST_CASE("a pass says how much was compared, and there is none where nothing was") {
  const Project project;
  const Outcome passed = project.sweep("batch_variant_ok", {"--shape", "5x70", "--cases", "10"});
  INFO(passed.text);
  CHECK(passed.code == 0);
  CHECK(has(passed.text, "elements of y from"));
  CHECK(has(passed.text, "batches of 1 to 5 rows"));

  const Outcome lone = project.sweep("batch_variant", {"--shape", "1x70", "--cases", "10"});
  CHECK(lone.code == 3);
  CHECK(has(lone.text, ".batch_invariant() was not checked"));
}

TEST_CASE("a user's operator is compared where its rows are independent, and nowhere else") {
  const Project project;
  const std::string file = source_root / "tests/own/batches.cu";
  const Outcome outcome = project.opsweep(
      {"run", "segment_sum", "center_and_negate", "--impl", file, "--seed", "1", "--cases", "32"});
  INFO(outcome.text);
  CHECK(outcome.causes("segment_aligned") == Causes{"batch_variant"});
  CHECK(has(outcome.text, "the same segment gives"));
  CHECK(outcome.kernel("segment_ok")["status"] == "pass");
  CHECK(outcome.kernel("center_and_negate")["status"] == "pass");
  CHECK(outcome.kernel("center_and_negate")["batches"]["outputs"] == Json{"negated"});

  const Outcome refused = project.opsweep({"run", "center", "--impl", file});
  CHECK(refused.code == 2);
  CHECK(has(refused.text, "depends on the other rows"));
}

}  // namespace
}  // namespace opsweep::test::batch_invariance_test
