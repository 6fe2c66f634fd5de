// What becomes of an attribute that the simulator does not act on.
#pragma once

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <algorithm>

#include "simulator/cudart/api/enum_name.hpp"
#include "simulator/engine/ptx/unsimulated.hpp"

namespace opsweep::sim {

inline std::string_view name_of(cudaLaunchAttributeID id) { return enum_name<32>(id); }
inline std::string_view name_of(cudaFuncAttribute id) { return enum_name<32>(id); }
inline std::string_view name_of(cudaMemPoolAttr id) { return enum_name<16>(id); }
inline std::string_view name_of(cudaDeviceAttr id) { return enum_name<256>(id); }

// Gives no verdict, or the runtime's own error where the number is no attribute at all.
template <class Attribute>
cudaError_t refuse_attribute(Attribute attribute, std::string_view call) {
  const std::string_view name = name_of(attribute);
  if (name.empty()) return cudaErrorInvalidValue;
  throw Unsimulated(fmt::format("{} with {}", call, name));
}

// These change only how fast work runs. Memory domains order fences between kernels that run at the
// same time, and such kernels may share nothing here but atomics. Names, since a toolkit may lack
// one.
inline bool is_hint(cudaLaunchAttributeID id) {
  constexpr std::string_view hints[] = {"cudaLaunchAttributeIgnore",
                                        "cudaLaunchAttributePriority",
                                        "cudaLaunchAttributeAccessPolicyWindow",
                                        "cudaLaunchAttributeMemSyncDomain",
                                        "cudaLaunchAttributeMemSyncDomainMap",
                                        "cudaLaunchAttributeNvlinkUtilCentricScheduling"};
  return std::ranges::count(hints, name_of(id)) != 0;
}

}  // namespace opsweep::sim
