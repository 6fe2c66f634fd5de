// Steps shared by the float instructions. Modifiers such as .ftz and the 16-bit types are steps
// around a plain f32 or f64 operation, so each operation is compiled only twice.
#pragma once

#include <optional>
#include <span>

#include "simulator/engine/decode/decoder.hpp"
#include "simulator/engine/decode/lanes.hpp"
#include "simulator/engine/instructions/float_bits.hpp"

namespace opsweep::sim {

enum class Rounding : uint8_t { nearest, zero, down, up };

// .rn, .rz, .rm or .rp
std::optional<Rounding> take_rounding(Decoder& decoder);
inline Rounding take_required_rounding(Decoder& decoder) {
  return static_cast<Rounding>(decoder.take_one({"rn", "rz", "rm", "rp"}));
}

// `apply`, with the host rounding as `rounding` says.
Slot apply_rounded(Decoder& decoder, Handler handler, Rounding rounding,
                   std::span<const Slot> sources);

// Of any type but f64: a subnormal becomes a zero of its sign.
Slot flush(Decoder& decoder, Slot value, Type type);

// A value of a type that is not packed, as an f64 if it is one and otherwise as an f32.
Slot to_compute_type(Decoder& decoder, Slot value, Type type, bool flushes);

struct ResultModifiers {
  bool flushes = false;    // .ftz
  bool saturates = false;  // .sat
  bool relu = false;       // .relu
};

// The way back. `rounding` matters only to a 16-bit type.
Slot from_compute_type(Decoder& decoder, Slot value, Type type, const ResultModifiers& modifiers,
                       Rounding rounding = Rounding::nearest);

// For a generic function of the type's working values.
template <size_t arity, class Function>
Handler by_precision(Type type, Function /*function*/) {
  const auto with_gpu_nan = [](auto... sources) { return canonical(Function{}(sources...)); };
  return type == Type::f64 ? map_alike<double, arity>(with_gpu_nan)
                           : map_alike<float, arity>(with_gpu_nan);
}

}  // namespace opsweep::sim
