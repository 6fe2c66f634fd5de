#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {

void decode_statement(Decoder& decoder) {
  const bool is_approximate = decoder.mentions(".approx") || decoder.mentions(".full");
  for (const Rules rules :
       {is_approximate ? approximate_rules : Rules{},
        decoder.has_float_type() ? float_rules : Rules{}, move_rules, integer_rules, bit_rules,
        comparison_rules, control_rules, memory_rules, conversion_rules, synchronisation_rules,
        atomic_rules, async_copy_rules, mma_rules, wmma_rules, video_rules}) {
    for (const Rule& rule : rules) {
      if (rule.mnemonic == decoder.mnemonic()) return rule.decode(decoder);
    }
  }
  decoder.reject();
}

}  // namespace opsweep::sim
