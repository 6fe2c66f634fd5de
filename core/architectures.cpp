#include "core/architectures.hpp"

#include "core/containers.hpp"

namespace opsweep {

std::string simulator_name(int architecture) { return "sim:sm_" + std::to_string(architecture); }

std::vector<std::string> simulator_names() {
  return map_to_vector(simulated_architectures, simulator_name);
}

std::optional<int> simulator_named(std::string_view name) {
  for (const int architecture : simulated_architectures) {
    if (name == simulator_name(architecture)) return architecture;
  }
  return std::nullopt;
}

int architecture_for_target(int target) {
  for (const int architecture : simulated_architectures) {
    if (target <= architecture) return architecture;
  }
  return simulated_architectures.back();
}

}  // namespace opsweep
