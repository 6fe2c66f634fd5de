// One comparison that a launcher or a kernel made in a case.
#pragma once

#include <cstdint>

namespace opsweep {

struct Comparison {
  // The place in the code, and which visit to it this was. Only equality of sites means anything.
  std::uint64_t site = 0;
  // Integers are extended with their sign, and floats are the bits of a double.
  std::int64_t left = 0, right = 0;
  std::uint8_t bytes = 8;  // of an integer
  bool is_float = false;
  bool is_equality = false;  // it is known to test for == or != alone

  void fields(auto& io) { io(site, left, right, bytes, is_float, is_equality); }
};

}  // namespace opsweep
