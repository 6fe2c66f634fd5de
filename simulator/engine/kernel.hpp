// A kernel that is ready to launch, and the limits on its launches.
#pragma once

#include <functional>

#include "simulator/engine/coverage.hpp"
#include "simulator/engine/decode/linker.hpp"
#include "simulator/engine/machine/launch.hpp"
#include "simulator/engine/mutation/mutants.hpp"
#include "simulator/engine/ptxas.hpp"

namespace opsweep::sim {

class Kernel {
 public:
  // Decodes and links the kernel. Throws Unsimulated if it cannot be parsed. `count_registers` is
  // slow, so it is called only where the count matters.
  Kernel(Module& module, std::string_view name, const Architecture& architecture,
         LinkVariant variant, std::function<RegisterCount()> count_registers);

  Module& module() const { return module_; }
  const LinkVariant& variant() const { return variant_; }
  const Function& function() const { return function_; }
  const Program& program() const { return program_; }
  RegisterPool& registers() { return registers_; }
  LineCoverage& coverage() { return coverage_; }
  const LineCoverage& coverage() const { return coverage_; }

  // Of the kernel and of what it calls.
  const std::vector<Mutant>& mutants() const;
  // Whether what it changes had run, when the coverage was last taken.
  bool has_reached(const Mutant& mutant) const;

  // How many of a GPU's registers each thread takes.
  unsigned thread_registers() const { return register_count().registers; }
  // The largest block that its launch bounds and its registers allow.
  unsigned max_threads() const;
  // `opt_in` is LaunchConfig::shared_opt_in.
  int64_t dynamic_shared_limit(std::optional<int> opt_in) const;
  // The occupancy: how many blocks of such a launch one multiprocessor holds at once.
  uint64_t resident_blocks(const LaunchConfig& config) const;
  // The launch, with what the kernel itself says of its clusters and its registers. Throws a Fault
  // if a GPU would refuse it.
  LaunchConfig checked_launch(LaunchConfig config) const;

  // Takes a pointer to each argument, as cudaLaunchKernel does.
  std::vector<std::byte> pack_parameters(const void* const* arguments) const;

 private:
  // Each describes the limit that a launch exceeds, or is empty.
  std::string violated_device_limit(const LaunchConfig& config) const;
  std::string violated_kernel_limit(const LaunchConfig& config) const;
  std::string violated_cluster_limit(const LaunchConfig& config) const;
  std::string violated_register_limit(const LaunchConfig& config) const;

  const RegisterCount& register_count() const;
  // How many warps have room in a multiprocessor's registers, if each thread takes so many.
  unsigned warps_with_room(unsigned registers) const;

  Module& module_;
  const Architecture& architecture_;
  const LinkVariant variant_;
  const Program program_;
  const Function& function_;
  RegisterPool registers_{program_};
  LineCoverage coverage_{program_};
  const bool is_fitted_by_ptxas_;  // to the block in its launch bounds
  std::function<RegisterCount()> count_registers_;
  mutable RegisterCount register_count_;  // until they are counted
  mutable std::optional<std::vector<Mutant>> mutants_;
};

// Runs `body`, and turns an Unsimulated that it throws into a Fault that names the kernel.
template <class Body>
auto within_kernel(std::string_view mangled_name, const Body& body) {
  try {
    return body();
  } catch (const Unsimulated& unsupported) {
    throw Fault(Status::unsimulated,
                {FindingKind::unsimulated, unsupported.what(), readable_name(mangled_name)});
  }
}

}  // namespace opsweep::sim
