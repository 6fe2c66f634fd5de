// The statistical bound from both sides. Correct sums are computed here as kernels compute them.

#include <numbers>
#include <numeric>

#include "harness/judge/element.hpp"
#include "harness/judge/judge.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::long_sums_test {
namespace {

constexpr DType f32 = DType::f32;

double uniform(Random& random) { return (random.word() + 0.5) * 0x1p-32; }

double normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(uniform(random)));
  return radius * std::cos(2 * std::numbers::pi * uniform(random));
}

Values normals(std::int64_t count, Random& random, DType dtype = f32) {
  Values values(count);
  for (double& x : values) x = format_of(dtype).round(normal(random));
  return values;
}

// Terms that break one assumption or another of a random walk.
constexpr int patterns = 12;

Values terms_of(int pattern, std::int64_t count, Random& random) {
  const double level = 0.5 + uniform(random);
  const Values few = normals(pattern == 7 ? 1000 : 5, random);
  Values terms(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const double x = normal(random);
    const double cases[patterns] = {x,
                                    std::abs(x),
                                    level,
                                    1e4 * level + x,
                                    random.pick(few),
                                    i % 2 == 0 ? level + x / 8 : -level - x / 8,
                                    i == count / 3 ? 1 : std::abs(x) * 2e-8,
                                    std::abs(few[i % few.size()]),
                                    x,
                                    std::exp(4 * x),
                                    format_of(DType::bf16).round(std::abs(x)) * level,
                                    static_cast<double>(i) * level};
    terms[i] = static_cast<float>(cases[pattern]);
  }
  if (pattern == 8) std::ranges::sort(terms);
  return terms;
}

// Each of so many lanes keeps a running total, and then those are added in turn.
double strided_sum(const Values& terms, std::size_t lanes, const Format& accumulator) {
  Values totals(lanes);
  for (std::size_t i = 0; i < terms.size(); ++i)
    totals[i % lanes] = accumulator.round(totals[i % lanes] + terms[i]);
  return lanes == 1 ? totals[0] : strided_sum(totals, 1, accumulator);
}

// As an A100 does: each block of 8 is aligned to its largest exponent, and cut towards zero.
double truncating_dot(const Values& a, const Values& b) {
  const auto cut = [](double x, int exponent) {
    return std::ldexp(std::trunc(std::ldexp(x, -exponent)), exponent);
  };
  double total = 0;
  for (std::size_t first = 0; first < a.size(); first += 8) {
    int top = exponent_of(total);
    for (std::size_t k = first; k < first + 8; ++k) top = std::max(top, exponent_of(a[k] * b[k]));
    total = cut(total, top - 24);
    for (std::size_t k = first; k < first + 8; ++k) total += cut(a[k] * b[k], top - 24);
    total = cut(total, exponent_of(total) - 23);
  }
  return total;
}

Judgement judged(const Case& c, const Values& got, const Accuracy& accuracy = {}) {
  return judge(c, {array_of(c.dtype.output, got, c.spec().outputs[0])}, accuracy);
}

bool fails(const Case& c, const Values& got, const Accuracy& accuracy = {}) {
  return !judged(c, got, accuracy).faults.empty();
}

bool passes(const Case& c, const Values& got, const Accuracy& accuracy = {}) {
  const Judgement judgement = judged(c, got, accuracy);
  return judgement.faults.empty() && judgement.errors.judged > judgement.errors.not_judged;
}

Values scaled(Values values, double factor) {
  for (double& x : values) x *= factor;
  return values;
}

Accuracy under(SumModel model) {
  Accuracy accuracy;
  accuracy.sums = model;
  return accuracy;
}

TEST_CASE("a plain running sum passes at any length, in any order, whatever its terms are like") {
  Random random(Key(1));
  for (const std::int64_t count : {100, 3000, 3000, 20'000, 100'000}) {
    for (int pattern = 0; pattern < patterns; ++pattern) {
      INFO(count << " terms of pattern " << pattern);
      Values terms = terms_of(pattern, count, random);
      const Case c = make_case("sum", {array_of(f32, terms)});
      const Expected measured = expected_of(c, 0)[0];
      CHECK(measured.atol <= expected_of(c, 0, under(SumModel::worst_case))[0].atol);
      const double exact = std::accumulate(terms.begin(), terms.end(), 0.0);
      for (int direction = 0; direction < 2; ++direction, std::ranges::reverse(terms)) {
        for (const std::size_t lanes : {1, 2, 3, 4, 32, 1024})
          CHECK(std::abs(strided_sum(terms, lanes, format_of(f32)) - exact) <= measured.atol);
      }
    }
  }
}

