// The SIMD variant of bound/product.cpp, for operands that are not narrowed.

#include "reference/simd/references.hpp"

#define HWY_TARGET_INCLUDE "reference/simd/product.cpp"
#include "reference/simd/multiplication.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::simd::HWY_NAMESPACE {
namespace {

using reference::ReferenceContext;

constexpr std::int64_t precheck_elements = 1 << 9;  // of the result, judged at once
constexpr std::int64_t most_elements = 1 << 25;     // in b, which is copied
constexpr std::int64_t longest_sum = 1 << 14;       // whose magnitudes a float adds up within 0.1%

HWY_INLINE Floats floats(double x) { return hn::Set(f32, static_cast<float>(x)); }

// Puts 0 in place of each infinity, and returns infinity in those lanes: their sums are not judged.
HWY_INLINE Floats take_infinities(float* at, std::int64_t count) {
  const Floats x = hn::LoadU(f32, at);
  const auto infinite = hn::And(hn::FirstN(f32, count), hn::Abs(x) == floats(infinity));
  if (!hn::AllFalse(f32, infinite)) hn::StoreU(hn::IfThenZeroElse(infinite, x), f32, at);
  return hn::IfThenElseZero(infinite, floats(infinity));
}

// What is known of some elements of an operand.
struct OperandStats {
  HWY_INLINE OperandStats() {
  }  // NOLINT(modernize-use-equals-default): an implicit one has no vectors

  std::int64_t zeros = 0;
  Floats most = floats(0);
  Floats least = floats(1);
  Floats signs = floats(0);

  double largest() const { return hn::GetLane(hn::MaxOfLanes(f32, most)); }
  bool has_signs() const { return !hn::AllFalse(i32, hn::BitCast(i32, signs) < hn::Zero(i32)); }

  // A product or a sum of magnitudes could leave a float's normal range.
  bool is_extreme() const {
    return !hn::AllFalse(f32, hn::Or(most > floats(0x1p50), least < floats(0x1p-50)));
  }

  // Takes in up to `count` elements, and returns each one's lowest set bit; infinity for 0 and NaN.
  HWY_INLINE Floats add(const float* from, std::int64_t count) {
    Floats x = hn::LoadU(f32, from);
    if (count < f32_width) {
      x = hn::IfThenElseZero(hn::FirstN(f32, count), x);
      zeros -= f32_width - count;
    }
    const Floats magnitude = hn::Abs(x);
    const auto present = magnitude > floats(0);
    zeros += static_cast<std::int64_t>(hn::CountTrue(f32, x == floats(0)));
    most = hn::Max(most, hn::IfThenElseZero(present, magnitude));
    least = hn::Min(least, hn::IfThenElse(present, magnitude, floats(1)));
    signs = hn::Or(signs, x);
    const auto bits = hn::BitCast(i32, magnitude);
    const Floats lowest = magnitude - hn::BitCast(f32, hn::And(bits, bits - hn::Set(i32, 1)));
    const Floats unit =
        hn::IfThenElse(magnitude == hn::And(magnitude, floats(infinity)), magnitude, lowest);
    return hn::IfThenElse(present, unit, floats(infinity));
  }
};

// Line::largest and Line::lifted of bound/product.cpp, for the elements in each lane.
struct LineStats {
  Floats largest, lifted;

  HWY_INLINE void add(const float* from, std::int64_t count, double least_normal) {
    const Floats magnitude = hn::Abs(hn::LoadU(f32, from));
    const auto present = hn::And(hn::FirstN(f32, count), magnitude > floats(0));
    const Floats least = floats(least_normal);
    largest = hn::Max(largest, hn::IfThenElseZero(present, magnitude));
    lifted = lifted + hn::IfThenElseZero(hn::And(present, magnitude < least), least);
  }
};

class Products {
 public:
  // Whether b is of the kind that this can take.
  bool take_right(const ReferenceContext<double>& ctx, const Product& p) {
    b_.reshape(p.k, p.n);
    units_.assign(b_.pitch, static_cast<float>(infinity));
    largest_.assign(b_.pitch, 0);
    lifted_.assign(b_.pitch, 0);
    unbounded_.assign(b_.pitch, 0);
    least_normal_ = reference::least_normal_factor(ctx.arithmetic);
    OperandStats right;
    for (std::int64_t k = 0; k < p.k; ++k) {
      float* const row = b_[k];
      float* const units = units_.data();
      widen(ctx.input(1), {p.b + k * p.n, p.n}, row);
      for (std::int64_t j = 0; j < p.n; j += f32_width) {
        const Floats found = take_infinities(row + j, p.n - j);
        hn::StoreU(hn::LoadU(f32, &unbounded_[j]) + found, f32, &unbounded_[j]);
      }
      for (std::int64_t j = 0, n = p.n; j < n; j += f32_width)
        hn::StoreU(hn::Min(right.add(row + j, n - j), hn::LoadU(f32, units + j)), f32, units + j);
      for (std::int64_t j = 0; j < p.n && least_normal_ > 0; j += f32_width) {
        LineStats columns{hn::LoadU(f32, &largest_[j]), hn::LoadU(f32, &lifted_[j])};
        columns.add(row + j, p.n - j, least_normal_);
        hn::StoreU(columns.largest, f32, &largest_[j]);
        hn::StoreU(columns.lifted, f32, &lifted_[j]);
      }
    }
    right_ = {right.zeros > 0, right.has_signs(), std::ranges::max(lifted_) > 0, right.largest(),
              std::ranges::min(units_)};
    return !right.is_extreme();
  }

