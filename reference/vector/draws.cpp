#include "reference/vector/draws.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::lanes {
namespace {

constexpr hn::ScalableTag<std::uint32_t> u32;
using Words = hn::Vec<decltype(u32)>;
constexpr std::int64_t word_lanes = hn::MaxLanes(u32);
constexpr int rounds = 7;

// A Philox counter in the even lanes, which are those that a widening multiply reads. The odd lanes
// hold whatever they come to.
struct Counter {
  Words v[4];

  HWY_INLINE void round(Words first_key, Words second_key) {
    const auto left = hn::MulEven(v[0], hn::Set(u32, PHILOX_M4x32_0));
    const auto right = hn::MulEven(v[2], hn::Set(u32, PHILOX_M4x32_1));
    v[0] = hn::Xor(hn::Shuffle2301(hn::BitCast(u32, right)), hn::Xor(v[1], first_key));
    v[2] = hn::Xor(hn::Shuffle2301(hn::BitCast(u32, left)), hn::Xor(v[3], second_key));
    v[1] = hn::BitCast(u32, right);
    v[3] = hn::BitCast(u32, left);
  }
};

// Key::block(stream, position) for each of the block's streams, which are below 2^32.
void philox(Block& block, std::uint32_t position) {
  Words keys[rounds][2];
  const std::uint64_t key = block.filling.key.value();
  for (std::uint32_t round = 0; round < rounds; ++round) {
    keys[round][0] = hn::Set(u32, static_cast<std::uint32_t>(key) + round * PHILOX_W32_0);
    keys[round][1] = hn::Set(u32, static_cast<std::uint32_t>(key >> 32) + round * PHILOX_W32_1);
  }
  const Words zero = hn::Zero(u32);
  const std::int64_t count = block.count;
  const std::int64_t first = block.first;
  for (std::int64_t at = 0; at < count; at += 2 * word_lanes) {
    // Four at once, or each would wait for its own multiplications.
    Counter counters[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const auto stream = static_cast<std::uint32_t>(first + at + i / 2 * word_lanes + i % 2);
      counters[i] = {{hn::Iota(u32, 0) + hn::Set(u32, stream), zero, hn::Set(u32, position), zero}};
    }
#pragma GCC unroll 7
    for (const auto& [first_key, second_key] : keys) {
#pragma GCC unroll 4
      for (Counter& counter : counters) counter.round(first_key, second_key);
    }
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < 8; ++i) {
      const Words even = counters[i / 4 * 2].v[i % 4];
      const Words odd = hn::Shuffle2301(counters[i / 4 * 2 + 1].v[i % 4]);
      hn::Store(hn::BitCast(Whole(), hn::OddEven(odd, even)), Whole(),
                block.words[4L * position + i % 4] + at + i / 4 * word_lanes);
    }
  }
}

}  // namespace

Block::Block(const Filling& of, Array& into)
    : filling(of),
      array(into),
      format(into.format()),
      partners(of.partner != nullptr ? Runs(into.shape(), of.partner_strides) : Runs({}, {})) {
  // The last vector reads past the elements that there are.
  if (into.size() < block_size || of.partner == nullptr) std::fill_n(partner, block_size, 0);
}

bool Block::next(int word_count) {
  first += count;
  count = std::min(block_size, array.size() - first);
  for (int word = 0; word < word_count; word += 4) philox(*this, word / 4);
  if (filling.partner != nullptr) {
    const std::byte* bytes = filling.partner->bytes().data();
    if (format.bytes == 4) {
      partners.spread(reinterpret_cast<const std::int32_t*>(bytes), first, count, partner);
    } else {
      partners.spread(reinterpret_cast<const std::uint16_t*>(bytes), first, count, partner);
    }
  }
  return count > 0;
}

void Block::put() {
  std::byte* const to = array.bytes().data() + first * format.bytes;
  if (format.bytes == 4) return void(std::memcpy(to, result, count * 4));
  std::copy_n(result, count, reinterpret_cast<std::uint16_t*>(to));
}

}  // namespace opsweep::lanes
HWY_AFTER_NAMESPACE();
