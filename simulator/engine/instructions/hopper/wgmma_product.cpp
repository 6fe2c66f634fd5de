#include "simulator/engine/instructions/hopper/wgmma_product.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "simulator/engine/instructions/fragment_values.hpp"
#include "simulator/engine/machine/tensor_map.hpp"

namespace opsweep::sim {
namespace {

constexpr unsigned line_bytes = 32;
constexpr unsigned chunk_bytes = 16;
constexpr uint8_t warp_rows = 16;

// The manual's layouts, in bytes from the start and before the swizzle.
struct MatrixLayout {
  explicit MatrixLayout(uint64_t descriptor)
      : start(field(descriptor, 0)),
        leading(field(descriptor, 16)),
        stride(field(descriptor, 32)),
        width(descriptor >> 62 == 0 ? 0 : 256 >> (descriptor >> 62)) {}

  static uint32_t field(uint64_t descriptor, unsigned bit) {
    return (descriptor >> bit & 0x3fff) << 4;
  }

  // Of one half of a line, whose terms lie together.
  uint32_t k_major(uint32_t line, uint32_t half) const {
    return line / 8 * stride + (width != 0 ? line % 8 * width + half * chunk_bytes
                                           : line % 8 * chunk_bytes + half * leading);
  }
  // Of term k of the eight lines from `line` on, which have 16 bits each and lie together.
  uint32_t mn_major(uint32_t line, uint32_t k) const {
    if (width == 0) return line / 8 * stride + k % 8 * chunk_bytes + k / 8 * leading;
    return 2 * line % width + 2 * line / width * leading + k % 8 * width + k / 8 * stride;
  }

