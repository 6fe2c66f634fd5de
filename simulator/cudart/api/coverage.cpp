// Tells a worker which lines and mutants each kernel has, and which lines a case ran.
#include "simulator/cudart/api/coverage.hpp"

namespace opsweep::sim {
namespace {

void deliver_kernel(const Kernel& kernel, const uint8_t* reached, OpsweepSimKernelSink sink,
                    void* context) {
  const LineCoverage& coverage = kernel.coverage();
  std::vector<OpsweepSimLine> lines;
  lines.reserve(coverage.lines().size());
  for (const auto& [file, line] : coverage.lines()) lines.push_back({file.c_str(), line});
  const OpsweepSimKernel plain{&kernel, kernel.program().name.c_str(), lines.data(), lines.size(),
                               reached};
  sink(&plain, context);
}

}  // namespace

void deliver_coverage(const OpsweepSimObserver& observer,
                      std::span<const KernelCoverage> coverage) {
  if (observer.on_kernel == nullptr) return;
  for (const auto& [kernel, reached] : coverage) {
    deliver_kernel(*kernel, reached.data(), observer.on_kernel, observer.context);
  }
}

ComparisonSink comparison_sink(const OpsweepSimObserver& observer) {
  if (observer.on_comparison == nullptr) return {};
  return [sink = observer.on_comparison, context = observer.context](const TracedComparison& seen) {
    const OpsweepSimComparison plain{seen.site,
                                     seen.left,
                                     seen.right,
                                     is_wide(seen.type) ? 8 : 4,
                                     is_float(seen.type) ? 1 : 0,
                                     seen.is_equality ? 1 : 0};
    sink(&plain, context);
  };
}

}  // namespace opsweep::sim

using namespace opsweep::sim;

extern "C" void opsweep_sim_observe(const OpsweepSimObserver* observer) {
  LockedDevice()->observer = *observer;
}

extern "C" void opsweep_sim_list_mutants(const void* kernel, OpsweepSimMutantSink sink,
                                         void* context) {
  const Kernel& linked = *static_cast<const Kernel*>(kernel);
  const std::vector<Mutant>& mutants = [&]() -> auto& {
    const LockedDevice device;
    return linked.mutants();
  }
  ();
  for (const Mutant& mutant : mutants) {
    const OpsweepSimMutant plain{mutant.id,
                                 {mutant.file.c_str(), mutant.line},
                                 mutant.change.c_str(),
                                 linked.has_reached(mutant) ? 1 : 0};
    sink(&plain, context);
  }
}

extern "C" void opsweep_sim_list_kernels(OpsweepSimKernelSink sink, void* context) {
  const LockedDevice device;
  for (Symbol* symbol : device->registry.kernels()) {
    try {
      const Kernel kernel(device->registry.module_of(*symbol), symbol->name,
                          device->engine.architecture(), {}, {});
      deliver_kernel(kernel, nullptr, sink, context);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // Its PTX is missing or unreadable, which a launch of it would report.
    }
  }
}
