// The bound of reference/product.cpp, for operands that are not narrowed. Eigen chooses its vectors
// as it is compiled, so the products are made here.

#include "reference/vector/references.hpp"

#include "core/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::lanes {
namespace {

using reference::Work;

constexpr int tile_rows = 4;
constexpr int tile_vectors = 3;
constexpr std::int64_t depth_step = 256;          // so that a panel stays in the first-level cache
constexpr std::int64_t block_elements = 1 << 14;  // of the result, judged at once
constexpr std::int64_t most_elements = 1 << 22;   // in b, which is held three times over
constexpr std::int64_t longest_sum = 1 << 14;     // whose sizes a float adds up to 0.1%
constexpr std::int64_t panel_multiple = 48;       // every type's panels divide it

std::int64_t rounded_up(std::int64_t n, std::int64_t to) { return (n + to - 1) / to * to; }

// What a product is taken of: the values in double, or their sizes or presence in float.
enum class Aspect { value, size, presence };

template <Aspect Of>
struct Multiplication {
  using T = std::conditional_t<Of == Aspect::value, double, float>;
  static constexpr hn::ScalableTag<T> tag{};
  static constexpr std::int64_t lanes = hn::MaxLanes(tag);
  static constexpr std::int64_t panel = tile_vectors * lanes;

  static HWY_INLINE void convert(const double* from, T* to) {
    const Doubles x = load(from);
    if constexpr (Of == Aspect::value) {
      store(x, to);
    } else {
      const Doubles y = Of == Aspect::size ? hn::Abs(x) : hn::IfThenZeroElse(x == all(0), all(1));
      hn::StoreU(hn::DemoteTo(f32_half, y), f32_half, to);
    }
  }

  // One row of b, whose length is padded with zeros, into each panel.
  void pack(const double* row, std::int64_t at, std::int64_t k, std::int64_t padded) {
    right.resize(std::max<std::size_t>(right.size(), k * padded));
    for (std::int64_t j = 0; j < padded; j += panel) {
      for (std::int64_t i = 0; i < panel; i += width)
        convert(row + j + i, &right[j * k + at * panel + i]);
    }
  }

  void multiply(const double* a, std::int64_t rows, std::int64_t n, std::int64_t k,
                std::int64_t padded) {
    rows = rounded_up(rows, tile_rows);
    left.resize(std::max<std::size_t>(left.size(), rows * k + vector_slack));
    for (std::int64_t i = 0; i < rows * k; i += width) convert(a + i, &left[i]);
    result.assign(rows * padded, 0);
    for (std::int64_t from = 0; from < k; from += depth_step) {
      for (std::int64_t j = 0; j < n; j += panel) {
        for (std::int64_t i = 0; i < rows; i += tile_rows) {
          add_tile(&left[i * k + from], k, &right[j * k + from * panel],
                   std::min(depth_step, k - from), &result[i * padded + j], padded);
        }
      }
    }
  }

  static HWY_NOINLINE void add_tile(const T* a, std::int64_t a_pitch, const T* b,
                                    std::int64_t depth, T* y, std::int64_t y_pitch) {
    hn::Vec<decltype(tag)> sums[tile_rows * tile_vectors];
#pragma GCC unroll 12
    for (int i = 0; i < tile_rows * tile_vectors; ++i)
      sums[i] = hn::LoadU(tag, y + i / tile_vectors * y_pitch + i % tile_vectors * lanes);
    for (std::int64_t k = 0; k < depth; ++k, b += panel) {
#pragma GCC unroll 12
      for (int i = 0; i < tile_rows * tile_vectors; ++i) {
        sums[i] = hn::MulAdd(hn::Set(tag, a[i / tile_vectors * a_pitch + k]),
                             hn::LoadU(tag, b + i % tile_vectors * lanes), sums[i]);
      }
    }
#pragma GCC unroll 12
    for (int i = 0; i < tile_rows * tile_vectors; ++i)
      hn::StoreU(sums[i], tag, y + i / tile_vectors * y_pitch + i % tile_vectors * lanes);
  }

