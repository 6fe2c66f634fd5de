#include "simulator/engine/kernel.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "simulator/engine/instructions/instructions.hpp"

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

// ptxas spills registers until a block of the declared size fits, unless .maxnreg overrules it.
bool declares_block_alone(Module& module, std::string_view name, const Program& program) {
  if (program.max_threads == 0 && program.required_block.empty()) return false;
  const std::string_view text = module.index().functions[module.find_kernel(name).value()].text;
  return text.substr(0, text.find('{')).find(".maxnreg") == text.npos;
}

}  // namespace

Kernel::Kernel(Module& module, std::string_view name, const Architecture& architecture,
               LinkVariant variant, std::function<RegisterCount()> count_registers)
    : module_(module),
      architecture_(architecture),
      variant_(variant),
      program_(link_kernel(module, name, {architecture, instruction_set, variant})),
      function_(module.function(module.find_kernel(name).value())),
      is_fitted_by_ptxas_(declares_block_alone(module, name, program_)),
      count_registers_(std::move(count_registers)) {}

const std::vector<Mutant>& Kernel::mutants() const {
  if (mutants_) return *mutants_;
  std::vector<Mutant> all;
  for (const Frame& frame : program_.frames) {
    const Function& function = module_.function(module_.find_function(frame.function).value());
    for (Mutant& mutant : list_mutants(function, module_.is_from_triton())) {
      for (uint32_t& place : mutant.places) place = frame.addresses[place];
      all.push_back(std::move(mutant));
    }
  }
  return mutants_.emplace(std::move(all));
}

bool Kernel::has_reached(const Mutant& mutant) const {
  return std::ranges::any_of(mutant.places, [&](uint32_t pc) { return coverage_.has_run(pc); });
}

const RegisterCount& Kernel::register_count() const {
  if (register_count_.registers == 0) register_count_ = count_registers_();
  return register_count_;
}

unsigned Kernel::warps_with_room(unsigned registers) const {
  const uint64_t per_warp = round_up(registers * warp_size, warp_register_granularity);
  return architecture_.multiprocessor_registers / register_partitions / per_warp *
         register_partitions;
}

unsigned Kernel::max_threads() const {
  const uint64_t declared = program_.max_threads != 0 ? program_.max_threads : max_block_threads;
  return std::min<uint64_t>(
      {declared, max_block_threads, warps_with_room(thread_registers()) * warp_size});
}

std::string Kernel::violated_register_limit(const LaunchConfig& config) const {
  if (is_fitted_by_ptxas_ || config.block_warps() <= warps_with_room(max_thread_registers) ||
      config.block_threads() <= max_threads()) {
    return {};
  }
  return fmt::format(
      "ptxas gives the kernel {} registers a thread on sm_{}, so a block may have at most {} "
      "threads; use fewer, or declare __launch_bounds__({})",
      thread_registers(), architecture_.compute_capability, max_threads(), config.block_threads());
}

std::string Kernel::violated_device_limit(const LaunchConfig& config) const {
  std::string limit = violated_extent("grid", config.grid, architecture_.max_grid);
  if (limit.empty()) limit = violated_extent("block", config.block, architecture_.max_block);
  if (limit.empty() && config.block_threads() > max_block_threads)
    limit = fmt::format("a block may have at most {} threads", max_block_threads);
  return limit;
}

int64_t Kernel::dynamic_shared_limit(std::optional<int> opt_in) const {
  const int64_t used = program_.static_shared_bytes;
  if (!opt_in) return architecture_.default_block_shared_bytes - used;
  return std::max<int64_t>(0,
                           std::min<int64_t>(*opt_in, architecture_.max_block_shared_bytes - used));
}

std::string Kernel::violated_kernel_limit(const LaunchConfig& config) const {
  if (program_.max_threads != 0 && config.block_threads() > program_.max_threads)
    return fmt::format("the kernel's launch bounds allow at most {} threads", program_.max_threads);
  const auto& required = program_.required_block;
  if (!std::equal(required.begin(), required.end(), config.block.begin())) {
    return fmt::format("the kernel requires the block ({},{},{})", required[0], required[1],
                       required[2]);
  }
  if (const uint64_t limit = architecture_.default_block_shared_bytes;
      program_.static_shared_bytes > limit)
    return fmt::format("a kernel may have at most {} bytes of static shared memory", limit);
  if (const uint64_t limit = dynamic_shared_limit(config.shared_opt_in);
      config.dynamic_shared_bytes > limit)
    return fmt::format("the kernel may have at most {} bytes of dynamic shared memory", limit);
  return {};
}

