// A counter-based random stream. What it returns is part of every case's meaning, so it uses
// integer arithmetic alone and must never change.
#pragma once

#include <Random123/philox.h>

#include <cstdint>
#include <iterator>
#include <string_view>

namespace opsweep {

// Names a set of streams. Keys made for different purposes are unrelated.
class Key {
 public:
  explicit Key(std::uint64_t seed) : value_(seed) {}

  Key with(std::uint64_t number) const {
    const auto words = block(number, ~std::uint64_t{0});
    return Key(words.v[0] | std::uint64_t{words.v[1]} << 32);
  }
  Key with(std::string_view word) const {
    Key key = with(word.size());
    for (const char c : word) key = key.with(static_cast<unsigned char>(c));
    return key;
  }

  // Philox 4x32 with 7 rounds, the fewest that its authors found to pass BigCrush.
  philox4x32_ctr_t block(std::uint64_t stream, std::uint64_t position) const {
    return philox4x32_R(7, {{low(stream), high(stream), low(position), high(position)}},
                        {{low(value_), high(value_)}});
  }

  std::uint64_t value() const { return value_; }

 private:
  static std::uint32_t low(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
  static std::uint32_t high(std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); }

  std::uint64_t value_;
};

// Word number `position` of every element of an input. Philox would take as long as all the rest of
// generating and judging, so an element's word is a keyed hash of its index: two rounds of multiply
// and shift, with the constants of least bias from Chris Wellons's hash prospector.
struct ElementWords {
  static constexpr std::uint32_t multipliers[] = {0x21f0aaad, 0x735a2d97};

  // The two keys are SplitMix64's output.
  ElementWords(Key key, std::uint64_t position) {
    std::uint64_t mixed = key.value() + (position + 1) * 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    mixed ^= mixed >> 31;
    start = static_cast<std::uint32_t>(mixed);
    middle = static_cast<std::uint32_t>(mixed >> 32);
  }

  static constexpr std::uint32_t stride = 0x9e3779b9;  // odd, so that no two indices meet

  std::uint32_t operator()(std::uint64_t index) const {
    std::uint32_t x = start + static_cast<std::uint32_t>(index) * stride;
    x = (x ^ x >> 16) * multipliers[0];
    x = (x ^ x >> 15 ^ middle) * multipliers[1];
    return x ^ x >> 15;
  }

  std::uint32_t start, middle;
};

// Draw once in a statement: C++ leaves the order of operands and arguments to the compiler.
class Random {
 public:
  explicit Random(Key key, std::uint64_t stream = 0) : key_(key), stream_(stream) {}

  // Each element of an input has a stream of its own, so elements can be made in any order.
  static Random of_element(Key key, std::uint64_t index) {
    Random random(key, index);
    random.hashed_ = true;
    return random;
  }

  std::uint32_t word() {
    if (hashed_) return ElementWords(key_, drawn_++)(stream_);
    if (drawn_ % 4 == 0) words_ = key_.block(stream_, drawn_ / 4);
    return words_.v[drawn_++ % 4];
  }

  // From 0 to 64 random bits.
  std::uint64_t bits(int count) {
    std::uint64_t value = word();
    if (count > 32) value |= std::uint64_t{word()} << 32;
    return count == 64 ? value : value & ((std::uint64_t{1} << count) - 1);
  }

  // Both ends included, and less than 2^32 apart.
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(word() * std::uint64_t(most - least + 1) >> 32);
  }

  bool one_in(int n) { return between(1, n) == 1; }

  template <class Choices>
  auto pick(const Choices& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }

 private:
  Key key_;
  std::uint64_t stream_;
  std::uint64_t drawn_ = 0;
  philox4x32_ctr_t words_{};
  bool hashed_ = false;
};

}  // namespace opsweep
