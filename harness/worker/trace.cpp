#include "harness/worker/trace.hpp"

#include <dlfcn.h>

#include <bit>
#include <cerrno>
#include <span>
#include <utility>

namespace opsweep::worker {
namespace {

// A loop over a table of sizes visits one site many times, and so does a shared helper such as
// std::min. A loop over the elements must not fill the trace.
constexpr std::uint64_t most_visits = 32;
constexpr std::size_t most_comparisons = 4096;

thread_local Trace* listening = nullptr;

std::uint64_t combined(std::uint64_t site, std::uint64_t number) {
  return site * 0x9e3779b97f4a7c15 + number;
}

Comparison of_integers(std::uint64_t left, std::uint64_t right, int bytes, bool is_equality) {
  const auto extended = [&](std::uint64_t bits) {
    return bytes == 8 ? static_cast<std::int64_t>(bits) : static_cast<std::int32_t>(bits);
  };
  return {0, extended(left), extended(right), static_cast<std::uint8_t>(bytes), false, is_equality};
}

Comparison of_floats(double left, double right, bool is_equality) {
  return {
      0,          std::bit_cast<std::int64_t>(left), std::bit_cast<std::int64_t>(right), 8, true,
      is_equality};
}

Comparison from_device(const OpsweepSimComparison& seen) {
  const auto number = [&](std::uint64_t bits) -> double {
    return seen.bytes == 8 ? std::bit_cast<double>(bits)
                           : std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  };
  const bool is_equality = seen.is_equality != 0;
  Comparison comparison = seen.is_float != 0
                              ? of_floats(number(seen.left), number(seen.right), is_equality)
                              : of_integers(seen.left, seen.right, seen.bytes, is_equality);
  comparison.site = seen.site;
  return comparison;
}

protocol::KernelCode code_of(const OpsweepSimKernel& kernel, MutantLister list_mutants) {
  protocol::KernelCode code{kernel.name, {}};
  for (const auto& [file, line] : std::span(kernel.lines, kernel.line_count)) {
    if (code.files.empty() || code.files.back().path != file) code.files.push_back({file, {}});
    code.files.back().lines.push_back(line);
  }
  const auto add = [](const OpsweepSimMutant* mutant, void* to) {
    static_cast<protocol::KernelCode*>(to)->mutants.push_back(
        {mutant->id, {mutant->source.file, mutant->source.line}, mutant->change});
  };
  if (list_mutants != nullptr) list_mutants(kernel.id, add, &code);
  return code;
}

}  // namespace

Trace::Trace(void* library)
    : hooks_(static_cast<OpsweepComparisonHooks*>(
          library != nullptr ? dlsym(library, "opsweep_comparison_hooks") : nullptr)) {}

void Trace::begin_case(const Runtime& runtime, const protocol::Launch& request) {
  with_comparisons_ = request.trace_comparisons != 0;
  list_mutants_ = request.list_mutants != 0 ? runtime.sim_list_mutants : nullptr;
  if (with_comparisons_) visits_.clear();
  if (runtime.sim_observe == nullptr) return;
  const auto on_kernel = [](const OpsweepSimKernel* kernel, void* self) {
    static_cast<Trace*>(self)->add_kernel(*kernel);
  };
  const auto on_comparison = [](const OpsweepSimComparison* seen, void* self) {
    static_cast<Trace*>(self)->add(from_device(*seen));
  };
  const OpsweepSimObserver observer{on_kernel, with_comparisons_ ? +on_comparison : nullptr, this};
  runtime.sim_observe(&observer);
}

void Trace::end_case(protocol::Done& done) { done.trace = std::exchange(current_, {}); }

void Trace::add(Comparison comparison) {
  const std::uint64_t visit = visits_[comparison.site]++;
  if (visit >= most_visits || current_.comparisons.size() >= most_comparisons) return;
  comparison.site = combined(comparison.site, visit);
  current_.comparisons.push_back(comparison);
}

void Trace::add_kernel(const OpsweepSimKernel& kernel) {
  const auto [known, is_new] = kernel_numbers_.try_emplace(kernel.id, kernel_numbers_.size());
  if (is_new) current_.new_kernels.push_back(code_of(kernel, list_mutants_));
  protocol::KernelReach reach{known->second, {kernel.reached, kernel.reached + kernel.line_count}};
  const auto add = [](const OpsweepSimMutant* mutant, void* to) {
    if (mutant->reached != 0)
      static_cast<protocol::KernelReach*>(to)->reached_mutants.push_back(mutant->id);
  };
  if (list_mutants_ != nullptr) list_mutants_(kernel.id, add, &reach);
  current_.launched.push_back(std::move(reach));
}

void Trace::add_from_host(const void* site, std::uint64_t label, Comparison comparison) {
  // A plugin's own operator new would come back here.
  Trace* const trace = std::exchange(listening, nullptr);
  if (trace == nullptr) return;
  const int launchers_errno = errno;
  // Relative to the plugin, which each worker loads at another address.
  comparison.site = combined(
      reinterpret_cast<std::uintptr_t>(site) - reinterpret_cast<std::uintptr_t>(trace->hooks_),
      label);
  trace->add(comparison);
  errno = launchers_errno;
  listening = trace;
}

const char* Trace::call_launcher(const OpsweepKernel& kernel, const OpsweepCall& call) {
  if (!with_comparisons_ || hooks_ == nullptr) return kernel.launch(kernel.self, &call);
  constexpr OpsweepComparisonHooks recording{
      [](const void* site, OpsweepWord left, OpsweepWord right, int bytes) {
        add_from_host(site, 0, of_integers(left, right, bytes, false));
      },
      [](const void* site, double left, double right) {
        add_from_host(site, 0, of_floats(left, right, false));
      },
      [](const void* site, OpsweepWord value, const OpsweepWord* cases) {
        for (std::uint64_t i = 0; i < cases[0]; ++i)
          add_from_host(site, i, of_integers(value, cases[i + 2], cases[1] > 32 ? 8 : 4, true));
      }};
  const OpsweepComparisonHooks idle = std::exchange(*hooks_, recording);
  listening = this;
  const char* thrown = kernel.launch(kernel.self, &call);
  listening = nullptr;
  *hooks_ = idle;
  return thrown;
}

protocol::DeviceCode list_device_code(const Runtime& runtime, bool with_mutants) {
  struct Listing {
    MutantLister list_mutants;
    protocol::DeviceCode code;
  } listing{with_mutants ? runtime.sim_list_mutants : nullptr, {}};
  if (runtime.sim_list_kernels == nullptr) return {};
  runtime.sim_list_kernels(
      [](const OpsweepSimKernel* kernel, void* to) {
        auto& [list_mutants, code] = *static_cast<Listing*>(to);
        code.kernels.push_back(code_of(*kernel, list_mutants));
      },
      &listing);
  return listing.code;
}

}  // namespace opsweep::worker