  // Returns the number of rows that passed the pre-check.
  std::int64_t precheck_rows(const ReferenceContext<double>& ctx, const Product& p) {
    a_.reshape(p.m, p.k);
    rows_.resize(p.m);
    OperandStats left;
    for (std::int64_t i = 0; i < p.m; ++i) {
      float* const row = a_[i];
      widen(ctx.input(0), {p.a + i * p.k, p.k}, row);
      const std::int64_t zeros = left.zeros;
      Floats unit = floats(infinity), unbounded = floats(0);
      for (std::int64_t k = 0; k < p.k; k += f32_width) {
        unbounded = unbounded + take_infinities(row + k, p.k - k);
        unit = hn::Min(unit, left.add(row + k, p.k - k));
      }
      LineStats line{floats(0), floats(0)};
      for (std::int64_t k = 0; k < p.k && least_normal_ > 0; k += f32_width)
        line.add(row + k, p.k - k, least_normal_);
      rows_[i] = {hn::GetLane(hn::MinOfLanes(f32, unit)),
                  static_cast<double>(p.k - (left.zeros - zeros)),
                  hn::GetLane(hn::MaxOfLanes(f32, line.largest)),
                  hn::GetLane(hn::SumOfLanes(f32, line.lifted)),
                  hn::GetLane(hn::SumOfLanes(f32, unbounded))};
    }
    if (left.is_extreme()) return 0;
    // If every sum is an exact probe, float is enough and no magnitudes or counts are needed. With
    // one term, or no negative ones, S is the magnitude of the result.
    const double terms = std::ranges::max(rows_, {}, &Line::terms).terms;
    const double unit = std::ranges::min(rows_, {}, &Line::unit).unit * right_.unit;
    const bool subnormals =
        right_.has_subnormals || std::ranges::max(rows_, {}, &Line::lifted).lifted > 0;
    const bool probes = !subnormals && terms * left.largest() * right_.largest < 0x1p24 * unit;
    const Computed computed{probes, !probes && terms > 1 && (left.has_signs() || right_.has_signs),
                            !probes && right_.has_zeros, subnormals};
    computed.in_float ? probes_.multiply(a_, b_) : values_.multiply(a_, b_);
    if (computed.magnitudes) magnitudes_.multiply(a_, b_);
    if (computed.counts) counts_.multiply(a_, b_);

    const std::int64_t step = std::max<std::int64_t>(precheck_elements / p.n, 1);
    exact_.resize(std::max<std::size_t>(exact_.size(), step * p.n + simd_padding));
    errors_.resize(exact_.size());
    for (std::int64_t first = 0; first < p.m; first += step) {
      const std::int64_t count = std::min(step, p.m - first);
      bound(ctx, computed, first, count);
      if (!ctx.precheck({p.y + first * p.n, count * p.n}, exact_.data(), errors_.data()))
        return first;
    }
    return p.m;
  }

 private:
  struct Line {
    double unit, terms, largest, lifted, unbounded;
  };

  struct Computed {
    bool in_float, magnitudes, counts, subnormals;
  };

  static HWY_INLINE Doubles read(const float* first) {
    return hn::PromoteTo(f64, hn::LoadU(f32_half, first));
  }

  // As in bound/tensor_core.hpp, for the columns from j on.
  HWY_INLINE Doubles subnormal_loss(const Line& row, std::int64_t j, Doubles terms) const {
    const Doubles lifted =
        splat(row.lifted) * read(&largest_[j]) + read(&lifted_[j]) * splat(row.largest);
    const Mask cuts =
        lifted * splat(reference::alignment_grid) > splat(row.unit) * read(&units_[j]);
    return hn::IfThenElseZero(hn::And(cuts, terms > splat(1)),
                              lifted * splat(reference::alignment_loss));
  }

