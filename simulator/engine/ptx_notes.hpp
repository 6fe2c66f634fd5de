// What opsweep's build writes after a module's PTX. opsweep_sim.h lists the notes.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace opsweep::sim {

// The value of "// opsweep KEY: VALUE", or nothing.
inline std::string_view note_in(std::string_view module, std::string_view key) {
  // Only the comment that heads the next module comes after the notes.
  constexpr size_t searched = 8 << 10;
  module.remove_prefix(module.size() - std::min(module.size(), searched));
  const std::string lead = "\n// opsweep " + std::string(key) + ": ";
  const size_t at = module.rfind(lead);
  if (at == module.npos) return {};
  module.remove_prefix(at + lead.size());
  return module.substr(0, module.find('\n'));
}

}  // namespace opsweep::sim
