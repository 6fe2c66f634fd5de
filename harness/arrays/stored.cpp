#include "harness/arrays/stored.hpp"

#include <fmt/core.h>

#include "core/array.hpp"
#include "core/error.hpp"

namespace opsweep {
namespace {

using Kind = StoredType::Kind;

// "V2" is how NumPy saves the bfloat16 of ml_dtypes and JAX.
constexpr StoredType types[] = {{"f16", "f2", "F16", Kind::real, 2, DType::f16},
                                {"bf16", "V2", "BF16", Kind::real, 2, DType::bf16},
                                {"f32", "f4", "F32", Kind::real, 4, DType::f32},
                                {"f64", "f8", "F64", Kind::real, 8, DType::f64},
                                {"i8", "i1", "I8", Kind::whole, 1, DType::i8},
                                {"i16", "i2", "I16", Kind::whole, 2, {}},
                                {"i32", "i4", "I32", Kind::whole, 4, DType::i32},
                                {"i64", "i8", "I64", Kind::whole, 8, DType::i64},
                                {"u8", "u1", "U8", Kind::natural, 1, {}},
                                {"u16", "u2", "U16", Kind::natural, 2, {}},
                                {"u32", "u4", "U32", Kind::natural, 4, {}},
                                {"u64", "u8", "U64", Kind::natural, 8, {}},
                                {"bool", "b1", "BOOL", Kind::flag, 1, DType::i8}};

}  // namespace

const StoredType& stored_type(std::string_view StoredType::*spelling, std::string_view code,
                              std::string_view as_written) {
  for (const StoredType& type : types) {
    if (type.*spelling == code) return type;
  }
  throw BadInput(
      fmt::format("its dtype '{}' is not float16, bfloat16, float32, float64, an integer or bool",
                  as_written.substr(0, 40)));
}

void Stored::require_bytes(std::uint64_t count) const {
  check_size(shape, max_device_elements);
  const std::uint64_t needed = element_count(shape) * type->bytes;
  if (count == needed) return;
  throw BadInput(fmt::format("shape {} of {} needs {} bytes of data, and it has {}: {}",
                             bracketed(shape), type->name, needed, count,
                             count < needed
                                 ? "it is cut short, or its header is wrong"
                                 : "its header is wrong, or something follows the array"));
}

std::uint64_t field_at(std::string_view bytes, std::uint64_t offset, int size) {
  if (offset > bytes.size() || bytes.size() - offset < static_cast<std::size_t>(size)) {
    throw BadInput("it is cut short in a header");
  }
  return load_bits(reinterpret_cast<const std::byte*>(bytes.data() + offset), size);
}

}  // namespace opsweep
