// The bound that a user's formula works out must hold for every kernel that follows the formula,
// and be tight enough to catch one that does not.

#include "core/random.hpp"
#include "harness/judge/element.hpp"
#include "reference/user/number/outcome.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::user_number_test {
namespace {

using reference::Stepped;

// A formula, evaluated at once by the number type and by a kernel that computes in T.
template <class T, class Real>
class Formulas {
 public:
  struct Both {
    Stepped<Real> number;
    T kernel;
  };

  explicit Formulas(std::uint64_t seed = 0) : random_(Key(seed)) {}

  Accuracy accuracy;

  Both operand(T x) const { return {{steps_.operand(x, format_)}, x}; }

  Both apply(OpsweepOperation operation, const Both& a, const Both& b = {},
             const Both& c = {}) const {
    return {steps_.apply(operation, a.number, b.number, c.number),
            in_kernel(operation, a.kernel, b.kernel, c.kernel)};
  }

  Both draw(int depth) {
    if (depth == 0) return operand(leaf());
    const auto way = random_.between(0, 5);
    if (way < 2) return chain(way == 0 ? opsweep_add : opsweep_multiply, depth);
    const auto operation = static_cast<OpsweepOperation>(random_.between(0, opsweep_erfc));
    const Both a = draw(depth - 1);
    const bool binary = operation <= opsweep_divide || operation == opsweep_pow ||
                        (operation >= opsweep_min && operation <= opsweep_where);
    const Both b = binary ? draw(depth - 1) : Both{};
    return apply(operation, a, b, operation == opsweep_where ? draw(depth - 1) : Both{});
  }

  Expected expected(const Both& x, T got) const {
    return reference::Outcomes<Real>(steps_, format_)
        .of(x.number, format_.from_double(got))
        .expected;
  }

  std::optional<Cause> verdict(const Both& x, T got) const {
    const Expected wanted = expected(x, got);
    if (!wanted.judged) return {};
    return rule_on(wanted, format_.from_double(got), format_, accuracy).cause;
  }

 private:
  T leaf() {
    const T fraction = static_cast<T>(static_cast<double>(random_.bits(53)) * 0x1p-52 - 1);
    const T largest = std::numeric_limits<T>::max();
    switch (random_.between(0, 7)) {
      case 0: return static_cast<T>(random_.between(-8, 8)) / 2;
      case 1: return static_cast<T>(random_.between(-30, 30)) / 10;
      case 2: return std::ldexp(fraction, random_.between(-1, 1) * format_.max_exponent * 3 / 4);
      case 3: return random_.pick(std::array<T, 6>{0, 1, largest, INFINITY, -INFINITY, NAN});
      default: return 4 * fraction;
    }
  }

  // The reference goes from left to right, and the kernel from right to left.
  Both chain(OpsweepOperation operation, int depth) {
    std::vector<Both> links(random_.between(2, depth == 1 ? 12 : 4));
    for (Both& link : links) link = draw(depth - 1);
    Both result = links[0];
    T backwards = links.back().kernel;
    for (std::size_t i = 1; i < links.size(); ++i) {
      result = apply(operation, result, links[i]);
      backwards = in_kernel(operation, backwards, links[links.size() - 1 - i].kernel, 0);
    }
    return {result.number, backwards};
  }

  static T in_kernel(OpsweepOperation operation, T a, T b, T c) {
    switch (operation) {
      case opsweep_add: return a + b;
      case opsweep_multiply: return a * b;
      case opsweep_divide: return a / b;
      case opsweep_negate: return -a;
      case opsweep_abs: return std::abs(a);
      case opsweep_min: return std::isnan(a) || a < b ? a : b;
      case opsweep_fmin: return std::fmin(a, b);
      case opsweep_less: return a < b;
      case opsweep_less_equal: return a <= b;
      case opsweep_equal: return a == b;
      case opsweep_where: return a != 0 ? b : c;
      case opsweep_floor: return std::floor(a);
      case opsweep_trunc: return std::trunc(a);
      case opsweep_rint: return std::rint(a);
      case opsweep_round: return std::round(a);
      case opsweep_sqrt: return std::sqrt(a);
      case opsweep_rsqrt: return 1 / std::sqrt(a);
      case opsweep_exp: return std::exp(a);
      case opsweep_expm1: return std::expm1(a);
      case opsweep_log: return std::log(a);
      case opsweep_log1p: return std::log1p(a);
      case opsweep_pow: return std::pow(a, b);
      case opsweep_sin: return std::sin(a);
      case opsweep_cos: return std::cos(a);
      case opsweep_tanh: return std::tanh(a);
      case opsweep_erf: return std::erf(a);
      default: return std::erfc(a);
    }
  }

