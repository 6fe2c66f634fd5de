#include "tests/support/bench.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::faults_test {
namespace {

using Causes = std::set<std::string>;

struct Row {
  std::string kernel;
  Causes causes;
  std::string accepted_by = {};  // in its first finding
  int shrunk_elements = 1;       // likewise
};

const std::vector<Row> rows{// From public reports.
                            {"mxnet_9844", {"wrong_step"}, ".either_step()"},
                            {"jax_40028", {"special_value"}, ".any_zero_sign()"},
                            {"tinygrad_10321", {"wrong_value"}},
                            {"cupy_7737", {"wrong_step"}, ".either_step()"},
                            {"mxnet_21096", {"wrong_step"}, ".either_step()"},
                            {"mlx_4108", {"wrong_value"}},
                            {"tinygrad_11655", {"wrong_value", "special_value"}},
                            {"oneflow_8769", {"wrong_value"}, "", 2},
                            {"paddle_47111", {"launch_error"}, ".not_empty()", 0},
                            {"vllm_45466", {"misaligned"}, "", 4},
                            {"fbgemm_5754", {"unwritten_output"}, ".multiple_of(0, -1, 4)"},
                            {"pytorch_124644", {"crash"}},
                            {"mxnet_17635", {"crash"}},
                            {"tensorrt_sample", {"crash"}},
                            // Others.
                            {"summed_steps", {"wrong_step"}, ".either_step()"},
                            {"stale_output", {"uninitialized_read"}, ".zeroed_outputs()"},
                            {"store_past_end", {"out_of_bounds"}, ".multiple_of(0, -1, 128)"},
                            {"load_past_end", {"out_of_bounds"}, ".multiple_of(0, -1, 128)"},
                            {"capped_grid", {"unwritten_output"}, "", 262'145},
                            {"changes_input", {"input_modified"}},
                            {"ignores_aliasing", {"wrong_value"}},
                            {"drops_nan", {"special_value"}, ".finite_inputs()"},
                            {"rounds_halves_away", {"wrong_value"}},
                            {"truncates", {"wrong_value"}},
                            {"spoils_subnormals", {"special_value"}},
                            {"unmasked", {"special_value"}},
                            {"three_ulps", {"wrong_value"}, ".ulps(3)"},
                            {"flushes", {"wrong_value"}, ".flushes_subnormals()"},
                            {"overruns_heap", {"crash"}},
                            {"reads_device_memory", {"crash"}},
                            {"exits", {"crash"}},
                            {"throws", {"launch_error"}},
                            {"traps", {"crash"}, ".finite_inputs()"},
                            {"varies", {"nondeterministic"}}};

TEST_CASE("the default sweep catches each fault with its cause, and its seed file replays") {
  for (const Row& row : rows) {
    const Project project;
    const Outcome outcome = project.sweep(row.kernel);
    INFO(outcome.text);
    CHECK(outcome.code == 1);
    REQUIRE(outcome.causes(row.kernel) == row.causes);
    const Json& finding = outcome.kernel(row.kernel)["findings"].at(0);
    CHECK(outcome.kernel(row.kernel)["cases"] == 200);
    CHECK(finding["shrunk_elements"] == row.shrunk_elements);
    const std::string advice = finding.value("accepted_by", "");
    CHECK((row.accepted_by.empty() ? advice.empty() : advice.starts_with(row.accepted_by)));

    const Outcome replayed = project.shell(finding["replay"]);
    CHECK(replayed.code == 1);
    CHECK(replayed.causes(row.kernel).contains(finding["cause"].get<std::string>()));
  }
}

TEST_CASE("a kernel with several faults gets a finding for each") {
  const Project project;
  CHECK(project.sweep("pytorch_37743").causes("pytorch_37743") ==
        Causes{"wrong_value", "wrong_step", "special_value"});
  CHECK(project.sweep("ignores_strides").causes("ignores_strides") ==
        Causes{"wrong_value", "out_of_bounds", "unwritten_output"});
  CHECK(project.sweep("by_reciprocal").causes("by_reciprocal") ==
        Causes{"wrong_value", "special_value"});
  CHECK(project.sweep("inexact_quotient").causes("inexact_quotient").contains("wrong_step"));
  CHECK(has(project.sweep("half_sum").text, "declare .accumulates(\"f16\")"));
}

TEST_CASE("the correct twins and the built-in kernels pass") {
  const Project project;
  for (const Outcome& outcome : {project.sweep("*_ok"), project.opsweep({"run", "--seed", "1"})}) {
    INFO(outcome.text);
    CHECK(outcome.code == 0);
    CHECK(outcome.results["kernels"].size() > 70);
  }
  CHECK(project.seed_files().empty());
}

TEST_CASE("each report's own input fails the faulty kernel, and its twin gives the right value") {
  struct Report {
    std::string kernel;
    Case c;
    double right;
    int output = 0;
  };
  constexpr DType f32 = DType::f32;
  const Case unsummed = make_case(
      "fmod_grad",
      {array_of(f32, {1, 1}, Shape{2, 1}), array_of(f32, {5}), array_of(f32, {2, 2}, Shape{2, 1})});
  const std::vector<Report> reports{
      {"mxnet_9844", case_of("mod_grad", f32, {1, 0x1.a6d102p-1, 0x1.6669f8p-8}), -150, 1},
      {"pytorch_37743", case_of("mod", f32, {1e9, 3.141592653589793}), 0x1.0631a4p+0},
      {"jax_40028", case_of("mod", f32, {-1, 1}), 0},
      {"tinygrad_10321", case_of("mod", DType::i32, {110, 55}), 0},
      {"cupy_7737", case_of("floor_divide", f32, {-4.4, 0.1}), -45},
      {"mxnet_21096", case_of("floor_divide", DType::f16, {0.941, 0.1569}), 5},
      {"mlx_4108", case_of("floor_divide", DType::i32, {-7, 2}), -4},
      {"tinygrad_11655", case_of("floor", f32, {1e12}), 1e12F},
      {"oneflow_8769", unsummed, 2},
      {"pytorch_124644", case_of("mod", DType::i32, {-0x1p31, -1}), 0}};
  Bench bench({faults_plugin});
  for (const Report& report : reports) {
    INFO(report.kernel);
    CHECK_FALSE(bench.check(report.kernel, report.c).faults.empty());
    const Execution twin = bench.check(report.kernel + "_ok", report.c);
    CHECK(twin.faults.empty());
    CHECK(identical(values_of(twin.outputs.value()[report.output])[0], report.right));
  }
  const Case empty = make_case("add", Arrays(2, Array(f32, {0, 1})));
  CHECK(has_cause(bench.check("paddle_47111", empty).faults, Cause::launch_error));
  CHECK(bench.check("paddle_47111_ok", empty).faults.empty());
  Case offset = make_case("add", Arrays(2, Array(f32, {46})));
  offset.setup.layouts[2].offset = 2;
  CHECK(has_cause(bench.check("vllm_45466", offset).faults, Cause::misaligned));
  CHECK(bench.check("vllm_45466_ok", offset).faults.empty());
}

TEST_CASE("the built-in kernels give every row of mod_edges.csv, and 0 for an integer over 0") {
  std::vector<Values> columns(6);
  for (const Values& row : mod_edges()) {
    for (std::size_t i = 0; i < row.size(); ++i) columns[i].push_back(row[i]);
  }
  Bench bench;
  for (const auto& [op, column] : {std::pair("mod", 2), {"fmod", 3}, {"floor_divide", 4}}) {
    const Case c =
        make_case(op, {array_of(DType::f32, columns[0]), array_of(DType::f32, columns[1])});
    const Execution execution = bench.check(op, c);
    CHECK(execution.faults.empty());
    const Values got = values_of(execution.outputs.value()[0]);
    for (std::size_t i = 0; i < got.size(); ++i) {
      // The judge has held a whole quotient past 2^24 to its 2 ULP.
      if (column < 4 || std::abs(columns[4][i]) <= 0x1p24)
        CHECK(identical(got[i], columns[column][i]));
    }
    for (const DType dtype : {DType::i32, DType::i64}) {
      CHECK(bench.check(op, case_of(op, dtype, {-9, 0})).outputs.value()[0][0] == 0);
    }
  }
}

}  // namespace
}  // namespace opsweep::test::faults_test
