// Faults in the operators beyond elementwise arithmetic. faults_test.cpp sweeps the correct twins.
#include <cmath>
#include <limits>

#include "tests/support/bench.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::catalogue_faults_test {
namespace {

constexpr DType f32 = DType::f32;
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Row {
  std::string kernel;
  Cause cause;  // of its first finding
  std::string accepted_by = {};
};

const std::vector<Row> reported{
    {"pytorch_186278", Cause::special_value},
    {"tensorflow_116943", Cause::wrong_value},
    {"tensorflow_40072", Cause::special_value, ".finite_inputs()"},
    {"onnxruntime_31161", Cause::wrong_value, ".finite_inputs()"},
    {"pytorch_2391", Cause::wrong_value, ".accumulates(\"f16\")"},
    {"tvm_19643", Cause::wrong_value},
    {"flashinfer_1178", Cause::special_value, ".finite_inputs()"},
    {"tensorrt_llm_16111", Cause::bad_sync},
    {"ggml_1367", Cause::launch_error, ".max_dim(0, -1, 1024)"},
    {"llama_cpp_27901", Cause::launch_error},
    {"lightllm_1467", Cause::wrong_value},
    {"llama_cpp_26385", Cause::race},
    {"openvino_24021", Cause::race},
    {"tensorflow_57701", Cause::wrong_value, ".multiplies_in(\"tf32\")"}};

// Faults in the operators of language models.
const std::vector<Row> of_models{
    {"transformers_39408", Cause::wrong_value},
    {"group_by_remainder", Cause::wrong_value},
    {"xformers_1042", Cause::special_value},
    {"vllm_936", Cause::special_value, ".finite_inputs()"},
    {"levanter_449", Cause::wrong_value},
    {"batch_variant", Cause::batch_variant},
    {"triton_11753", Cause::wrong_value, ".ulps(1)"},
    {"triton_5927", Cause::special_value},
    {"vllm_39391", Cause::wrong_value, ".finite_inputs()"},
    {"pytorch_4858", Cause::wrong_value},
    {"flashinfer_5013", Cause::misaligned},
    {"triton_distributed_180", Cause::race},
    {"llm_scaler_484", Cause::special_value},
    {"aidotnet_594", Cause::special_value},
    {"onnxruntime_28442", Cause::wrong_value},
    {"quack_53", Cause::wrong_value},
    {"lattice_392", Cause::wrong_value},
    {"megatron_5980", Cause::race},
    {"flash_attention_1930", Cause::special_value, ".finite_inputs()"},
    {"rocm_transformer_engine_336", Cause::wrong_value},
    {"torchrec_3673", Cause::wrong_value},
    {"tt_metal_6232", Cause::wrong_value},
    {"sglang_33816", Cause::out_of_bounds},
    {"tileops_1952", Cause::wrong_value},
    {"takes_empty_group", Cause::wrong_value},
    {"pytorch_22628", Cause::wrong_value},
    {"bitsandbytes_2010", Cause::wrong_value},
    {"cutlass_3615", Cause::wrong_value},
    {"swaps_nibbles", Cause::wrong_value},
    {"onebit_1268", Cause::wrong_value},
    {"vllm_50467", Cause::wrong_value},
    {"rounds_twice", Cause::wrong_step, ".either_step()"},
    {"vllm_43557", Cause::wrong_value},
    {"aiter_3992", Cause::wrong_step, ".either_step()"},
    {"transformerengine_3262", Cause::wrong_value, ".flushes_subnormals()"},
    {"tilelang_2704", Cause::wrong_value}};

// Each would pass if an approximate instruction were exact.
const std::vector<Row> rough{
    {"rough_sine", Cause::wrong_value}, {"rough_logarithm", Cause::wrong_value},
    {"rough_root", Cause::wrong_value}, {"rough_tanh", Cause::wrong_value},
    {"rough_gelu", Cause::wrong_value}, {"rough_quotient", Cause::wrong_value},
    {"rough_floor", Cause::wrong_step}};

const std::vector<Row> planted{{"approximate_gelu", Cause::wrong_value},
                               {"one_bad_entry", Cause::wrong_value, ".ulps(2)"},
                               {"truncating_cast", Cause::wrong_value, ".ulps(1)"},
                               {"quantizes_away", Cause::wrong_value},
                               {"drops_last_term", Cause::wrong_value},
                               {"narrow_partials", Cause::wrong_value},
                               {"float_accumulator", Cause::wrong_value, ".accumulates(\"f32\")"},
                               {"ignores_axis", Cause::wrong_value},
                               {"takes_last_tie", Cause::wrong_value, ".any_tie_order()"},
                               {"repeats_index", Cause::wrong_value},
                               {"leaves_out_column", Cause::wrong_value},
                               {"peak_from_zero", Cause::wrong_value},
                               {"peak_from_mask", Cause::special_value},
                               {"scores_from_zero", Cause::special_value},
                               {"wide_raw_moments", Cause::wrong_value},
                               {"bytes_in_float", Cause::wrong_value},
                               {"sees_next_key", Cause::wrong_value},
                               {"unbiased_variance", Cause::wrong_value},
                               {"eps_outside_root", Cause::wrong_value},
                               {"drops_k_tail", Cause::wrong_value},
                               {"half_accumulator", Cause::wrong_value, ".accumulates(\"f16\")"},
                               {"narrows_mma_steps", Cause::wrong_value, ".accumulates(\"f16\")"},
                               {"ignores_dilation", Cause::wrong_value},
                               {"pads_with_zero", Cause::wrong_value},
                               {"feeds_all_ties", Cause::wrong_value},
                               {"mirrored_window", Cause::wrong_value}};

Array filled(double value, const Shape& shape) {
  return array_of(f32, Values(element_count(shape), value), shape);
}

Case rms_norm_of(const Array& x) {
  return make_case("rms_norm", {x, filled(1, {x.shape().back()})}, {{"eps", 1e-12}});
}

// The kernel passes, and its first output starts with these values.
void check_gives(Bench& bench, const std::string& kernel, const Case& c, const Values& right,
                 double rtol = 0) {
  const Execution execution = bench.check(kernel, c);
  CHECK(execution.faults.empty());
  const Values got = values_of(execution.outputs.value()[0]);
  for (std::size_t i = 0; i < right.size(); ++i) {
    CAPTURE(kernel, i, got.at(i), right[i]);
    CHECK((identical(got[i], right[i]) || std::abs(got[i] / right[i] - 1) <= rtol));
  }
}

TEST_CASE("the default sweep catches each of the catalogue's faults, and its seed file replays") {
  for (const std::vector<Row>& rows : {reported, of_models, planted}) {
    for (const Row& row : rows) {
      const Project project;
      const Outcome outcome = project.sweep(row.kernel);
      INFO(outcome.text);
      REQUIRE(outcome.code == 1);
      // A fault that makes a NaN may, just short of that, make a wrong value, which a report leads
      // with.
      const Json& findings = outcome.kernel(row.kernel)["findings"];
      const bool second = row.cause == Cause::special_value && findings.size() > 1;
      const Json& finding = findings.at(second ? 1 : 0);
      CHECK(finding["cause"] == name_of(row.cause));
      CHECK(finding.value("accepted_by", "") == row.accepted_by);
      CHECK(project.shell(finding["replay"]).causes(row.kernel).contains(name_of(row.cause)));
    }
  }
}

TEST_CASE("each fault from a public report or an approximation is caught under 20 sweep seeds") {
  // concurrency_test.cpp has the two that are missing here.
  std::vector<Row> rows{
      {"mxnet_9844", Cause::wrong_step},    {"pytorch_37743", Cause::wrong_value},
      {"jax_40028", Cause::special_value},  {"tinygrad_10321", Cause::wrong_value},
      {"cupy_7737", Cause::wrong_step},     {"mxnet_21096", Cause::wrong_step},
      {"mlx_4108", Cause::wrong_value},     {"tinygrad_11655", Cause::wrong_value},
      {"oneflow_8769", Cause::wrong_value}, {"paddle_47111", Cause::launch_error},
      {"vllm_45466", Cause::misaligned},    {"fbgemm_5754", Cause::unwritten_output},
      {"pytorch_124644", Cause::crash},     {"mxnet_17635", Cause::crash},
      {"tensorrt_sample", Cause::crash}};
  for (const std::vector<Row>& more : {reported, of_models, rough})
    rows.insert(rows.end(), more.begin(), more.end());
  const Device device = open_device("sim");
  Catalogue catalogue = built_in_catalogue();
  const std::vector<KernelEntry> kernels = load_kernels({faults_plugin}, {}, device, 30, catalogue);
  AdaptiveTimeout timeout{30, 30};
  for (const Row& row : rows) {
    const auto kernel = std::ranges::find(kernels, row.kernel, &KernelEntry::name);
    REQUIRE(kernel != kernels.end());
    Checker checker(*kernel, device, timeout);
    for (std::uint64_t seed = 1; seed <= 20; ++seed) {
      CAPTURE(row.kernel, seed);
      CHECK(is_caught(checker, seed, row.cause));
    }
  }
}

TEST_CASE("each catalogue report's own input fails the faulty kernel, and its twin is right") {
  struct Report {
    std::string kernel;
    Case c;
    Values right;
    double rtol = 0;
  };
  const Values cancelling{32000, 32000, 32000, 32000, -32000, -32000, -32000, -32000};
  const Array large_mean = array_of(f32, {80000, 80001, 80002, 80003});
  Values masked(256, -infinity);
  masked[0] = masked[1] = 3;
  Case transposed = rms_norm_of(array_of(f32, {1, 7, -7, 1}, Shape{2, 2}));
  transposed.setup.layouts.at(0).order = Layout::Order::column_major;
  const Arrays duplicates{filled(0, {2}), array_of(DType::i64, {1, 1, 1}), filled(1, {3})};
  const Arrays past_tf32{filled(1 + 0x1p-11, {1, 1}), filled(1, {1, 1})};

  const std::vector<Report> reports{
      {"pytorch_186278", case_of("gelu_tanh", f32, {10.5}), {10.5}},
      {"tensorflow_116943", case_of("elu", f32, {-1e-8}), {-1e-8F}},
      {"tensorflow_40072", case_of("relu", f32, {not_a_number}), {not_a_number}},
      {"onnxruntime_31161", make_case("argmax", {filled(-infinity, {5})}), {0}},
      {"pytorch_2391", make_case("sum", {array_of(DType::f16, cancelling)}), {0}},
      {"tvm_19643",
       make_case("layer_norm", {large_mean, filled(1, {4}), filled(0, {4})}, {{"eps", 1e-5}}),
       {-1.3416, -0.4472, 0.4472, 1.3416},
       1e-4},
      {"flashinfer_1178", make_case("softmax", {array_of(f32, masked)}), {0.5, 0.5, 0}},
      {"tensorrt_llm_16111", rms_norm_of(filled(2, {3, 16})), {1}},
      {"ggml_1367", rms_norm_of(filled(2, {1025})), {1}},
      {"llama_cpp_27901", rms_norm_of(filled(2, {65'536, 1})), {1}},
      {"lightllm_1467", transposed, {0.2, 1.4, -1.4, 0.2}, 1e-6},
      {"llama_cpp_26385", make_case("softmax", {filled(3, {64})}), {0x1p-6}},
      {"openvino_24021", make_case("scatter_add", duplicates), {0, 3}},
      {"tensorflow_57701", make_case("matmul", past_tf32), {1 + 0x1p-10}}};
  Bench bench({faults_plugin});
  for (const Report& report : reports) {
    INFO(report.kernel);
    CHECK_FALSE(bench.check(report.kernel, report.c).faults.empty());
    check_gives(bench, report.kernel + "_ok", report.c, report.right, report.rtol);
  }
}

TEST_CASE("correct kernels pass on the inputs for which other tests blamed them") {
  Bench bench({faults_plugin});
  // In double the quotient is just above -44, and in float just below.
  check_gives(bench, "pytorch_121224_ok", case_of("floor_divide", f32, {-48.4, 1.1}), {-45});
  // The nearest bf16 is 0.5 away.
  check_gives(bench, "sglang_35795_ok", make_case("sum", {array_of(DType::bf16, {256, 1, 0.5})}),
              {258});
  const Arrays at_kink{filled(1, {3}), array_of(f32, {-1e-30, 0, 1e-30})};
  check_gives(bench, "mxnet_16133_ok", make_case("relu_grad", at_kink), {0, 0, 1});

  const auto dot = [](const Values& a, const Values& b) {
    return make_case("matmul", {array_of(DType::f16, a, Shape{1, std::ssize(a)}),
                                array_of(DType::f16, b, Shape{std::ssize(b), 1})});
  };
  // Tensor cores cut off the small terms: below the largest, and below a subnormal's exponent.
  Values terms(8, 0x1.ffcp-10);
  terms[0] = -(terms[1] = 0x1p15);
  check_gives(bench, "narrows_mma_steps_ok", dot(terms, Values(8, 1)), {0});
  check_gives(bench, "narrows_mma_steps_ok",
              dot({0x1p-24, -0x1p-24, 0x1p-12}, {0x1p15, 0x1p15, 0x1p-12}), {0});

  const Case tied = make_case("topk", {array_of(f32, {5, 1, 5, 5})}, {{"k", 2}});
  check_gives(bench, "ggml_634_ok", tied, {5, 5});
  CHECK(values_of(bench.check("ggml_634_ok", tied).outputs.value()[1]) == Values{3, 2});
}

}  // namespace
}  // namespace opsweep::test::catalogue_faults_test