  const Format& format_ = format_of(sizeof(T) == 4 ? DType::f32 : DType::f64);
  const reference::Arithmetic arithmetic_{format_, accuracy};
  const reference::Steps<Real> steps_{arithmetic_};
  Random random_;
};

template <class T, class Real>
void check_random_formulas(int count) {
  int ordinary = 0;
  int caught = 0;
  for (int seed = 0; seed < count; ++seed) {
    Formulas<T, Real> formulas(seed);
    formulas.accuracy.either_step = true;
    const auto x = formulas.draw(1 + seed % 4);
    if (formulas.verdict(x, x.kernel)) FAIL_CHECK("seed " << seed << " gives " << x.kernel);
    if (!formulas.expected(x, x.kernel).judged || !std::isnormal(x.kernel)) continue;
    ++ordinary;
    caught +=
        formulas.verdict(x, x.kernel * (1 + 4096 * std::numeric_limits<T>::epsilon())) ? 1 : 0;
  }
  CHECK(ordinary > count / 5);
  CHECK(caught > ordinary * 9 / 10);
}

TEST_CASE("a kernel that follows a random formula passes, and one that is a little off fails") {
  check_random_formulas<float, double>(40'000);
  check_random_formulas<double, reference::Quad>(10'000);
}

TEST_CASE("binary128 is rounded to double as the compiler rounds it") {
  Random random(Key(1));
  for (int i = 0; i < 20'000; ++i) {
    const auto near = std::bit_cast<double>(random.bits(32) << 32 | random.bits(32));
    // Ties, their neighbours, and any other remainder.
    const double remainder = random.pick(std::array{0.0, 0.5, 0.5 + 0x1p-50, 0.5 - 0x1p-50, 0.3});
    const reference::Quad x =
        reference::Quad(near) + reference::Quad(remainder) * format_of(DType::f64).ulp(near);
    if (!identical(reference::nearest_double(x), static_cast<double>(x))) FAIL_CHECK(near);
  }
  CHECK(reference::nearest_double(reference::Quad(1e300) * 1e300) == infinity);
}

TEST_CASE("the floor of a quotient must be on the right side of its step") {
  Formulas<float, double> f;
  const auto quotient =
      f.apply(opsweep_divide, f.operand(0x1.a6d102p-1F), f.operand(0x1.6669f8p-8F));
  const auto db = f.apply(opsweep_multiply, f.operand(-0.3F), f.apply(opsweep_floor, quotient));
  CHECK(db.kernel == -0.3F * 151);
  CHECK(f.verdict(db, -0.3F * 150) == std::nullopt);
  CHECK(f.verdict(db, -0.3F * 151) == Cause::wrong_step);
  CHECK(f.verdict(db, -0.3F * 149) == Cause::wrong_value);
  f.accuracy.either_step = true;
  CHECK(f.verdict(db, -0.3F * 151) == std::nullopt);
  CHECK(f.verdict(db, -0.3F * 150.5F) == Cause::wrong_value);
}

TEST_CASE("any other step passes on both sides only where rounding can reach it") {
  const Formulas<float, double> f;
  const auto rounded = [&](float x) {
    return f.apply(opsweep_rint, f.apply(opsweep_multiply, f.operand(x), f.operand(10)));
  };
  CHECK(f.verdict(rounded(0.35F), 3) == std::nullopt);
  CHECK(f.verdict(rounded(0.35F), 4) == std::nullopt);
  CHECK(f.verdict(rounded(0.35F), 3.5) == Cause::wrong_value);
  CHECK(f.verdict(rounded(0.3501F), 3) == Cause::wrong_value);
  CHECK(f.verdict(rounded(0.25F), 3) == Cause::wrong_value);  // the product is exact
}

TEST_CASE("a division by a power of two is exact, so its ties count") {
  const Formulas<float, double> f;
  const auto tie = f.apply(opsweep_rint, f.apply(opsweep_divide, f.operand(10), f.operand(4)));
  CHECK(f.verdict(tie, 2) == std::nullopt);
  CHECK(f.verdict(tie, 3) == Cause::wrong_value);
}

TEST_CASE("a sigmoid is judged where its exponential overflows") {
  const Formulas<float, double> f;
  const auto sum = f.apply(opsweep_add, f.operand(1), f.apply(opsweep_exp, f.operand(89)));
  const auto silu = f.apply(opsweep_divide, f.operand(-89), sum);
  CHECK(f.verdict(silu, 0) == std::nullopt);
  CHECK(f.verdict(silu, -89 * std::exp(-89.0F)) == std::nullopt);
  CHECK(f.verdict(silu, NAN) == Cause::special_value);
  CHECK_FALSE(f.expected(sum, 0).judged);
}

TEST_CASE("a sum that is exact in every order gets no allowance") {
  const Formulas<float, double> f;
  auto total = f.operand(0x1p22F + 1);
  for (int i = 0; i < 1000; ++i)
    total = f.apply(opsweep_add, total, f.operand(i % 2 == 0 ? 2 : -1));
  CHECK(f.verdict(total, total.kernel) == std::nullopt);
  CHECK(f.verdict(total, total.kernel + 1) == Cause::wrong_value);
}

TEST_CASE("a NaN is demanded where the operands mean it, and not where the formula makes it") {
  const Formulas<float, double> f;
  CHECK(f.verdict(f.apply(opsweep_log, f.operand(-1)), 0) == Cause::special_value);
  CHECK(f.verdict(f.apply(opsweep_min, f.operand(NAN), f.operand(0)), 0) == Cause::special_value);
  CHECK(f.verdict(f.apply(opsweep_exp, f.operand(-INFINITY)), NAN) == Cause::special_value);
  CHECK_FALSE(f.expected(f.apply(opsweep_multiply, f.operand(INFINITY), f.operand(0)), 0).judged);
}

}  // namespace
}  // namespace opsweep::test::user_number_test
