// For the fuzzer and the seeded tests.
#pragma once

#include "core/error.hpp"
#include "harness/arrays/formats.hpp"

namespace opsweep::test {

// Loads every array of a file in every dtype, and counts the loads that were not refused.
inline int read_all(std::string_view bytes) try {
  int loads = 0;
  for (const auto& entry : read_contents({bytes, nullptr})) {
    for (const Format& format : formats) {
      try {
        const Array array = load(entry.second(), format.dtype);
        // A sanitizer sees it if a borrowed array reaches past the file.
        [[maybe_unused]] const volatile Bits last = array.size() > 0 ? array[array.size() - 1] : 0;
        ++loads;
      } catch (const BadInput&) {
        if (format.dtype == DType::f64) break;  // which holds nearly any value of a sound array
      }
    }
  }
  return loads;
} catch (const BadInput&) {
  return 0;
}

}  // namespace opsweep::test
