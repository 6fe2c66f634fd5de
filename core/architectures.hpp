// The architectures that the simulator has, and how a user names one. 80 stands for sm_80.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opsweep {

// Oldest first. The oldest is the default.
inline constexpr std::array simulated_architectures{80, 89, 90};

// "sim:sm_90", for --device and for policies.
std::string simulator_name(int architecture);
std::vector<std::string> simulator_names();

// The architecture in such a name. Nothing for any other text.
std::optional<int> simulator_named(std::string_view name);

// The oldest that runs PTX for this target, or else the newest.
int architecture_for_target(int target);

}  // namespace opsweep
