#include <fmt/core.h>

#include "simulator/engine/checkers/checkers.hpp"
#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {

const char* verb_of(const MemoryForm& form) {
  static constexpr std::array verbs{"read", "wrote", "atomically updated"};
  return verbs[size_t(form.kind)];
}

std::string describe_access(const Access& access, unsigned lane) {
  const MemoryForm& form = access.instruction.memory;
  return fmt::format("{} {} byte{} at {}", verb_of(form), form.bytes(),
                     form.bytes() == 1 ? "" : "s",
                     access.warp.launch().describe(access.addresses[lane]));
}

}  // namespace opsweep::sim