TEST_CASE(
    "a sum of varying terms fails far inside its worst case, and one of equal terms does not") {
  Random random(Key(2));
  for (const int pattern : {0, 1, 2}) {
    const Values terms = terms_of(pattern, 10'000, random);
    const Case c = make_case("sum", {array_of(f32, terms)});
    const double worst = expected_of(c, 0, under(SumModel::worst_case))[0].atol;
    const Values got{std::accumulate(terms.begin(), terms.end(), worst / 4)};
    CHECK(fails(c, got) == (pattern != 2));
    CHECK_FALSE(fails(c, got, under(SumModel::worst_case)));
  }
}

TEST_CASE("tensor cores may truncate through 100,000 products, and may not drop a tenth of them") {
  Random random(Key(3));
  constexpr std::int64_t count = 100'000;
  Accuracy tf32;
  tf32.multiplier = multipliers[0];
  for (int pattern = 0; pattern < patterns; ++pattern) {
    INFO("pattern " << pattern);
    const Values a = values_of(array_of(DType::bf16, terms_of(pattern, count, random)));
    const Values b = values_of(array_of(DType::bf16, terms_of(1, count, random)));
    // In f32 the result's last rounding hides nothing.
    const Case c =
        make_case("matmul", {array_of(f32, a, Shape{1, count}), array_of(f32, b, Shape{count, 1})});
    const double got = truncating_dot(a, b);
    CHECK_FALSE(fails(c, {got}, tf32));
    if (pattern != 1) continue;
    CHECK(fails(c, {0.9 * got}, tf32));
    CHECK(fails(c, {got}));
  }
}

struct Product {
  Product(std::int64_t length, Random& random)
      : k(length),
        a(normals(side * k, random)),
        b(normals(k * side, random)),
        c(make_case("matmul",
                    {array_of(f32, a, Shape{side, k}), array_of(f32, b, Shape{k, side})})) {}

  Values computed(DType operands, DType accumulator = f32) const {
    const Values left = values_of(array_of(operands, a)), right = values_of(array_of(operands, b));
    Values y(side * side);
    for (std::int64_t at = 0; at < side * side; ++at) {
      for (std::int64_t i = 0; i < k; ++i) {
        y[at] = format_of(accumulator)
                    .round(y[at] + left[at / side * k + i] * right[i * side + at % side]);
      }
    }
    return y;
  }

  static constexpr std::int64_t side = 32;
  std::int64_t k;
  Values a, b;
  Case c;
};

TEST_CASE("a long product shows operands that were narrowed, until that is declared") {
  Random random(Key(4));
  const Product product(4096, random);
  CHECK(passes(product.c, product.computed(f32)));
  const Values like_tf32 = product.computed(DType::f16);
  CHECK(fails(product.c, like_tf32));
  Accuracy declared;
  declared.multiplier = multipliers[0];
  CHECK(passes(product.c, like_tf32, declared));
  CHECK(fails(product.c, product.computed(DType::bf16), declared));
  CHECK(fails(product.c, scaled(like_tf32, 1.005), declared));
}

TEST_CASE("an accumulator of 16 bits is still judged at a model's width") {
  Random random(Key(5));
  const Product product(4096, random);
  Accuracy half;
  half.accumulator = DType::f16;
  const Values got = product.computed(f32, DType::f16);
  CHECK(passes(product.c, got, half));
  CHECK_FALSE(passes(product.c, scaled(got, 0), half));
  CHECK(fails(product.c, scaled(got, 0.96), half));
  CHECK(fails(product.c, got));
}

// In bf16, as a tensor-core kernel may do it: the scaled q and the weights are stored.
struct Attention {
  static constexpr std::int64_t queries = 8, keys = 2048, depth = 64;
  static constexpr double scale = 0.13;

  Case as_case() const {
    const auto tensor = [](const Values& x) {
      return array_of(DType::bf16, x, Shape{1, 1, std::ssize(x) / depth, depth});
    };
    return make_case("attention", {tensor(q), tensor(k), tensor(v)}, {{"scale", scale}});
  }

  Values computed(std::int64_t seen = keys) const {
    const Format& bf16 = format_of(DType::bf16);
    Values y(queries * depth);
    for (std::int64_t i = 0; i < queries; ++i) {
      double total = 0;
      for (std::int64_t j = 0; j < seen; ++j) {
        double score = 0;
        for (std::int64_t d = 0; d < depth; ++d)
          score += bf16.round(q[i * depth + d] * scale) * k[j * depth + d];
        total += std::exp(score);
        for (std::int64_t d = 0; d < depth; ++d)
          y[i * depth + d] += bf16.round(std::exp(score)) * v[j * depth + d];
      }
      for (std::int64_t d = 0; d < depth; ++d) y[i * depth + d] /= total;
    }
    return y;
  }

  Values q, k, v;
};

TEST_CASE("bf16 attention over thousands of keys shows a lost tile, and a scale of 0.95") {
  Random random(Key(6));
  const auto draw = [&](std::int64_t rows) {
    return normals(rows * Attention::depth, random, DType::bf16);
  };
  Attention attention{draw(Attention::queries), draw(Attention::keys), draw(Attention::keys)};
  const Values right = attention.computed();
  CHECK(passes(attention.as_case(), right));
  CHECK(fails(attention.as_case(), attention.computed(Attention::keys - 16)));
  CHECK(fails(attention.as_case(), scaled(right, 0.95)));

  // Every key shares q's rounding, and it adds up where the values follow the keys.
  const Values direction = draw(1);
  for (std::int64_t at = 0; at < std::ssize(attention.k); ++at) {
    const double side = at / Attention::depth % 2 == 0 ? 1 : -1;
    const double key = side * direction[at % Attention::depth] + attention.k[at] / 16;
    attention.k[at] = attention.v[at] = format_of(DType::bf16).round(key);
  }
  CHECK(passes(attention.as_case(), attention.computed()));
}

struct Norm {
  enum class Stores { nothing, normalised, scale };

  Norm(DType type, std::int64_t row_count, Random& random)
      : dtype(type),
        rows(row_count),
        x(normals(rows * width, random, dtype)),
        weight(normals(width, random, dtype)) {}

  Case as_case() const {
    return make_case("rms_norm", {array_of(dtype, x, Shape{rows, width}), array_of(dtype, weight)},
                     {{"eps", eps}});
  }

  Values computed(Stores stores, double divisor = width) const {
    const Format& format = format_of(dtype);
    Values y(x.size());
    for (auto row = x.begin(); row != x.end(); row += width) {
      double scale = 1 / std::sqrt(std::inner_product(row, row + width, row, 0.0) / divisor + eps);
      if (stores == Stores::scale) scale = format.round(scale);
      for (std::int64_t i = 0; i < width; ++i) {
        const double normalised = row[i] * scale;
        y[row - x.begin() + i] =
            (stores == Stores::normalised ? format.round(normalised) : normalised) * weight[i];
      }
    }
    return y;
  }

  static constexpr std::int64_t width = 4096;
  static constexpr double eps = 0x1p-11;
  DType dtype;
  std::int64_t rows;
  Values x, weight;
};

TEST_CASE("a division by N - 1 that no 16-bit element shows is a systematic error") {
  using Stores = Norm::Stores;
  Random random(Key(7));
  const Norm norm(DType::f16, 16, random);
  for (const Stores stores : {Stores::nothing, Stores::normalised, Stores::scale})
    CHECK(passes(norm.as_case(), norm.computed(stores)));
  CHECK(fails(norm.as_case(), norm.computed(Stores::normalised, Norm::width - 2)));
  const Faults faults =
      judged(norm.as_case(), norm.computed(Stores::nothing, Norm::width - 1)).faults;
  REQUIRE(faults.size() == 1);
  CHECK(faults[0].message.text() == "y is 0.012% too small on average");
}

TEST_CASE("rounding that happens to pull every row one way is no systematic error") {
  Random random(Key(8));
  // These rows are normalised already, so storing the normalised x undoes all that eps does.
  Norm norm(DType::bf16, 16, random);
  for (int pass = 0; pass < 2; ++pass) {
    for (auto row = norm.x.begin(); row != norm.x.end(); row += Norm::width) {
      const double squares = std::inner_product(row, row + Norm::width, row, 0.0);
      for (auto x = row; x != row + Norm::width; ++x)
        *x = format_of(norm.dtype).round(*x / std::sqrt(squares / Norm::width));
    }
  }
  CHECK(passes(norm.as_case(), norm.computed(Norm::Stores::normalised)));

  // One row, repeated, has one rounding of its scale.
  Norm repeated(DType::bf16, 16, random);
  for (std::size_t i = Norm::width; i < repeated.x.size(); ++i)
    repeated.x[i] = repeated.x[i - Norm::width];
  CHECK(passes(repeated.as_case(), repeated.computed(Norm::Stores::scale)));
}

TEST_CASE("Welford's recurrence may lose the terms that follow a lone large element") {
  constexpr std::int64_t width = 20'000;
  Values x(width), y(width);
  x[0] = 1.5;
  float mean = 0, squares = 0;
  for (std::int64_t i = 0; i < width; ++i) {
    const float deviation = static_cast<float>(x[i]) - mean;
    mean += deviation / static_cast<float>(i + 1);
    squares += deviation * (static_cast<float>(x[i]) - mean);
  }
  for (std::int64_t i = 0; i < width; ++i) y[i] = (x[i] - mean) / std::sqrt(squares / width);
  const Case c = make_case("layer_norm",
                           {array_of(f32, x), array_of(f32, Values(width, 1)), Array(f32, {width})},
                           {{"eps", 0}});
  CHECK(passes(c, y));
  CHECK(fails(c, scaled(y, 1.01)));
}

TEST_CASE("a mean may divide each term before it adds them") {
  float mean = 0;
  for (int i = 0; i < 202; ++i) mean += 1.0F / 202;
  const Case c = make_case("mean", {array_of(f32, Values(202, 1))});
  CHECK(passes(c, {mean}));
  CHECK(fails(c, {201.0 / 202}));
}

TEST_CASE("a result that its bound carries past a power of two rounds more coarsely there") {
  Expected expected;
  expected.bits = format_of(DType::bf16).from_double(1 - 0x1p-8);
  expected.atol = 0x1p-7 + 0x1p-12;
  const auto ruling = [&](double got) {
    return rule_on(expected, format_of(DType::bf16).from_double(got), format_of(DType::bf16), {});
  };
  CHECK_FALSE(ruling(1 + 0x1p-7).cause);
  CHECK(ruling(1 + 0x1p-6).cause);
  CHECK(ruling(1 - 0x1p-6).cause);
}

TEST_CASE("a bound that would accept zeros has judged nothing, whoever set it") {
  Random random(Key(9));
  for (const char* op : {"softmax", "tanh", "cumsum"}) {
    const Case c = make_case(op, {array_of(f32, normals(4096, random))});
    const Values right = values_of(expected_output(c, 0));
    const double size =
        std::sqrt(std::inner_product(right.begin(), right.end(), right.begin(), 0.0));
    const auto too_wide = [&](const Accuracy& accuracy) {
      const ErrorSummary errors = judged(c, right, accuracy).errors;
      return errors.too_wide > errors.judged;
    };
    Accuracy declared;
    CHECK(judged(c, right).errors.not_judged == 0);
    declared.tolerance = {1e-3, size / 640};
    CHECK(judged(c, right, declared).errors.not_judged == 0);
    for (const Tolerance& tolerance : {Tolerance{0, size}, Tolerance{1, 0}}) {
      declared.tolerance = tolerance;
      CHECK(too_wide(declared));
    }
    declared = {};
    declared.ulps = 0x1p25;
    CHECK(too_wide(declared));
  }
}

TEST_CASE("log_softmax may round its log-sum-exp only if that is declared") {
  const Case c = make_case("log_softmax", {array_of(f32, {1e8, 1e8})});
  CHECK(passes(c, Values(2, -std::numbers::ln2)));
  CHECK(fails(c, {0, 0}));
  Accuracy declared;
  declared.rounded_logsumexp = true;
  CHECK_FALSE(fails(c, {0, 0}, declared));
}

}  // namespace
}  // namespace opsweep::test::long_sums_test
