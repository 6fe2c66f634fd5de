// The bounds of the composite operators and the activations, each from both sides.

#include "harness/judge/judge.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::bounds_test {
namespace {

constexpr DType f32 = DType::f32;

// The other outputs are right.
Judgement judgement_of(const Case& c, const Values& got, const Accuracy& accuracy = {},
                       int output = 0) {
  Arrays outputs;
  for (int i = 0; i < std::ssize(c.op->outputs); ++i) outputs.push_back(expected_output(c, i));
  outputs[output] = array_of(outputs[output].dtype(), got, outputs[output].shape());
  return judge(c, outputs, accuracy);
}

// "pass", "fail", or "unjudged" where every element is undefined or within a bound that takes zero.
std::string verdict(const Case& c, const Values& got, const Accuracy& accuracy = {},
                    int output = 0) {
  const Judgement judgement = judgement_of(c, got, accuracy, output);
  return !judgement.faults.empty() ? "fail" : judgement.errors.judged == 0 ? "unjudged" : "pass";
}

Case row(const std::string& op, const Values& x, DType dtype = f32,
         const Attributes& attributes = {}) {
  return make_case(op, {array_of(dtype, x)}, attributes);
}

Case dot(const Values& a, const Values& b, DType dtype = f32) {
  return make_case("matmul", {array_of(dtype, a, Shape{1, std::ssize(a)}),
                              array_of(dtype, b, Shape{std::ssize(b), 1})});
}

Accuracy accumulating(DType dtype) {
  Accuracy accuracy;
  accuracy.accumulator = dtype;
  return accuracy;
}

Accuracy multiplying(std::string_view name) {
  Accuracy accuracy;
  for (const Multiplier& multiplier : multipliers) {
    if (name == multiplier.name) accuracy.multiplier = multiplier;
  }
  return accuracy;
}

TEST_CASE("a sum's bound admits the worst order, and a declared depth tightens it") {
  Values terms(1000, 0x1p-24);
  terms[0] = 1;
  CHECK(verdict(row("sum", terms), {1}) == "pass");
  CHECK(verdict(row("sum", terms), {1 - 1e-5}) == "fail");
  Accuracy tree;
  tree.depth = [](std::int64_t) { return 10; };
  CHECK(verdict(row("sum", terms), {1}, tree) == "fail");
}

TEST_CASE("a probe has no allowance, and applies only where the accumulator holds it") {
  Values terms(1000, 1);
  terms[0] = 0x1p22 + 1;
  CHECK(verdict(row("sum", terms), {0x1p22 + 1000}) == "pass");
  CHECK(verdict(row("sum", terms), {0x1p22 + 999}) == "fail");
  terms[0] = 0x1p24;
  CHECK(verdict(row("sum", terms), {0x1p24}) == "pass");

  const Case bracketed = dot({0x1p15, 1, 1, -0x1p15}, {1, 1, 1, 1}, DType::f16);
  CHECK(verdict(bracketed, {2}) == "pass");
  CHECK(verdict(bracketed, {0}) == "fail");
  CHECK(verdict(dot({0x1p12, 1, 1, -0x1p12}, {1, 1, 1, 1}, DType::f16), {0},
                accumulating(DType::f16)) == "unjudged");
}

TEST_CASE("a row's sum and a broadcast gradient's sum of the same terms have one bound") {
  const DType dtype = GENERATE(from_range(floats));
  // Terms so far apart make no probe. Zeros do not count.
  const Values terms{1e4, 0, 0.3, 0, -1e-3, 1e-4};
  const Array all = array_of(dtype, terms);
  const Case gradient = make_case("add_grad", {all, all, array_of(dtype, {1})});
  Accuracy tree;
  tree.depth = [](std::int64_t) { return 2; };
  for (const Accuracy& accuracy : {Accuracy(), tree, accumulating(DType::bf16)}) {
    const double bound = expected_of(gradient, 1, accuracy)[0].atol;
    const double last_rounding = 1 + 2 * format_of(dtype).roundoff();
    CHECK(expected_of(row("sum", terms, dtype), 0, accuracy)[0].atol == bound * last_rounding);
  }
}

TEST_CASE("a row's sum may flush subnormals, and a gradient's in f64 only if that is declared") {
  CHECK(verdict(row("sum", {1e-40, 1e-40}), {0}) == "pass");
  CHECK(verdict(row("sum", {1e-310, 1e-310}, DType::f64), {0}) == "pass");
  const Array terms = array_of(DType::f64, {1e-305, 3e-306});
  const Case gradient = make_case("add_grad", {terms, terms, array_of(DType::f64, {1})});
  CHECK(expected_of(gradient, 1)[0].atol < 1e-320);
  Accuracy flushing;
  flushing.flushes_subnormals = true;
  CHECK(expected_of(gradient, 1, flushing)[0].atol > 4e-308);
}

TEST_CASE("a one-hot row shows TF32, until it is declared") {
  const Case c = dot({0, 0, 1}, {0.3, 0.7, 1 + 0x1p-11 + 0x1p-23});
  CHECK(verdict(c, {1 + 0x1p-11 + 0x1p-23}) == "pass");
  CHECK(verdict(c, {1 + 0x1p-11}) == "fail");
  for (const double narrowed : {1.0, 1 + 0x1p-10})
    CHECK(verdict(c, {narrowed}, multiplying("tf32")) == "pass");
  CHECK(verdict(c, {1 + 0x1p-7}, multiplying("tf32")) == "fail");
  CHECK(verdict(c, {1 + 0x1p-7}, multiplying("bf16")) == "pass");
  CHECK(verdict(dot({3, 2}, {1, 2}), {7 + 0x1p-20}, multiplying("tf32")) == "fail");
}

TEST_CASE("a declared depth may count an mma as one addition, where tensor cores could be used") {
  // The A100 aligns the first eight terms to 2^15, and drops the six that are below 2^-9.
  Values terms(8, 0x1.ffcp-10);
  terms[0] = 0x1p15;
  terms[1] = -0x1p15;
  const Values ones(8, 1);
  Accuracy one_step;
  one_step.depth = [](std::int64_t) { return 1; };
  CHECK(verdict(dot(terms, ones, DType::f16), {0}, one_step) == "unjudged");
  CHECK(verdict(dot(terms, ones), {0}, one_step) == "fail");
  one_step.multiplier = multiplying("tf32").multiplier;
  CHECK(verdict(dot(terms, ones), {0}, one_step) == "unjudged");

  // 20 u S is 40 * 2^-9, and the sum is about 7.75 * 2^-9.
  terms.resize(64, 0x1.004p-14);
  const Case longer = dot(terms, Values(64, 1), DType::f16);
  one_step.multiplier.reset();
  CHECK(verdict(longer, {-0x1ep-9}, one_step) == "unjudged");
  CHECK(verdict(longer, {-0x24p-9}, one_step) == "fail");
  CHECK(verdict(longer, {-0x24p-9}) == "unjudged");
}

TEST_CASE("a subnormal factor may cost the other products what its nominal exponent cuts off") {
  // The first two products cancel. They count as 2^1 if 2^-24 is subnormal, so 2^-24 is cut off.
  const Values a{0x1p-24, -0x1p-24, 0x1p-12};
  const Values b{0x1p15, 0x1p15, 0x1p-12};
  for (const Case& c : {dot(a, b, DType::f16), dot(b, a, DType::f16)}) {
    CHECK(verdict(c, {0}) == "unjudged");
    CHECK(verdict(c, {0x1p-18}) == "fail");
  }
  CHECK(verdict(dot(a, b, DType::bf16), {0}) == "fail");
  CHECK(verdict(dot({0x1p-14, -0x1p-14, 0x1p-12}, {32, 32, 0x1p-12}, DType::f16), {0}) == "fail");
  CHECK(verdict(dot({0x1p-24, 0}, {1, 0x1p15}, DType::f16), {0}) == "fail");
}

TEST_CASE("a bound so wide that nothing could fail counts as not judged") {
  const Values tenths(3000, 0.1);
  CHECK(verdict(row("sum", tenths, DType::f16), {0}) == "fail");
  CHECK(verdict(row("sum", tenths, DType::f16), {0}, accumulating(DType::f16)) == "unjudged");
  CHECK(verdict(row("sum", {3e38, 3e38, -3e38}), {0}) == "unjudged");
  CHECK(verdict(row("sum", {infinity, 1}), {not_a_number}) == "unjudged");
  CHECK(verdict(row("sum", {not_a_number, 1}), {1}) == "fail");
  const Array ones = array_of(f32, {1, 1});
  const Case swamped = make_case("layer_norm", {array_of(f32, {0x1p20, 0x1p20 + 1}), ones, ones});
  CHECK(verdict(swamped, {7, 7}) == "unjudged");
  CHECK(verdict(swamped, {not_a_number, 2}) == "fail");
  CHECK(verdict(swamped, {-157, 159}) == "fail");
}

TEST_CASE("a row of zeros shows one column left out of a long softmax") {
  const Case c = row("softmax", Values(20'000, 0));
  CHECK(verdict(c, Values(20'000, (1 + 0x1p-22) / 20'000)) == "pass");
  CHECK(verdict(c, Values(20'000, 1.0 / 19'999)) == "fail");
  CHECK(verdict(row("softmax", {0.5, -infinity}), {1, 0}) == "pass");
  CHECK(verdict(row("softmax", {0.5, -infinity}), {1, 1e-30}) == "fail");
}

TEST_CASE("layer norm's bound grows with the mean, but not with its square") {
  const Array ones = array_of(f32, {1, 1, 1, 1});
  const auto at = [&](double mean) {
    return make_case("layer_norm",
                     {array_of(f32, {mean, mean + 1, mean + 2, mean + 3}), ones, Array(f32, {4})});
  };
  const Values nearly{-1.3426, -0.4482, 0.4462, 1.3406};
  CHECK(verdict(at(80000), nearly) == "pass");
  CHECK(verdict(at(0), nearly) == "fail");
  CHECK(verdict(at(80000), {-0.0663, -0.0221, 0.0221, 0.0663}) == "fail");
}

TEST_CASE("whole numbers show an RMS norm that divides by N - 1 at a model's width") {
  const Array ones = array_of(f32, Values(4096, 1));
  const Case c = make_case("rms_norm", {ones, ones}, {{"eps", 0}});
  CHECK(verdict(c, Values(4096, 1 + 0x1p-22)) == "pass");
  CHECK(verdict(c, Values(4096, std::sqrt(4095.0 / 4096))) == "fail");
}

TEST_CASE("a norm's gradient may lose its slope only where the cube of its scale underflows") {
  // With x = (size, -size) and dy = (1, -1), dx is 0, and dy / size without the slope's term.
  const std::string op = GENERATE("rms_norm_grad", "layer_norm_grad");
  const auto [dtype, last_safe] = GENERATE(std::pair{f32, 41}, std::pair{DType::f64, 340});
  const auto with = [&, type = dtype](int exponent, double slopes_lost) {
    const double size = std::ldexp(1.0, exponent);
    const Case c = make_case(
        op, {array_of(type, {1, -1}), array_of(type, {size, -size}), array_of(type, {1, 1})});
    return judgement_of(c, {slopes_lost / size, -slopes_lost / size});
  };
  CHECK(with(last_safe - 1, 0).errors.not_judged == 0);
  CHECK(with(last_safe - 1, 0).faults.empty());
  CHECK_FALSE(with(last_safe - 1, 1e-3).faults.empty());
  CHECK(with(last_safe + 1, 1).faults.empty());
  CHECK(with(last_safe + 1, 1).errors.not_judged == 2);
  CHECK_FALSE(with(last_safe + 1, 2).faults.empty());
}

TEST_CASE("top-k takes any order of ties, and no index twice") {
  const Case c = row("topk", {5, 7, 5, 5, 1}, f32, {{"k", 3}});
  CHECK(verdict(c, {1, 0, 2}, {}, 1) == "pass");
  CHECK(verdict(c, {1, 3, 0}, {}, 1) == "pass");
  for (const Values& wrong : {Values{1, 3, 3}, {0, 1, 2}, {1, 0, 4}, {1, 0, 5}, {1, 0, -1}}) {
    CHECK(verdict(c, wrong, {}, 1) == "fail");
  }
}

TEST_CASE("quantize takes a half to even, unless a reciprocal could move it") {
  CHECK(verdict(row("quantize", {1.25}, f32, {{"scale", 0.5}}), {2}) == "pass");
  CHECK(verdict(row("quantize", {1.25}, f32, {{"scale", 0.5}}), {3}) == "fail");
  for (const double level : {2, 3})
    CHECK(verdict(row("quantize", {7.5}, f32, {{"scale", 3}}), {level}) == "pass");
  CHECK(verdict(row("quantize", {7.501}, f32, {{"scale", 3}}), {2}) == "fail");
}

TEST_CASE("gelu may cancel as PyTorch's does, unless the kernel declares its ULP") {
  const Case tail = row("gelu", {-6});
  CHECK(verdict(tail, {0}) == "unjudged");
  CHECK(verdict(tail, {-1e-5}) == "fail");
  Accuracy strict;
  strict.ulps = 100;
  CHECK(verdict(tail, {0}, strict) == "fail");
  CHECK(verdict(row("elu", {-1e-8}), {0}) == "fail");
}

TEST_CASE("a 16-bit logsumexp may round each step, but not add in the dtype or overflow") {
  const Case pair = row("logsumexp", {0.5, 1}, DType::f16);
  CHECK(values_of(expected_output(pair, 0)) == Values{1.4736328125});  // MPFR: 1.47407698
  CHECK(verdict(pair, {1.474609375}) == "pass");
  CHECK(verdict(pair, {1.4765625}) == "fail");
  CHECK(verdict(row("logsumexp", {1, 1, 1, 1}, DType::bf16), {2.375}) == "pass");
  CHECK(verdict(row("logsumexp", {1, 1, 1, 1}, DType::bf16), {2.359375}) == "fail");
  CHECK(verdict(row("logsumexp", Values(2200, 0), DType::f16), {std::log(2048)}) == "fail");
  CHECK(verdict(row("logsumexp", Values(70'000, 0), DType::f16), {infinity}) == "fail");
}

TEST_CASE("SGD may add its three terms in any order, though two of them cancel") {
  const double w = -1.3247609793375659, g = 0.00067138671875, m = -4.927246228062204e-06;
  const double momentum = 0.9F, decay = 5e-4F;
  const Case c =
      make_case("sgd_update",
                {array_of(DType::f64, {w}), array_of(DType::f64, {g}), array_of(DType::f64, {m})},
                {{"lr", 1}, {"momentum", momentum}, {"weight_decay", decay}});
  const double kept = momentum * m, decayed = decay * w;
  for (const double sum : {kept + (g + decayed), (kept + g) + decayed, (kept + decayed) + g}) {
    CHECK(verdict(c, {sum}, {}, 1) == "pass");
    CHECK(verdict(c, {sum + 4e-19}, {}, 1) == "fail");
  }
}

}  // namespace
}  // namespace opsweep::test::bounds_test
