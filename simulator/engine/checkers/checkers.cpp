#include "simulator/engine/checkers/checkers.hpp"

#include <fmt/core.h>

#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {

Checkers make_checkers(const CheckerSet& chosen) {
  Checkers checkers;
  // It comes first, so the others see only valid accesses.
  checkers.push_back(make_address_checker());
  if (chosen.inputs) checkers.push_back(make_input_checker());
  if (chosen.barriers) checkers.push_back(make_barrier_checker());
  if (chosen.races) checkers.push_back(make_race_checker());
  if (chosen.uninitialised) checkers.push_back(make_uninitialised_checker());
  return checkers;
}

const char* verb_of(AccessKind kind) {
  static constexpr std::array verbs{"read", "wrote", "atomically updated", "allocated", "freed"};
  return verbs[size_t(kind)];
}

std::string describe_access(const Access& access, unsigned lane) {
  const MemoryForm& form = access.instruction.memory;
  return fmt::format("{} {} byte{} at {}", verb_of(form.kind), form.bytes(),
                     form.bytes() == 1 ? "" : "s",
                     access.warp.launch().describe(access.addresses[lane]));
}

}  // namespace opsweep::sim
