#pragma once

#include <cstdint>

namespace opsweep {

// The element types. The numbers cross the plugin boundary and never change.
enum class DType : std::int32_t { f16 = 0, bf16 = 1, f32 = 2, f64 = 3, i8 = 4, i32 = 5, i64 = 6 };

// "f32" and so on, as on the command line.
constexpr const char* name_of(DType dtype) {
  constexpr const char* names[] = {"f16", "bf16", "f32", "f64", "i8", "i32", "i64"};
  return names[static_cast<int>(dtype)];
}

}  // namespace opsweep
