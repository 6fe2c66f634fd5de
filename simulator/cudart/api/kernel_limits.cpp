#include "simulator/cudart/api/kernel_limits.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace opsweep::sim {
namespace {

std::string violated_extent(std::string_view what, const Dim3& extent, const Dim3& limit) {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (extent[axis] == 0) return fmt::format("{}.{} must be at least 1", what, "xyz"[axis]);
    if (extent[axis] > limit[axis])
      return fmt::format("{}.{} may be at most {}", what, "xyz"[axis], limit[axis]);
  }
  return {};
}

}  // namespace

std::string violated_device_limit(const LaunchConfig& config) {
  std::string limit = violated_extent("grid", config.grid, max_grid);
  if (limit.empty()) limit = violated_extent("block", config.block, max_block);
  if (limit.empty() && config.block_threads() > max_block_threads) {
    limit = fmt::format("a block may have at most {} threads", max_block_threads);
  }
  return limit;
}

int64_t dynamic_shared_limit(const Kernel& kernel, const Program& program) {
  if (kernel.max_dynamic_shared_bytes >= 0) return kernel.max_dynamic_shared_bytes;
  return default_block_shared_bytes - int64_t(program.static_shared_bytes);
}

std::string violated_kernel_limit(const LaunchConfig& config, const Kernel& kernel,
                                  const Program& program) {
  if (program.max_threads != 0 && config.block_threads() > program.max_threads) {
    return fmt::format("the kernel's launch bounds allow at most {} threads", program.max_threads);
  }
  const auto& required = program.required_block;
  if (!std::equal(required.begin(), required.end(), config.block.begin())) {
    return fmt::format("the kernel requires the block ({},{},{})", required[0], required[1],
                       required[2]);
  }
  if (program.static_shared_bytes > default_block_shared_bytes) {
    return fmt::format("a kernel may have at most {} bytes of static shared memory",
                       default_block_shared_bytes);
  }
  if (config.dynamic_shared_bytes > uint64_t(dynamic_shared_limit(kernel, program))) {
    return fmt::format("the kernel may have at most {} bytes of dynamic shared memory",
                       dynamic_shared_limit(kernel, program));
  }
  return {};
}

uint64_t resident_blocks(const LaunchConfig& config, const Kernel& kernel, const Program& program) {
  if (!violated_device_limit(config).empty() ||
      !violated_kernel_limit(config, kernel, program).empty())
    return 0;
  const uint64_t shared =
      program.static_shared_bytes + config.dynamic_shared_bytes + reserved_block_shared_bytes;
  return std::min<uint64_t>({multiprocessor_blocks,
                             multiprocessor_threads / round_up(config.block_threads(), warp_size),
                             multiprocessor_shared_bytes / shared});
}

}  // namespace opsweep::sim
