// The steps that many instructions are built from.
#pragma once

#include "simulator/engine/machine/program.hpp"

namespace opsweep::sim {

// For a predicate, the result is xor-ed with `immediate`.
Handler move_handler(Type type);
// From 8 or 16 bits to 32.
Handler extend_handler(Type type);
// From 32 bits to 64.
Handler widen_handler(bool is_signed);
// The 32 bits of a wide value that start at bit `immediate`.
Handler extract_handler();
// slots[3] ? slots[1] : slots[2]
Handler select_handler(Type type);
// Two 16-bit values as one of 32 bits, the first in the low half.
Handler pack_halves_handler();
Handler upper_half_handler();

Handler add_handler(Type type);
// Gives a predicate, xor-ed with `immediate`.
Handler equal_handler(Type type);

// In the order of their names in `take_one({"and", "or", "xor"})`.
enum class Logic : uint8_t { bit_and, bit_or, bit_xor };
Handler logic_handler(Logic logic, Type type);

}  // namespace opsweep::sim
