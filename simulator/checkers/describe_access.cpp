#include <fmt/core.h>

#include "simulator/checkers/checkers.hpp"
#include "simulator/machine/warp.hpp"

namespace opsweep::sim {

std::string describe_access(const Access& access, unsigned lane) {
  static constexpr std::array verbs{"read", "wrote", "atomically updated"};
  const MemoryForm& form = access.instruction.memory;
  return fmt::format("{} {} byte{} at {}", verbs[size_t(form.kind)], form.bytes(),
                     form.bytes() == 1 ? "" : "s",
                     access.warp.launch().describe(access.addresses[lane]));
}

}  // namespace opsweep::sim
