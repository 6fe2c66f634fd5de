// Lines that never ran, sizes that were tested, and the search for special sizes.
#include "tests/support/catch.hpp"
#include "tests/support/nightly.hpp"

namespace opsweep::test::coverage_test {
namespace {

Words special(const std::string& kernels, const Words& more = {}, const std::string& seed = "1") {
  return with({"run", "--impl", OPSWEEP_SPECIAL_SIZES, "--kernel", kernels, "--seed", seed}, more);
}

bool lists(const Json& coverage, const std::string& comment) {
  const std::string place = line_of("special_sizes.cu", comment, "product");
  return std::ranges::any_of(coverage.at("unreached"), [&](const Json& unreached) {
    return unreached.get<std::string>().ends_with(place);
  });
}

bool has_item(const Json& list, const std::string& item) {
  return std::ranges::find(list, Json(item)) != list.end();
}

// Its host code is not optimised, unlike that of the plugin that CMake builds.
const std::string one_launcher = R"(#include <opsweep/kernel.hpp>
__global__ void plain(const float* a, const float* b, float* y, long n) {
  const long i = blockIdx.x * 64L + threadIdx.x;
  if (i < n) y[i] = a[i] + b[i];
}
__global__ void tuned(float* y) {
  y[threadIdx.x] = 0;  // </td><script>alert("source")</script>
}
void launch(opsweep::Call& call) {
  const long n = call.output(0).size();
  float* y = call.output(0).data<float>();
  if (n == 0) return;
  plain<<<(n + 63) / 64, 64, 0, call.stream()>>>(call.input(0).data<float>(),
                                                 call.input(1).data<float>(), y, n);
  if (n % 8 == 0 && n / 8 == 1543) tuned<<<1, 1, 0, call.stream()>>>(y);
}
OPSWEEP_KERNEL("mine", "add", "f32", launch);
)";

TEST_CASE("a fault at one special size or attribute is found, and its control passes") {
  const std::string seed = GENERATE("1", "2");
  const Outcome outcome = Project().opsweep(special("bad_*", {"--kernel", "good_*"}, seed));
  REQUIRE(outcome.results["kernels"].size() == 51);
  for (const Json& kernel : outcome.results["kernels"]) {
    const std::string name = kernel["name"];
    INFO(name << " under seed " << seed);
    CHECK(kernel["status"] == (name.starts_with("bad_") ? "fail" : "pass"));
    CHECK(kernel["cases"] == 200);
    CHECK(kernel["guided_cases"] <= 400);
    // So the control ran its special path too.
    if (name.ends_with("_in_kernel")) CHECK(kernel["coverage"]["unreached"] == Json::array());
  }
}

TEST_CASE("a special path meets other values, layouts and attributes") {
  const Outcome outcome = Project().opsweep(special("path_*"));
  REQUIRE(outcome.results["kernels"].size() == 8);
  for (const Json& kernel : outcome.results["kernels"]) {
    const std::string name = kernel["name"];
    INFO(name);
    CHECK(kernel["status"] == (name.ends_with("_bad") ? "fail" : "pass"));
  }
}

TEST_CASE("a threshold past the model sizes is crossed, or else named in a note") {
  const Outcome outcome =
      Project().opsweep(special("capped_grid", {"--kernel", "past_any_budget"}));
  INFO(outcome.text);
  CHECK(outcome.code == 0);
  CHECK(outcome.kernel("capped_grid")["sizes"]["largest"]["elements"] > 10'000 * 256);
  CHECK_FALSE(outcome.kernel("capped_grid").contains("notes"));
  CHECK(has(outcome.kernel("past_any_budget")["notes"].dump(), "--shape 1x40000001"));
}

TEST_CASE("a guided case has a name that replays it") {
  const Project project;
  const Outcome outcome = project.opsweep(special("bad_pair_in_kernel"));
  const std::string name = outcome.kernel("bad_pair_in_kernel")["findings"].at(0)["case"];
  CHECK(has(name, "@shape0=7x642"));
  for (const auto& [kernel, code] :
       {std::pair("bad_pair_in_kernel", 1), {"good_pair_in_kernel", 0}}) {
    CHECK(project.opsweep({"replay", name, "--impl", OPSWEEP_SPECIAL_SIZES, "--kernel", kernel})
              .code == code);
  }
}

TEST_CASE("guided cases keep to declarations, predicates and options") {
  const auto passes = [](const std::string& kernel, const Words& more) {
    const Outcome outcome = Project().opsweep(special(kernel, more));
    INFO(outcome.text);
    CHECK(outcome.code == 0);
    return outcome.kernel(kernel);
  };
  CHECK(passes("refuses_its_fault", {})["guided_cases"] > 0);
  const Json narrow = passes("bad_range_in_kernel", {"--declare", "max_dim(0, -1, 5000)"});
  CHECK(narrow["sizes"]["inputs"][0]["most"].back() <= 5000);
  passes("bad_width_in_launcher", {"--declare", "multiple_of(0, -1, 4)"});
  passes("bad_zero_point_in_launcher", {"--attr", "zero_point=3"});
  CHECK_FALSE(passes("bad_pair_in_kernel", {"--cases", "20"}).contains("guided_cases"));

  const Json pinned = passes("bad_pair_in_launcher", {"--shape", "7x641"});
  CHECK(pinned["sizes"]["inputs"][0] ==
        Json({{"name", "x"}, {"least", {7, 641}}, {"most", {7, 641}}}));

  // What is not pinned is still searched.
  const Outcome found = Project().opsweep(
      special("bad_zero_point_in_launcher", {"--shape", "5", "--family", "special"}));
  const std::string name = found.kernel("bad_zero_point_in_launcher")["findings"].at(0)["case"];
  CHECK(name.starts_with("dequantize/f32/special/"));
  CHECK(has(name, "@shape0=5"));
  CHECK(has(name, "@zero_point=-101"));
}

TEST_CASE("results name the lines and kernels that never ran") {
  const Project project;
  const Outcome outcome = project.opsweep(special("with_gaps"));
  INFO(outcome.text);
  CHECK(outcome.code == 0);
  const Json& own = outcome.kernel("with_gaps")["coverage"];
  const Json& all = outcome.results["coverage"];
  for (const Json& coverage : {own, all}) {
    CHECK(lists(coverage, "behind a branch"));
    CHECK(lists(coverage, "computed, and never chosen"));
    CHECK_FALSE(lists(coverage, "always run"));
    CHECK(coverage["lines"] ==
          coverage["reached"].get<std::size_t>() + coverage["unreached"].size());
    CHECK(coverage["launched"] == Json::array({"sum_with_gaps"}));
    CHECK(coverage["files"].size() == 1);  // and none of the toolkit's
  }
  CHECK(lists(all, "in a kernel that is never launched"));
  CHECK_FALSE(lists(own, "in a kernel that is never launched"));
  CHECK(has_item(all["never_launched"], "sum_huge_rows"));
  CHECK(has(outcome.text, "coverage: " + all["reached"].dump() + " of " + all["lines"].dump()));
  CHECK(has(outcome.text, "never launched: "));
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
}

TEST_CASE("coverage, sizes and guided cases are the same for any jobs and shards") {
  const Words words = special("*_switch_in_kernel", {"--kernel", "with_gaps"});
  const Project one;
  const Json wanted = substance(one, one.opsweep(with(words, {"--jobs", "1"})));
  REQUIRE(wanted["kernels"][0]["guided_cases"] > 0);
  const Project threaded;
  CHECK(Json::diff(wanted, substance(threaded, threaded.opsweep(with(words, {"--jobs", "3"})))) ==
        Json::array());

  const Project sharded;
  for (const std::string shard : {"1", "2", "3"})
    sharded.opsweep(with(words, {"--shard", shard + "/3", "--out", "shard" + shard}));
  const Json second = Json::parse(read_file(sharded / "shard2/results.json"));
  const Outcome merged = sharded.opsweep({"merge", "shard3", "shard2", "shard1"});
  CHECK(second["coverage"]["reached"] < merged.results["coverage"]["reached"]);
  CHECK(Json::diff(wanted, substance(sharded, merged)) == Json::array());
}

TEST_CASE("a file's launcher is traced, and its report needs only the results") {
  const Project project;
  project.write("mine.cu", one_launcher);
  const Words run{"run", "--impl", "mine.cu", "--seed", "1"};
  const Outcome pinned = project.opsweep(with(run, {"--shape", "3x50"}));
  INFO(pinned.text);
  CHECK(has(pinned.text, "  sizes     a/b[3, 50]\n"));
  CHECK(has(pinned.text, "  not run   mine.cu:7-8\n  kernels   never launched: tuned\n"));
  CHECK(pinned.results["coverage"]["unreached"] == Json::array({"mine.cu:7", "mine.cu:8"}));
  CHECK(pinned.kernel("mine")["coverage"] == pinned.results["coverage"]);

  const Project elsewhere;
  std::filesystem::copy(project / "opsweep-out", elsewhere / "results");
  const std::string markdown = elsewhere.opsweep({"report", "results"}).text;
  CHECK(has(markdown, "Not run: mine.cu:7-8"));
  CHECK(has(markdown, "Never launched: tuned"));
  CHECK(has(markdown, "### Sizes tested"));
  CHECK_FALSE(has(markdown, ",` "));
  REQUIRE(elsewhere.opsweep({"report", "results", "--html", "report.html"}).code == 0);
  const std::string page = read_file(elsewhere / "report.html");
  CHECK(has(page, "<th>7<td>not run<td>  y[threadIdx.x] = 0;  // &lt;/td&gt;&lt;script&gt;"));
  CHECK(has(page, "<th>4<td>✓<td>  if (i &lt; n)"));
  CHECK(has(page, "sizes a/b[3, 50]"));
  CHECK_FALSE(has(page, "<script>alert"));
  CHECK_FALSE(has(page, "OPSWEEP_KERNEL"));

  const Outcome free = project.opsweep(run);
  CHECK(free.causes("mine").contains("wrong_value"));
  CHECK(free.results["coverage"]["never_launched"] == Json::array());
  CHECK(free.results["coverage"]["unreached"] == Json::array());
}

}  // namespace
}  // namespace opsweep::test::coverage_test