  std::vector<T> left, right, result;
};

// What is known of some elements of an operand.
struct Survey {
  HWY_INLINE Survey() {}  // NOLINT(modernize-use-equals-default): an implicit one has no vectors

  std::int64_t zeros = 0;
  Doubles largest = all(0);
  Doubles least = all(1);
  Doubles signs = all(0);

  bool has_signs() const { return any(hn::CopySign(all(1), signs) < all(0)); }

  // A product or a sum of sizes could leave a float's normal range.
  bool is_extreme() const { return any(hn::Or(largest > all(0x1p50), least < all(0x1p-50))); }

  // Gives the largest power of two that divides each; infinity for 0 and NaN.
  HWY_INLINE Doubles add(Doubles x, Which counted) {
    const Doubles size = hn::Abs(x);
    const Which present = size > all(0);
    zeros += static_cast<std::int64_t>(hn::CountTrue(f64, hn::And(counted, x == all(0))));
    largest = hn::Max(largest, hn::IfThenElseZero(present, size));
    least = hn::Min(least, hn::IfThenElse(present, size, all(1)));
    signs = hn::Or(signs, x);
    const auto bits = hn::BitCast(u64, size);
    const Doubles lowest = size - hn::BitCast(f64, hn::And(bits, bits - hn::Set(u64, 1)));
    const Doubles unit = hn::IfThenElse(size == hn::And(size, all(infinity)), size, lowest);
    return hn::IfThenElse(hn::And(counted, present), unit, all(infinity));
  }
};

class Products {
 public:
  // Whether b is of the kind that this can take.
  bool take_right(const Work<double>& work, const Product& p) {
    padded_ = rounded_up(p.n, panel_multiple);
    Survey right;
    units_.assign(padded_, infinity);
    line_.assign(padded_, 0);
    for (std::int64_t k = 0; k < p.k; ++k) {
      widen(work.input(1), {p.b + k * p.n, p.n}, line_.data());
      for (std::int64_t j = 0; j < p.n; j += width) {
        const Doubles unit = right.add(load(&line_[j]), hn::FirstN(f64, p.n - j));
        store(hn::Min(unit, load(&units_[j])), &units_[j]);
      }
      values_.pack(line_.data(), k, p.k, padded_);
      sizes_.pack(line_.data(), k, p.k, padded_);
    }
    for (std::int64_t k = 0; k < p.k && right.zeros > 0; ++k) {
      widen(work.input(1), {p.b + k * p.n, p.n}, line_.data());
      counts_.pack(line_.data(), k, p.k, padded_);
    }
    right_ = {right.zeros > 0, right.has_signs(), largest(right.largest),
              *std::min_element(units_.begin(), units_.end())};
    return !right.is_extreme();
  }

  bool sift(const Work<double>& work, const Product& p) {
    left_.assign(rounded_up(p.m, tile_rows) * p.k + vector_slack, 0);
    widen(work.input(0), {p.a, p.m * p.k}, left_.data());
    rows_.resize(p.m);
    Survey left;
    for (std::int64_t i = 0; i < p.m; ++i) {
      const std::int64_t zeros = left.zeros;
      Doubles unit = all(infinity);
      for (std::int64_t k = 0; k < p.k; k += width)
        unit = hn::Min(unit, left.add(load(&left_[i * p.k + k]), hn::FirstN(f64, p.k - k)));
      rows_[i] = {-largest(hn::Neg(unit)), static_cast<double>(p.k - (left.zeros - zeros))};
    }
    if (left.is_extreme()) return false;
    values_.multiply(left_.data(), p.m, p.n, p.k, padded_);
    // Sums that are all probes need no more, and a sum of one term is its own size.
    const double terms = std::ranges::max(rows_, {}, &Line::terms).terms;
    const double unit = std::ranges::min(rows_, {}, &Line::unit).unit * right_.unit;
    const bool probes = terms * largest(left.largest) * right_.largest < 0x1p24 * unit;
    const bool has_signs = !probes && terms > 1 && (left.has_signs() || right_.has_signs);
    const bool counted = !probes && right_.has_zeros;
    if (has_signs) sizes_.multiply(left_.data(), p.m, p.n, p.k, padded_);
    if (counted) counts_.multiply(left_.data(), p.m, p.n, p.k, padded_);
    bound(work, p, has_signs, counted);
    return work.offer({p.y, p.m * p.n}, exact_.data(), errors_.data());
  }

