#define HWY_TARGET_INCLUDE "reference/simd/draws.cpp"
#include "reference/simd/draws.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::simd::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<std::uint32_t> u32;
constexpr std::uint32_t word_lanes = hn::MaxLanes(u32);

void hash(const ElementWords words, std::int64_t first, std::int64_t count, std::int32_t* to) {
  const auto stride = hn::Set(u32, ElementWords::stride);
  auto counter =
      hn::Set(u32, words.start) + hn::Iota(u32, static_cast<std::uint32_t>(first)) * stride;
#pragma GCC unroll 2
  for (std::int64_t i = 0; i < count; i += word_lanes) {
    auto x =
        hn::Xor(counter, hn::ShiftRight<16>(counter)) * hn::Set(u32, ElementWords::multipliers[0]);
    x = hn::Xor(hn::Xor(x, hn::Set(u32, words.middle)), hn::ShiftRight<15>(x)) *
        hn::Set(u32, ElementWords::multipliers[1]);
    hn::Store(hn::BitCast(FullVector(), hn::Xor(x, hn::ShiftRight<15>(x))), FullVector(), to + i);
    counter = counter + hn::Set(u32, ElementWords::stride * word_lanes);
  }
}

}  // namespace

Block::Block(const FillRequest& of, Array& into)
    : request(of),
      array(into),
      format(into.format()),
      partners(of.partner != nullptr ? Runs(into.shape(), of.partner_strides) : Runs({}, {})) {
  // The last vector reads past the elements that there are.
  if (into.size() < block_size && of.partner != nullptr) std::fill_n(partner, block_size, 0);
}

bool Block::next(int word_count) {
  first += count;
  count = std::min(block_size, array.size() - first);
  for (int word = 0; word < word_count; ++word)
    hash({request.key, static_cast<std::uint64_t>(word)}, first, count, words[word]);
  if (request.partner != nullptr) {
    const std::byte* bytes = request.partner->bytes().data();
    if (format.bytes == 4) {
      spread(partners, reinterpret_cast<const std::int32_t*>(bytes), first, count, partner);
    } else {
      PerElement<std::uint16_t> halves;
      spread(partners, reinterpret_cast<const std::uint16_t*>(bytes), first, count, halves);
      std::copy_n(halves, count, partner);
    }
  }
  return count > 0;
}

void Block::put() {
  std::byte* const to = array.bytes().data() + first * format.bytes;
  if (format.bytes == 4) return void(std::memcpy(to, result, count * 4));
  std::copy_n(result, count, reinterpret_cast<std::uint16_t*>(to));
}

}  // namespace opsweep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
