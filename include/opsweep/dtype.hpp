#pragma once

#include <cstdint>

namespace opsweep {

// The element types. The numbers cross the plugin boundary and never change.
enum class DType : std::int32_t { f16 = 0, bf16 = 1, f32 = 2, f64 = 3, i8 = 4, i32 = 5, i64 = 6 };

namespace detail {

// All that opsweep knows of a dtype. A float is laid out as in IEEE 754, with infinities and NaNs.
struct DTypeInfo {
  DType dtype;
  const char* name;
  int bytes;
  int precision;          // significant bits, the leading one included; 0 for an integer
  int max_exponent;       // of a normal number
  DType compute;          // what kernels do its arithmetic in, unless they declare otherwise
  bool has_simd;          // the SIMD references can load it
  bool in_numpy;          // else .npy files get it as `compute`, and Python as an integer's bits
  const char* long_name;  // in NumPy, ml_dtypes and PyTorch
  const char* npy_descr;  // less the byte order; "V2" is how ml_dtypes saves bfloat16
  const char* safetensors;
};

// In the order of DType.
// clang-format off
inline constexpr DTypeInfo dtype_table[] = {
    {DType::f16,  "f16",  2, 11, 15,   DType::f32, true,  true,  "float16",  "f2", "F16"},
    {DType::bf16, "bf16", 2, 8,  127,  DType::f32, true,  false, "bfloat16", "V2", "BF16"},
    {DType::f32,  "f32",  4, 24, 127,  DType::f32, true,  true,  "float32",  "f4", "F32"},
    {DType::f64,  "f64",  8, 53, 1023, DType::f64, false, true,  "float64",  "f8", "F64"},
    {DType::i8,   "i8",   1, 0,  0,    DType::i32, false, true,  "int8",     "i1", "I8"},
    {DType::i32,  "i32",  4, 0,  0,    DType::i32, false, true,  "int32",    "i4", "I32"},
    {DType::i64,  "i64",  8, 0,  0,    DType::i64, false, true,  "int64",    "i8", "I64"}};
// clang-format on

constexpr const DTypeInfo& info_of(DType dtype) { return dtype_table[static_cast<int>(dtype)]; }

}  // namespace detail

// "f32" and so on, as on the command line.
constexpr const char* name_of(DType dtype) { return detail::info_of(dtype).name; }

}  // namespace opsweep
