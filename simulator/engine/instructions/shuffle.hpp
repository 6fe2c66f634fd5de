// The lane that a shuffle reads, by the rule in the PTX manual.
#pragma once

#include <cstdint>
#include <string_view>

namespace opsweep::sim {

enum class Shuffle : uint8_t { up, down, butterfly, index };

inline Shuffle shuffle_named(std::string_view opcode) {
  const auto has = [&](std::string_view mode) { return opcode.find(mode) != opcode.npos; };
  return has(".up")     ? Shuffle::up
         : has(".down") ? Shuffle::down
         : has(".bfly") ? Shuffle::butterfly
                        : Shuffle::index;
}

struct ShuffleSource {
  int lane;
  bool is_in_range;  // otherwise a lane reads its own value
};

[[gnu::always_inline]] inline ShuffleSource shuffle_source(Shuffle mode, int lane, int selector,
                                                           int clamp) {
  selector &= 31;
  const int segment = clamp >> 8 & 31;
  const int limit = (lane & segment) | (clamp & 31 & ~segment);
  const int from = mode == Shuffle::up          ? lane - selector
                   : mode == Shuffle::down      ? lane + selector
                   : mode == Shuffle::butterfly ? lane ^ selector
                                                : (lane & segment) | (selector & ~segment);
  const bool is_in_range = mode == Shuffle::up ? from >= limit : from <= limit;
  return {is_in_range ? from : lane, is_in_range};
}

}  // namespace opsweep::sim