  // As SumBound::result. S was added up in float and may be too high by k u, so it is reduced by
  // that: an estimate may never be wider than the scalar bound.
  void bound(const ReferenceContext<double>& ctx, Computed computed, std::int64_t first,
             std::int64_t count) {
    const reference::Arithmetic& arith = ctx.arithmetic;
    const std::int64_t n = b_.columns;
    const reference::SumRule rule(arith, arith.depth(b_.rows), reference::Addition::truncated);
    const Doubles last_rounding = splat(reference::last_rounding_factor(ctx.format()));
    const Doubles at_least = splat(1 - static_cast<double>(b_.rows) * arith.u);
    const float* const units = units_.data();
    for (std::int64_t i = first; i < first + count; ++i) {
      double* const exact = &exact_[(i - first) * n];
      double* const errors = &errors_[(i - first) * n];
      const double* const values = computed.in_float ? nullptr : values_.result[i];
      const float* const probes = computed.in_float ? probes_.result[i] : nullptr;
      const float* const all_magnitudes = computed.magnitudes ? magnitudes_.result[i] : nullptr;
      const float* const counts = computed.counts ? counts_.result[i] : nullptr;
      const Line row = rows_[i];
      for (std::int64_t j = 0; j < n; j += width) {
        const Doubles value = computed.in_float ? read(probes + j) : load(values + j);
        const Doubles magnitudes =
            computed.magnitudes ? read(all_magnitudes + j) * at_least : hn::Abs(value);
        const Doubles terms = computed.counts ? read(counts + j) : splat(row.terms);
        Mask probe = magnitudes < splat(rule.exact_units * row.unit) * read(units + j);
        if (computed.counts || row.terms == 1) {
          const Mask fits = hn::PromoteTo(f64, hn::DemoteTo(f32_half, value)) == value;
          probe = hn::Or(probe, hn::And(terms == splat(1), fits));
        }
        // The terms bring no error. The compiler can drop an addition of -0, and not one of +0.
        const Doubles additions = ideal_additions(rule, hn::Abs(value), magnitudes, terms);
        Doubles error =
            hn::IfThenZeroElse(probe, sum_error(rule, magnitudes, splat(-0.0), terms, additions));
        if (computed.subnormals) error = error + subnormal_loss(row, j, terms);
        store(value, exact + j);
        const Doubles unbounded = splat(row.unbounded) + read(&unbounded_[j]);
        store(hn::IfThenElse(unbounded > splat(0), unbounded, error * last_rounding), errors + j);
      }
    }
  }

  Padded<float> a_, b_;
  Multiplication<double, Transform::value> values_;
  Multiplication<float, Transform::value> probes_;
  Multiplication<float, Transform::magnitude> magnitudes_;
  Multiplication<float, Transform::nonzero> counts_;
  struct {
    bool has_zeros, has_signs, has_subnormals;
    double largest, unit;
  } right_{};
  double least_normal_ = 0;
  std::vector<float> units_, largest_, lifted_, unbounded_;  // of b's columns
  std::vector<Line> rows_;                                   // of a
  std::vector<double> exact_, errors_;
};

}  // namespace

void precheck_any_product(const ReferenceContext<double>& ctx, const Product& product,
                          const std::function<void(const Product&)>& scalar_path) {
  const auto [m, n, k, a, b, y] = product;
  const std::int64_t pitch = n + 4 * f32_width;  // or less
  // A thread keeps its buffers for the next case, unless they are large.
  thread_local Products kept;
  Products temporary;
  Products& products = pitch * k <= 1 << 21 ? kept : temporary;
  if (ctx.arithmetic.accuracy.multiplier || m * n * k == 0 || k > longest_sum ||
      pitch * std::max<std::int64_t>(k, 64) > most_elements || !products.take_right(ctx, product)) {
    return scalar_path(product);
  }
  // Enough rows at once to repay laying out b, unless they are very long.
  const std::int64_t step = rounded_up(std::min<std::int64_t>(64, (1 << 20) / pitch), tile_rows);
  for (std::int64_t first = 0; first < m; first += step) {
    const std::int64_t rows = std::min(step, m - first);
    const std::int64_t end =
        first + products.precheck_rows(ctx, {rows, n, k, a + first * k, b, y + first * n});
    // One failed block is seldom alone, and the scalar path prepares b each time that it starts.
    if (end < first + rows) return scalar_path({m - end, n, k, a + end * k, b, y + end * n});
  }
}

}  // namespace opsweep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsweep::simd {

void precheck_product(const reference::ReferenceContext<double>& ctx, const Product& product,
                      const std::function<void(const Product&)>& scalar_path) {
  OPSWEEP_SIMD(precheck_any_product)(ctx, product, scalar_path);
}

}  // namespace opsweep::simd
#endif
