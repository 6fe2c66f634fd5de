// A SIMD matrix product. Eigen fixes its instruction set at compile time, so it cannot serve here.

#include "reference/simd/sum_rule.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::simd::HWY_NAMESPACE {

constexpr int tile_rows = 4;
constexpr int tile_vectors = 3;

constexpr std::int64_t rounded_up(std::int64_t n, std::int64_t to) {
  return (n + to - 1) / to * to;
}

// A matrix with room for full tiles. Its rows are a little further apart than that, since a power
// of two would put a column in few of the cache's sets.
template <class T>
struct Padded {
  void reshape(std::int64_t row_count, std::int64_t column_count) {
    rows = row_count;
    columns = column_count;
    pitch = rounded_up(columns, tile_vectors * f32_width) | f32_width;
    const std::int64_t room = rounded_up(rows, tile_rows) * pitch;
    if (std::ssize(elements) < room) elements = std::vector<T>(room);
  }

  T* operator[](std::int64_t row) { return elements.data() + row * pitch; }
  const T* operator[](std::int64_t row) const { return elements.data() + row * pitch; }

  std::int64_t rows = 0, columns = 0, pitch = 0;
  std::vector<T> elements;  // past the rows and columns, whatever was there before
};

// What a product is taken of: the values, their magnitudes, or 1 for each that is not 0.
enum class Transform { value, magnitude, nonzero };

template <class T, Transform Of>
class Multiplication {
 public:
  // A panel of b is laid out afresh for each call, which is quicker than fetching a kept one.
  void multiply(const Padded<float>& a, const Padded<float>& b) {
    left_.reshape(a.rows, a.columns);
    for (std::int64_t i = 0; i < a.rows; ++i) {
      for (std::int64_t k = 0; k < a.columns; k += lanes) convert(a[i] + k, left_[i] + k);
    }
    result.reshape(a.rows, b.columns);
    alignas(64) T panel[depth_step * panel_width];
    for (std::int64_t from = 0; from < b.rows; from += depth_step) {
      const std::int64_t depth = std::min(depth_step, b.rows - from);
      for (std::int64_t j = 0; j < b.columns; j += panel_width) {
        pack(b[from] + j, b.pitch, depth, panel);
        for (std::int64_t i = 0; i < a.rows; i += tile_rows)
          add_tile(left_[i] + from, left_.pitch, panel, depth, from > 0, result[i] + j);
      }
    }
  }

  Padded<T> result;

 private:
  static constexpr hn::ScalableTag<T> tag{};
  static constexpr std::int64_t lanes = hn::MaxLanes(tag);
  static constexpr std::int64_t panel_width = tile_vectors * lanes;
  static constexpr std::int64_t depth_step = 256;  // so that a panel stays in the first-level cache

  static HWY_INLINE void convert(const float* from, T* to) {
    constexpr hn::Rebind<float, decltype(tag)> floats;
    auto x = hn::LoadU(floats, from);
    if constexpr (Of == Transform::magnitude) x = hn::Abs(x);
    if constexpr (Of == Transform::nonzero)
      x = hn::IfThenZeroElse(x == hn::Zero(floats), hn::Set(floats, 1));
    if constexpr (std::is_same_v<T, float>) {
      hn::StoreU(x, tag, to);
    } else {
      hn::StoreU(hn::PromoteTo(tag, x), tag, to);
    }
  }

  static HWY_NOINLINE void pack(const float* b, std::int64_t pitch, std::int64_t depth, T* panel) {
    for (std::int64_t k = 0; k < depth; ++k, b += pitch, panel += panel_width) {
#pragma GCC unroll 3
      for (int i = 0; i < tile_vectors; ++i) convert(b + i * lanes, panel + i * lanes);
    }
  }

  HWY_NOINLINE void add_tile(const T* a, std::int64_t a_pitch, const T* b, std::int64_t depth,
                             bool begun, T* y) const {
    constexpr int count = tile_rows * tile_vectors;
    const std::int64_t y_pitch = result.pitch;
    hn::Vec<decltype(tag)> sums[count];
#pragma GCC unroll 12
    for (int i = 0; i < count; ++i) {
      sums[i] = begun ? hn::LoadU(tag, y + i / tile_vectors * y_pitch + i % tile_vectors * lanes)
                      : hn::Zero(tag);
    }
    for (std::int64_t k = 0; k < depth; ++k, b += panel_width) {
#pragma GCC unroll 12
      for (int i = 0; i < count; ++i) {
        sums[i] = hn::MulAdd(hn::Set(tag, a[i / tile_vectors * a_pitch + k]),
                             hn::Load(tag, b + i % tile_vectors * lanes), sums[i]);
      }
    }
#pragma GCC unroll 12
    for (int i = 0; i < count; ++i)
      hn::StoreU(sums[i], tag, y + i / tile_vectors * y_pitch + i % tile_vectors * lanes);
  }

  Padded<T> left_;
};

}  // namespace opsweep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