  uint32_t start, leading, stride, width;
};

template <class T>
void widen_elements(const std::byte* bytes, size_t count, Type type, Tile<T>& values) {
  const auto fill = [&]<class Element>(Element, auto value_of) {
    const auto* elements = reinterpret_cast<const Element*>(bytes);
    tensor_core::for_each_cell(count, [&](size_t i) { values[i] = value_of(elements[i]); });
  };
  if constexpr (std::is_same_v<T, float>) {
    if (type == Type::e4m3) fill(uint8_t{}, [](uint32_t bits) { return E4m3::widen(bits); });
    if (type == Type::e5m2) fill(uint8_t{}, [](uint32_t bits) { return E5m2::widen(bits); });
    if (type == Type::f16) fill(uint16_t{}, [](uint32_t bits) { return F16::widen(bits); });
    if (type == Type::bf16) fill(uint16_t{}, [](uint32_t bits) { return Bf16::widen(bits); });
    if (type == Type::f32) fill(uint32_t{}, [](uint32_t bits) { return f32_of(bits & tf32_bits); });
  } else if (type == Type::s8) {
    fill(int8_t{}, std::identity());
  } else {
    fill(uint8_t{}, std::identity());
  }
}

void count_common_bits(MatrixShape shape, const Tile<double>& a, const Tile<double>& b,
                       Tile<double>& sums) {
  for (size_t at = 0; at < size_t{shape.m} * shape.n; ++at) {
    for (size_t k = 0; k < shape.k; ++k)
      sums[at] += std::popcount(unsigned(a[at / shape.n * shape.k + k]) &
                                unsigned(b[k * shape.n + at % shape.n]));
  }
}

}  // namespace

SharedMatrix::SharedMatrix(const Issuer& issuer, uint64_t descriptor, unsigned first_line,
                           unsigned lines, bool is_transposed)
    : is_transposed_(is_transposed) {
  const MatrixLayout layout(descriptor);
  if (layout.width != 0 && (descriptor >> 49 & 7) != 0)
    issuer.warp.fail_unsimulated(issuer.instruction, issuer.lane,
                                 "a matrix descriptor with a base offset");
  if (layout.width != 0)
    off_pattern_ = {layout.start % (8 * layout.width) / 128 * 128, 8 * layout.width};
  chunks_.resize(lines * line_bytes / chunk_bytes);
  for (uint32_t i = 0; i < chunks_.size(); ++i) {
    const uint32_t offset = is_transposed ? layout.mn_major(first_line + i / 16 * 8, i % 16)
                                          : layout.k_major(first_line + i / 2, i % 2);
    chunks_[i] = {shared_window + swizzled(layout.start + offset, layout.width), chunk_bytes};
  }
  const auto [low, high] = std::ranges::minmax(chunks_, {}, &ByteRange::begin);
  span_ = locate_shared(issuer, low.begin, high.begin + chunk_bytes - low.begin, chunk_bytes,
                        "a wgmma's matrix")
              .span;
}

void SharedMatrix::gather(const std::byte* shared, std::byte* to) const {
  for (size_t i = 0; i < chunks_.size(); ++i) {
    const std::byte* chunk = shared + (chunks_[i].begin - shared_window);
    if (!is_transposed_) {
      std::memcpy(to + i * chunk_bytes, chunk, chunk_bytes);
      continue;
    }
    for (size_t line = 0; line < 8; ++line)
      std::memcpy(to + (i / 16 * 8 + line) * line_bytes + i % 16 * 2, chunk + 2 * line, 2);
  }
}

CellPlaces SharedMatrix::cell_places(const std::byte* shared, unsigned first_line, unsigned lines,
                                     Type type) const {
  CellPlaces places;
  for (unsigned line = first_line; line < first_line + lines; ++line) {
    for (unsigned at = 0; at < line_bytes; at += size_of(type)) {
      const ByteRange& chunk =
          chunks_[is_transposed_ ? line / 8 * 16 + at / 2 : 2 * line + at / chunk_bytes];
      places.push_back(shared + (chunk.begin - shared_window) +
                       (is_transposed_ ? line % 8 * 2 : at % chunk_bytes));
    }
  }
  return places;
}

// A's lines, and then B's.
struct WgmmaProduct::Lines {
  static constexpr size_t b_start = size_t{warp_rows} * line_bytes;
  alignas(32) std::array<std::byte, b_start + size_t{256} * line_bytes> bytes;
};

WgmmaProduct::WgmmaProduct(const Issuer& issuer)
    : warp_(issuer.warp),
      instruction_(issuer.instruction),
      form_(wgmma_form(warp_, instruction_)),
      slots_(issuer.launch().program().operand_lists[instruction_.immediate]),
      adds_((warp_.predicate(instruction_.slots[3]) & 1) != 0),
      b_(issuer, issuer.operand<uint64_t>(instruction_.slots[2]), 0, form_.n(),
         (form_.transposed & 2) != 0) {
  if (form_.has_a_in_registers) return;
  a_.emplace(issuer, issuer.operand<uint64_t>(instruction_.slots[1]),
             warp_.index() % warpgroup_warps * warp_rows, warp_rows, (form_.transposed & 1) != 0);
}

WgmmaProduct::Lines WgmmaProduct::gather(const std::byte* shared) const {
  Lines lines;
  a_ ? a_->gather(shared, lines.bytes.data())
     : (void)std::memset(lines.bytes.data(), 0, Lines::b_start);
  b_.gather(shared, &lines.bytes[Lines::b_start]);
  return lines;
}

// Tells the observers of the first byte that nothing has written.
void WgmmaProduct::notice_garbage() const {
  Block& block = warp_.block();
  const std::byte garbage{warp_.launch().context().memory.garbage()};
  for (const std::span<const ByteRange> chunks :
       {a_ ? a_->chunks() : std::span<const ByteRange>(), b_.chunks()}) {
    for (const ByteRange& chunk : chunks) {
      const uint64_t offset = chunk.begin - shared_window;
      for (uint64_t at = offset; at < offset + chunk.bytes; ++at) {
        if (block.shared_shadow()[at] == garbage &&
            block.shared_memory()[at] == std::byte{poison_byte})
          return warp_.notify_undefined(instruction_, 1, UndefinedEvent::Kind::read,
                                        shared_window + at);
      }
    }
  }
}

bool WgmmaProduct::has_garbage_in_registers() const {
  return std::ranges::any_of(slots_.subspan(adds_ ? 0 : form_.result_registers()), [&](Slot slot) {
    return std::memcmp(warp_.row<std::byte>(slot), warp_.shadow_row<std::byte>(slot),
                       narrow_row_bytes) != 0;
  });
}

void WgmmaProduct::finish() {
  // A warp that has exited has no registers.
  if (warp_.live_lanes() == 0) return;
  const Lines lines = gather(warp_.block().shared_memory());
  const Lines shadow = gather(warp_.block().shared_shadow());
  const bool reads_garbage =
      std::memcmp(&lines, &shadow, Lines::b_start + size_t{form_.n()} * line_bytes) != 0;
  if (reads_garbage) {
    warp_.make_shadow();
    notice_garbage();
  }
  const bool differs = reads_garbage || (warp_.has_shadow() && has_garbage_in_registers());
  multiply(lines);
  if (differs) {
    warp_.swap_with_shadow();
    multiply(shadow);
    warp_.swap_with_shadow();
  } else if (warp_.has_shadow()) {
    for (const Slot slot : slots_.first(form_.result_registers()))
      std::memcpy(warp_.shadow_row<std::byte>(slot), warp_.row<std::byte>(slot), narrow_row_bytes);
  }
}

[[gnu::noinline]] void WgmmaProduct::notify_product(const MatrixProduct& product,
                                                    unsigned first_column, const Slot* results,
                                                    bool is_done) const {
  const std::byte* shared = warp_.block().shared_memory();
  const Slot* registers = slots_.data() + form_.result_registers();
  const CellPlaces sums =
      cell_places(warp_, results, {product.shape, MatrixRole::accumulator, form_.d});
  const ProductEvent event{
      warp_,
      instruction_,
      "wgmma",
      product,
      a_ ? a_->cell_places(shared, 0, warp_rows, form_.a)
         : cell_places(warp_, registers, {product.shape, MatrixRole::a, form_.a}),
      b_.cell_places(shared, first_column, product.shape.n, form_.b),
      adds_ ? sums : CellPlaces(),
      sums};
  warp_.launch().notify(&Observer::on_product, event, is_done);
}

// The result's fragments are those of an mma, one after another, so it is computed as several.
template <class T>
void WgmmaProduct::multiply_as(const Lines& lines) const {
  const uint8_t k = line_bytes / size_of(form_.a);
  Tile<T> a;
  if (const Slot* registers = slots_.data() + form_.result_registers(); form_.has_a_in_registers) {
    read_fragment(warp_, registers, {warp_rows, 8, k}, MatrixRole::a,
                  form_.a == Type::b8 ? Type::u8 : form_.a, a);
  } else {
    widen_elements(lines.bytes.data(), warp_rows * k, form_.a, a);
  }
  if (form_.negates) tensor_core::for_each_cell(warp_rows * k, [&](size_t i) { a[i] = -a[i]; });

  const Slot* results = slots_.data();
  const unsigned most = a.size() / std::max(k, warp_rows);
  for (unsigned first = 0; first < form_.n(); first += most) {
    const uint8_t n = std::min(most, form_.n() - first);
    const MatrixProduct product{{warp_rows, n, k}, form_.d, form_.a,
                                form_.b,           form_.d, form_.saturates};
    Tile<T> columns;
    widen_elements(&lines.bytes[Lines::b_start + size_t{first} * line_bytes], n * k, form_.b,
                   columns);
    Tile<T> b;
    for (size_t column = 0; column < n; ++column) {
      for (size_t term = 0; term < k; ++term) b[term * n + column] = columns[column * k + term];
    }
    Tile<T> sums;
    if (const Slot* addends = results; adds_) {
      read_fragment(warp_, addends, product.shape, MatrixRole::accumulator, form_.d, sums);
    } else {
      sums.fill(0);
    }
    if constexpr (std::is_same_v<T, float>) {
      tensor_core::accumulate(warp_.launch().context().architecture.tensor_core, product, a, b,
                              sums);
    } else {
      (form_.a == Type::b8 ? count_common_bits : accumulate_exactly)(product.shape, a, b, sums);
    }
    const Slot* const written = results;
    if (warp_.is_traced()) notify_product(product, first, written, false);
    write_result(warp_, results, product, sums);
    if (warp_.is_traced()) notify_product(product, first, written, true);
  }
}

void WgmmaProduct::multiply(const Lines& lines) const {
  if (form_.d == Type::s32) return call_vectorised([&] { multiply_as<double>(lines); });
  call_vectorised([&] { multiply_as<float>(lines); });
}

}  // namespace opsweep::sim
