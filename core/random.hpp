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

// Each element of an input has a stream of its own, so elements can be made in any order.
// Draw once in a statement: C++ leaves the order of operands and arguments to the compiler.
class Random {
 public:
  explicit Random(Key key, std::uint64_t stream = 0) : key_(key), stream_(stream) {}

  std::uint32_t word() {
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
};

}  // namespace opsweep
