// The simulator as a library: PTX goes in, kernels are launched by name, and findings come out.
#pragma once

#include <functional>
#include <list>
#include <set>
#include <tuple>

#include "simulator/engine/checkers/checkers.hpp"
#include "simulator/engine/comparison_trace.hpp"
#include "simulator/engine/kernel.hpp"
#include "simulator/engine/non_finite/trace.hpp"
#include "simulator/engine/ptxas.hpp"
#include "simulator/engine/sampling/sampler.hpp"

namespace opsweep::sim {

struct EngineOptions {
  Architecture architecture = sm_80;
  CheckerSet checkers{};
  // If set, it gets each finding as it is made. Otherwise they are kept for take_findings().
  std::function<void(const Finding&)> on_finding{};
  Ptxas ptxas{};  // without a program, registers never limit a launch
};

// The fields mean what those of OpsweepSimCase do, in opsweep_sim.h.
struct CaseSettings {
  uint64_t schedule = 0;
  uint64_t step_budget = uint64_t{1} << 32;
  bool fuse = true;
  unsigned garbage = 0;
  std::span<const Region> regions{};
  unsigned threads = 1;
  ComparisonSink on_comparison{};
  uint64_t mutant = 0;
  bool trace_non_finite = false;
};

struct KernelCoverage {
  const Kernel* kernel;
  std::vector<uint8_t> reached;  // see LineCoverage::take_reached
};

// One simulated device. Engines share nothing, and each is for one thread at a time.
class Engine final : public FindingSink {
 public:
  explicit Engine(EngineOptions options = {}) : options_(std::move(options)) {}
  Engine(Engine&&) = delete;  // its modules and kernels point into it

  const Architecture& architecture() const { return options_.architecture; }
  DeviceMemory& memory() { return memory_; }

  // Makes it another device, with the same memory and modules. Every Kernel is destroyed.
  void set_device(const Architecture& architecture, Ptxas ptxas);

  // One PTX file, which is parsed as it is needed. The text must outlive the engine's last launch.
  Module& load_module(std::string_view ptx);

  // A case is a series of launches with one schedule, in which each checker reports at most once.
  // Ending it checks the outputs, and restores the default settings.
  void begin_case(const CaseSettings& settings);
  void end_case();
  // See opsweep_sim_explain.
  void explain(uint64_t address);
  // A client that copies or fills memory says so here. See Observer::on_bytes_copied.
  void note_copy(const std::byte* to, const std::byte* from, size_t bytes) {
    if (non_finite_) non_finite_->on_bytes_copied(to, from, bytes);
  }

  // Runs the kernel that has this name in the PTX, with a pointer to each argument. Any status but
  // success comes with a finding. A race, a divergent barrier, a load just out of bounds or a use
  // of uninitialised memory does not stop a launch.
  Status launch(Module& module, std::string_view name, const LaunchConfig& config,
                const std::vector<const void*>& arguments);

  // The steps of `launch`, for a client that queues launches. They throw what catch_faults catches.
  // `config` must come from Kernel::checked_launch. `extra` observe this launch only.
  Kernel& kernel(Module& module, std::string_view name);
  // That kernel as this case links it, for a graph that an earlier case captured.
  Kernel& relinked(Kernel& linked);
  void run(Kernel& kernel, const LaunchConfig& config, std::span<std::byte> parameters,
           std::span<Observer* const> extra = {});

  // Drops a note that this case has already had.
  void report(const Finding& finding) override;
  std::vector<Finding> take_findings() { return std::exchange(findings_, {}); }

  // The kernels that have been launched since the last call, or since the case began.
  std::vector<KernelCoverage> take_coverage();

  // Of the last case that ended, if its memory was sparse.
  const Sample& last_sample() const { return last_sample_; }

 private:
  const Checkers& checkers();
  LinkVariant link_variant() const;
  RegisterCount count_registers(Module& module, std::string_view kernel) const;

  EngineOptions options_;
  DeviceMemory memory_;
  std::list<Module> modules_;
  // By module, the kernel's number in it, and how it was linked.
  std::map<std::tuple<Module*, std::optional<uint32_t>, LinkVariant>, Kernel> kernels_;
  std::vector<Finding> findings_;
  std::vector<Kernel*> launched_;
  Sample last_sample_;

  // The current case.
  CaseSettings settings_;
  Schedule schedule_;
  Checkers checkers_;
  std::optional<Sampler> sampler_;
  std::optional<NonFiniteTrace> non_finite_;
  const std::byte* explained_ = nullptr;  // which may be freed before the case ends
  std::set<std::pair<FindingKind, std::string>> notes_;
};

}  // namespace opsweep::sim
