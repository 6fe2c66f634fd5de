// The SIMD code must give the inputs, the verdicts and the counts of the scalar path.

#include <fmt/core.h>

#include <set>

#include "core/processor.hpp"
#include "harness/generate/generate.hpp"
#include "harness/generate/planner.hpp"
#include "harness/judge/judge.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::fast_path_test {
namespace {

constexpr DType narrow_floats[] = {DType::f32, DType::f16, DType::bf16};

// Those with SIMD code of their own, which get more cases.
const std::set<std::string> tuned{"add",  "sub", "mul",     "div",    "mod",
                                  "fmod", "exp", "softmax", "matmul", "batched_matmul"};

// With one, a test runs again for each SIMD target that the processor has, whatever the sizes.
class EachTarget {
 public:
  EachTarget() {
    SimdTargetScope::avx512_from = 0;
    target_.emplace(0);
    const int kinds = uses_avx512() ? 2 : 1;
    if (GENERATE_COPY(range(0, kinds)) == 0) SimdTargetScope::avx512_from = INT64_MAX;
    target_.emplace(0);
  }
  ~EachTarget() { SimdTargetScope::avx512_from = usual_; }

 private:
  std::int64_t usual_ = SimdTargetScope::avx512_from;
  std::optional<SimdTargetScope> target_;
};

// The cases of a sweep, but for the few very large ones.
template <class Visit>
void each_case(int count, int count_if_tuned, Visit visit) {
  Declarations declared;
  declared.broadcast = declared.any_axis = true;
  for (const Operator* op : built_in_catalogue().all()) {
    for (const DTypes dtype : op->dtypes) {
      if (std::ranges::count(narrow_floats, dtype.input) == 0) continue;
      const Planner planner(7, *op, dtype, declared, {});
      for (int i = 0; i < (tuned.contains(op->name) ? count_if_tuned : count); ++i) {
        const CaseName name = planner.plan(i, [](const CaseSpec&) { return true; });
        if (spec_of(name).largest_tensor() <= 1 << 14) visit(name);
      }
    }
  }
}

TEST_CASE("a source's SIMD variant gives the same bits") {
  const EachTarget kind;
  each_case(24, 400, [](const CaseName& name) {
    if (!(generate(name) == generate(name, CodePath::scalar))) FAIL_CHECK(name.text());
  });
  CHECK(simd_variant(built_in_catalogue().find("mod").families[0].sources[0].draw) != nullptr);
}

// Of the 4,096 cells of two 6-bit fields. Its mean is 4,095, and its deviation 90.
template <class Pair>
double chi_square(Pair pair) {
  constexpr int samples = 1 << 17;
  std::vector<int> cells(4096);
  for (int i = 0; i < samples; ++i) {
    const auto [a, b] = pair(i);
    ++cells[a % 64 * 64 + b % 64];
  }
  double total = 0;
  for (const int count : cells) total += (count - 32.0) * (count - 32.0) / 32;
  return total;
}

TEST_CASE("an element's words are even, and tell nothing of its others or of its neighbours'") {
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const Key key = Key(seed).with("a");
    const ElementWords first(key, 0);
    const std::pair<ElementWords, int> others[] = {
        {{key, 1}, 0}, {{Key(seed).with("b"), 0}, 0}, {first, 1}, {first, 32}, {first, 1024}};
    for (const auto& other : others) {
      for (const int shift : {0, 13, 26}) {
        const double score = chi_square([&](int i) {
          return std::pair(first(i) >> shift, other.first(i + other.second) >> shift);
        });
        CHECK(std::abs(score - 4095) < 5 * 90);
      }
    }
  }
  const auto weak = [](std::uint32_t i) { return i * ElementWords::stride >> 26; };
  CHECK(chi_square([&](int i) { return std::pair(weak(i), weak(i + 1)); }) > 10'000);
}

// Each result is moved by up to `fraction` times its bound. At 1, some stand at the very edge.
Arrays moved_results(const Case& c, const Accuracy& accuracy, double fraction, Random& random) {
  Arrays outputs;
  for (int output = 0; output < std::ssize(c.op->outputs); ++output) {
    Array& array = outputs.emplace_back(expected_output(c, output));
    const Format& format = array.format();
    const std::vector<Expected> all = expected_of(c, output, accuracy);
    for (std::int64_t i = 0; i < array.size() && format.is_float(); ++i) {
      const double value = format.to_double(array[i]);
      if (!all[i].judged || !std::isfinite(value)) continue;
      const double ulp = format.ulp(value);
      const double bound = (all[i].ulps + 0.5) * ulp + all[i].atol;
      const double share = static_cast<double>(random.between(-1000, 1000)) / 1000 * fraction;
      const double moved = value + all[i].excess * ulp + share * std::max(bound - ulp / 2, 0.0);
      if (format.round(moved) != value) array.set(i, format.from_double(moved));
    }
  }
  return outputs;
}

// One element becomes a near miss, or something that only special rules decide.
void spoil(Arrays& outputs, const Case& c, const Accuracy& accuracy, Random& random) {
  Array& array = outputs.back();
  const Format& format = array.format();
  if (array.size() == 0 || !format.is_float()) return;
  const std::int64_t i = random.between(0, array.size() - 1);
  const Expected wanted = expected_of(c, static_cast<int>(outputs.size()) - 1, accuracy)[i];
  const double value = format.to_double(wanted.bits);
  const double past = 1.001 * wanted.atol + (wanted.ulps + 1) * format.ulp(value);
  array.set(i, format.from_double(random.pick(
                   std::array{value + past, value - past, value + format.ulp(value), -value, 0.0,
                              not_a_number, infinity, format.max(), wanted.step_low})));
}

Accuracy draw_accuracy(Random& random) {
  Accuracy accuracy;
  switch (random.between(0, 11)) {
    case 0: accuracy.ulps = static_cast<double>(random.between(0, 3)); break;
    case 1: accuracy.tolerance = Tolerance{1e-3, random.one_in(2) ? 1e-5 : 0}; break;
    case 2: accuracy.depth = [](std::int64_t n) { return std::min<std::int64_t>(n, 5); }; break;
    case 3: accuracy.any_zero_sign = accuracy.either_step = true; break;
    case 4: accuracy.may_sum = true; break;
    case 5: accuracy.flushes_subnormals = true; break;
    case 6: accuracy.accumulator = random.one_in(2) ? DType::f16 : DType::f64; break;
    case 7: accuracy.multiplier = multipliers[0]; break;
    default: break;
  }
  return accuracy;
}

std::string verdict_text(const Judgement& judgement) {
  const ErrorSummary& errors = judgement.errors;
  std::string text = fmt::format("{} judged, {} not; poison {}", errors.judged, errors.not_judged,
                                 judgement.saw_poison);
  for (const Fault& fault : judgement.faults) {
    text += fmt::format("; {} {} x{} at {}", name_of(fault.cause), fault.site, fault.elements,
                        fault.mismatch.value().index);
  }
  return text;
}

std::string counts_text(const ErrorSummary& errors) {
  std::string text = fmt::format("{} ULP, {} of the bound, atol {}, rtol {};", errors.max_ulps,
                                 errors.max_bound_fraction, errors.atol_needed, errors.rtol_needed);
  for (const std::int64_t count : errors.histogram) text += fmt::format(" {}", count);
  for (const double fraction : errors.by_magnitude) text += fmt::format(" {:.3g}", fraction);
  return text;
}

// A fraction may differ by what a bound's estimate gives away, which moves a few between bins.
bool are_close(const ErrorSummary& a, const ErrorSummary& b) {
  const auto close = [](double x, double y) {
    return x == y || std::abs(x - y) <= 2e-3 * std::max(x, y) + 1e-6;
  };
  std::int64_t moved = 0;
  std::int64_t all = 0;
  for (std::size_t bin = 0; bin < a.histogram.size(); ++bin) {
    moved += std::abs(a.histogram[bin] - b.histogram[bin]);
    all += a.histogram[bin];
  }
  return close(a.max_ulps, b.max_ulps) && close(a.max_bound_fraction, b.max_bound_fraction) &&
         close(a.atol_needed, b.atol_needed) && close(a.rtol_needed, b.rtol_needed) &&
         std::ranges::equal(a.by_magnitude, b.by_magnitude, close) && moved <= 4 + all / 50;
}

TEST_CASE("the pre-check passes only what the scalar path passes, and counts it alike") {
  const EachTarget kind;
  int passed = 0;
  int failed = 0;
  each_case(10, 300, [&](const CaseName& name) {
    Random random{Key(name.seed)};
    const Case c = generate(name);
    const Accuracy accuracy = draw_accuracy(random);
    Arrays outputs =
        moved_results(c, accuracy, random.pick(std::array{0.0, 0.3, 0.9, 1.01}), random);
    if (random.one_in(2)) spoil(outputs, c, accuracy, random);
    PoisonEvidence poison;
    for (const Array& output : outputs)
      poison.first.push_back(output.size() > 0 && random.one_in(8) ? output[0] : 0);
    const Judgement fast = judge(c, outputs, accuracy, poison);
    const Judgement exact = judge(c, outputs, accuracy, poison, CodePath::scalar);
    ++(exact.faults.empty() ? passed : failed);
    if (verdict_text(fast) != verdict_text(exact))
      FAIL_CHECK(name.text() << "\n" << verdict_text(fast) << "\n" << verdict_text(exact));
    if (!are_close(fast.errors, exact.errors))
      FAIL_CHECK(name.text() << "\n"
                             << counts_text(fast.errors) << "\n"
                             << counts_text(exact.errors));
  });
  CHECK(passed > 3000);
  CHECK(failed > 2000);
}

// Else the two tests above would compare the scalar path with itself.
TEST_CASE("the tuned operators offer nearly all of a large case, and the estimates are right") {
  const EachTarget kind;
  if (!has_simd()) return skip("this processor has no SIMD path");
  for (const std::string& op : tuned) {
    for (const Family& family : built_in_catalogue().find(op).families) {
      const std::string overrides = op == "matmul"           ? "@shape0=37x300@shape1=300x50"
                                    : op == "batched_matmul" ? "@shape0=2x9x30@shape1=2x30x5"
                                                             : "@shape0=64x257";
      const Case c = generate(case_named(fmt::format("{}/f32/{}/5{}", op, family.name, overrides)));
      Accuracy accuracy;
      accuracy.sums = SumModel::ideal;
      const std::vector<Expected> all = expected_of(c, 0, accuracy);
      const Format& format = format_of(DType::f32);
      std::int64_t offered = 0;
      std::int64_t wrong = 0;
      const auto precheck = [&](const Estimates& estimates) {
        offered += estimates.where.length;
        for (std::int64_t i = 0; i < estimates.where.length; ++i) {
          const Expected& exact = all[estimates.where[i]];
          const double atol = estimates.atol != nullptr ? estimates.atol[i] : 0;
          const double value = format.round(estimates.exact[i]);
          const bool same = identical(value, format.to_double(exact.bits)) ||
                            (estimates.any_zero_sign && value == format.to_double(exact.bits));
          const bool bounded = atol <= exact.atol * (1 + 1e-9) && atol >= exact.atol * 0.999;
          const bool agree =
              exact.judged ? same && (bounded || std::isnan(value)) : atol == infinity;
          wrong += agree ? 0 : 1;
        }
        return true;
      };
      c.op->reference(c, 0, accuracy)
          ->expect_fast(
              precheck, [](auto, auto) {}, expected_output(c, 0));
      INFO(op << " " << family.name);
      CHECK(offered == std::ssize(all));
      CHECK(wrong == 0);
    }
  }
}

}  // namespace
}  // namespace opsweep::test::fast_path_test
