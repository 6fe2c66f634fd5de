#include "simulator/engine/engine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "simulator/engine/independent_blocks.hpp"

namespace opsweep::sim {

void Engine::set_device(const Architecture& architecture, Ptxas ptxas) {
  launched_.clear();
  kernels_.clear();
  options_.architecture = architecture;
  options_.ptxas = std::move(ptxas);
}

Module& Engine::load_module(std::string_view ptx) { return modules_.emplace_back(ptx, memory_); }

void Engine::begin_case(const CaseSettings& settings) {
  take_coverage();
  settings_ = settings;
  schedule_ = Schedule(settings.schedule);
  memory_.set_garbage(garbage_bytes[settings.garbage % garbage_bytes.size()]);
  memory_.set_regions(std::exchange(settings_.regions, {}));
  checkers_.clear();
  notes_.clear();
  sampler_.reset();
  non_finite_.reset();
  if (settings.trace_non_finite) non_finite_.emplace();
  explained_ = nullptr;
}

void Engine::explain(uint64_t address) {
  const Allocation* allocation = memory_.allocation_at(address);
  if (allocation != nullptr && allocation->span.sparse == nullptr)
    explained_ = allocation->span.storage_at(address).host;
}

void Engine::end_case() {
  // The checkers run even if there was no launch, since a copy can put garbage in an output.
  for (const auto& checker : checkers()) checker->on_case_end(memory_, *this);
  if (const auto origin = non_finite_ ? non_finite_->origin_at(explained_) : std::nullopt)
    report(*origin);
  if (memory_.is_sparse()) last_sample_ = sampler_ ? sampler_->end_case(memory_) : Sample();
  begin_case({});
}

// Made on first use, because there is seldom a launch between two cases.
const Checkers& Engine::checkers() {
  if (!checkers_.empty()) return checkers_;
  CheckerSet chosen = options_.checkers;
  // These two keep state for every byte.
  if (memory_.is_sparse()) chosen.races = chosen.uninitialised = false;
  return checkers_ = make_checkers(chosen);
}

Status Engine::launch(Module& module, std::string_view name, const LaunchConfig& config,
                      const std::vector<const void*>& arguments) {
  const auto refusal = [&](std::string message) {
    return Fault(Status::invalid_value,
                 {FindingKind::launch_error, std::move(message), readable_name(name)});
  };
  return catch_faults(*this, "a launch", [&] {
    if (!within_kernel(name, [&] { return module.find_kernel(name); }))
      throw refusal(fmt::format("the module defines no kernel named {}", name));
    Kernel& linked = kernel(module, name);
    if (const size_t count = linked.program().parameters.size(); arguments.size() != count)
      throw refusal(fmt::format("a launch gave {} arguments, but the kernel takes {}",
                                arguments.size(), count));
    const LaunchConfig checked = within_kernel(name, [&] { return linked.checked_launch(config); });
    std::vector<std::byte> parameters = linked.pack_parameters(arguments.data());
    run(linked, checked, parameters);
  });
}

LinkVariant Engine::link_variant() const {
  return {settings_.fuse, settings_.on_comparison != nullptr, settings_.trace_non_finite,
          settings_.mutant};
}

Kernel& Engine::relinked(Kernel& linked) {
  return linked.variant() == link_variant() ? linked
                                            : kernel(linked.module(), linked.function().name);
}

Kernel& Engine::kernel(Module& module, std::string_view name) {
  const auto link = [&] {
    const LinkVariant variant = link_variant();
    const std::tuple key{&module, module.find_kernel(name), variant};
    if (const auto known = kernels_.find(key); known != kernels_.end()) return known;
    const auto count = [this, &module, kept = std::string(name)] {
      return count_registers(module, kept);
    };
    return kernels_.try_emplace(key, module, name, architecture(), variant, count).first;
  };
  return within_kernel(name, link)->second;
}

// ptxas takes neither a later target, nor one such as sm_90a, for any architecture but its own.
RegisterCount Engine::count_registers(Module& module, std::string_view kernel) const {
  const int own = architecture().compute_capability;
  const ModuleIndex& index = module.index();
  const std::string target =
      index.target >= own ? std::string(index.target_name) : fmt::format("sm_{}", own);
  return options_.ptxas.count_registers(module.text(), kernel, target);
}

void Engine::run(Kernel& kernel, const LaunchConfig& config, std::span<std::byte> parameters,
                 std::span<Observer* const> extra) {
  std::vector<Observer*> observers;
  observers.reserve(checkers().size() + extra.size());
  for (const auto& checker : checkers()) observers.push_back(checker.get());
  if (!memory_.is_sparse()) observers.insert(observers.end(), extra.begin(), extra.end());
  std::optional<ComparisonTrace> trace;
  if (settings_.on_comparison)
    observers.push_back(&trace.emplace(kernel.program(), settings_.on_comparison));
  if (non_finite_ && !memory_.is_sparse()) observers.push_back(&*non_finite_);
  if (std::ranges::count(launched_, &kernel) == 0) launched_.push_back(&kernel);
  const LaunchContext context{
      architecture(),           memory_, observers, *this, settings_.step_budget, schedule_,
      kernel.coverage().marks()};
  within_kernel(kernel.program().frames.back().function, [&] {
    if (memory_.is_sparse())
      return (sampler_ ? *sampler_ : sampler_.emplace()).run(kernel, config, parameters, context);
    if (!has_independent_blocks(kernel.program(), config))
      return Launch(kernel.program(), kernel.registers(), config, parameters, context).run();
    run_independent_blocks(kernel.program(), kernel.registers(), config, parameters, context,
                           options_.checkers,
                           observers.size() == checkers().size() ? settings_.threads : 1);
  });
}

std::vector<KernelCoverage> Engine::take_coverage() {
  std::vector<KernelCoverage> all;
  all.reserve(launched_.size());
  for (Kernel* kernel : launched_) all.push_back({kernel, kernel->coverage().take_reached()});
  launched_.clear();
  return all;
}

void Engine::report(const Finding& finding) {
  // Each approximate instruction gets a note of its own.
  const bool is_approximate = finding.kind == FindingKind::approximate;
  if (is_note(finding.kind) &&
      !notes_.emplace(finding.kind, is_approximate ? finding.message : "").second)
    return;
  options_.on_finding ? options_.on_finding(finding) : findings_.push_back(finding);
}

}  // namespace opsweep::sim
