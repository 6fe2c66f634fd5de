// The PTX instructions that are simulated. Each file of this folder holds the rules for one family.
#pragma once

#include <span>
#include <string_view>

#include "simulator/engine/decode/decoder.hpp"

namespace opsweep::sim {

struct Rule {
  std::string_view mnemonic;
  void (*decode)(Decoder&);
};
using Rules = std::span<const Rule>;

Rules async_copy_rules();
Rules atomic_rules();
Rules bit_rules();
Rules comparison_rules();
Rules control_rules();
Rules conversion_rules();
Rules float_rules();  // for statements with a float type only
Rules integer_rules();
Rules memory_rules();
Rules mma_rules();
Rules move_rules();
Rules synchronisation_rules();
Rules wmma_rules();

void decode_statement(Decoder& decoder);
void decode_prologue(Decoder& decoder);
inline constexpr InstructionSet instruction_set{decode_statement, decode_prologue};

// Waits for every lane of the warp that has not exited, as an instruction marked .aligned does.
// With `orders_memory` it does all that a __syncwarp does.
void emit_warp_sync(Decoder& decoder, bool orders_memory);

// The handler of a plain load or store of `type`, for `emit_access`.
Handler transfer_handler(AccessKind kind, Type type);

// The handler of a function that the driver provides, or null. It finds its arguments' local rows
// from slots[1] on, and writes a 32-bit result to slots[0] as a wide value.
Handler find_builtin(std::string_view name, size_t arguments);

}  // namespace opsweep::sim