std::string Kernel::violated_cluster_limit(const LaunchConfig& config) const {
  const auto& [required, max_blocks, is_explicit] = program_.cluster;
  if (!config.is_cluster_given) return is_explicit ? "the kernel needs a cluster size" : "";
  if (!std::equal(required.begin(), required.end(), config.cluster.begin())) {
    return fmt::format("the kernel requires clusters of ({},{},{})", required[0], required[1],
                       required[2]);
  }
  const unsigned most = config.allows_large_cluster ? max_cluster_blocks : portable_cluster_blocks;
  if (std::ranges::min(config.cluster) == 0) return "a cluster must have at least 1 block";
  if (std::ranges::max(config.cluster) > most || config.cluster_blocks() > most) {
    return fmt::format(
        "a cluster may have at most {} blocks, or {} under "
        "cudaFuncAttributeNonPortableClusterSizeAllowed",
        portable_cluster_blocks, max_cluster_blocks);
  }
  if (max_blocks != 0 && config.cluster_blocks() > max_blocks)
    return fmt::format("the kernel's launch bounds allow at most {} blocks in a cluster",
                       max_blocks);
  for (size_t axis = 0; axis < 3; ++axis) {
    if (config.grid[axis] % config.cluster[axis] != 0)
      return fmt::format("grid.{0} must be a multiple of cluster.{0}", "xyz"[axis]);
  }
  return {};
}

uint64_t Kernel::resident_blocks(const LaunchConfig& config) const {
  if (!violated_device_limit(config).empty() || !violated_kernel_limit(config).empty()) return 0;
  const uint64_t shared = round_up(program_.static_shared_bytes + config.dynamic_shared_bytes +
                                       architecture_.reserved_block_shared_bytes,
                                   block_shared_granularity);
  return std::min<uint64_t>(
      {architecture_.multiprocessor_blocks,
       architecture_.multiprocessor_threads / warp_size / config.block_warps(),
       warps_with_room(thread_registers()) / config.block_warps(),
       architecture_.multiprocessor_shared_bytes / shared});
}

LaunchConfig Kernel::checked_launch(LaunchConfig config) const {
  if (!config.is_cluster_given && !program_.cluster.required.empty()) {
    std::ranges::copy(program_.cluster.required, config.cluster.begin());
    config.is_cluster_given = true;
  }
  const auto refuse_for = [&](const std::string& limit, Status status) {
    if (limit.empty()) return;
    std::string request =
        fmt::format("grid {} and block {}", to_string(config.grid), to_string(config.block));
    if (config.is_cluster_given) request += " in clusters of " + to_string(config.cluster);
    if (config.dynamic_shared_bytes != 0)
      request +=
          fmt::format(" with {} bytes of dynamic shared memory", config.dynamic_shared_bytes);
    throw Fault(status,
                {FindingKind::launch_error,
                 fmt::format("a launch asked for {}, but {}", request, limit), program_.name});
  };
  refuse_for(violated_device_limit(config), Status::invalid_configuration);
  refuse_for(violated_kernel_limit(config), Status::invalid_value);
  refuse_for(violated_register_limit(config), Status::out_of_resources);
  refuse_for(violated_cluster_limit(config), Status::invalid_cluster);
  if (program_.sets_registers && register_count().obeys_setmaxnreg)
    config.thread_registers = round_up(thread_registers(), warp_register_granularity / warp_size);
  if (!config.cooperative) return config;
  const uint64_t capacity = architecture_.multiprocessors * resident_blocks(config);
  if (config.blocks() > capacity) {
    refuse_for(fmt::format("a cooperative launch may have only the {} such blocks that the device "
                           "holds at once",
                           capacity),
               Status::cooperative_too_large);
  }
  return config;
}

std::vector<std::byte> Kernel::pack_parameters(const void* const* arguments) const {
  std::vector<std::byte> packed(program_.parameter_bytes);
  for (const auto [offset, bytes] : program_.parameters)
    std::copy_n(static_cast<const std::byte*>(*arguments++), bytes, packed.data() + offset);
  return packed;
}

}  // namespace opsweep::sim