 private:
  static HWY_INLINE Doubles read(const float& first) {
    return hn::PromoteTo(f64, hn::LoadU(f32_half, &first));
  }

  // Total::result. Sizes that were added in float may be a little high, so they are taken down.
  void bound(const Work<double>& work, const Product& p, bool has_signs, bool counted) {
    const reference::Arithmetic& in = work.arithmetic;
    exact_.resize(std::max<std::size_t>(exact_.size(), p.m * p.n + vector_slack));
    errors_.resize(exact_.size());
    const Doubles depth = all(in.depth(p.k));
    const Doubles at_least = all(has_signs ? 1 - static_cast<double>(p.k) * in.u : 1);
    const Doubles last_rounding = all(1 + 2 * work.format().roundoff());
    for (std::int64_t i = 0; i < p.m; ++i) {
      for (std::int64_t j = 0, at = i * padded_; j < p.n; j += width, at += width) {
        const Doubles value = load(&values_.result[at]);
        const Doubles sizes = has_signs ? read(sizes_.result[at]) * at_least : hn::Abs(value);
        const Doubles terms = counted ? read(counts_.result[at]) : all(rows_[i].terms);
        const Which fits = hn::PromoteTo(f64, hn::DemoteTo(f32_half, value)) == value;
        const Which probe = hn::Or(sizes < all(0x1p24 * rows_[i].unit) * load(&units_[j]),
                                   hn::And(terms == all(1), fits));
        const Doubles error =
            hn::MulAdd(hn::Min(depth, terms) * all(2 * in.u), sizes, terms * all(2 * in.tiny));
        store(value, &exact_[i * p.n + j]);
        store(hn::IfThenZeroElse(probe, error * last_rounding), &errors_[i * p.n + j]);
      }
    }
  }

  struct Line {
    double unit, terms;
  };

  Multiplication<Aspect::value> values_;
  Multiplication<Aspect::size> sizes_;
  Multiplication<Aspect::presence> counts_;
  std::int64_t padded_ = 0;
  struct {
    bool has_zeros, has_signs;
    double largest, unit;
  } right_{};
  std::vector<double> units_, line_, left_, exact_, errors_;
  std::vector<Line> rows_;
};

}  // namespace

void sift_product(const Work<double>& work, const Product& product,
                  const std::function<void(const Product&)>& exactly) {
  thread_local Products products;
  const auto [m, n, k, a, b, y] = product;
  if (work.arithmetic.accuracy.multiplier || m * n * k == 0 || k > longest_sum ||
      rounded_up(n, panel_multiple) * k > most_elements || !products.take_right(work, product)) {
    return exactly(product);
  }
  const std::int64_t step =
      rounded_up(std::max<std::int64_t>(block_elements / std::max(n, k), 32), tile_rows);
  for (std::int64_t first = 0; first < m; first += step) {
    const Product part{std::min(step, m - first), n, k, a + first * k, b, y + first * n};
    // One refusal is seldom alone, and the exact way pays for b each time that it starts.
    if (!products.sift(work, part)) return exactly({m - first, n, k, part.a, b, part.y});
  }
}

}  // namespace opsweep::lanes
HWY_AFTER_NAMESPACE();
