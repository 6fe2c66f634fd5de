// Runs one kernel's cases in a worker, and replaces the worker whenever a case has spoiled it.
#pragma once

#include <atomic>
#include <mutex>

#include "harness/execute/adaptive_timeout.hpp"
#include "harness/execute/device_buffer.hpp"
#include "harness/execute/endings.hpp"
#include "harness/execute/plugin.hpp"

namespace opsweep {

class WorkerExecutor final : public Executor {
 public:
  WorkerExecutor(const KernelEntry& kernel, const Device& device, AdaptiveTimeout& timeout)
      : kernel_(kernel), device_(device), timeout_(timeout) {}

  static ExecutorTraits traits_on(const Device& device) {
    return {.is_isolated = true,
            .poisons_outputs = true,
            .has_schedules = device.simulated(),
            .can_trace = true,
            .restarts_quickly = !device.has_contexts()};
  }
  ExecutorTraits traits() const override { return traits_on(device_); }

  void restart() override;
  bool accepts(const CaseSpec& spec) override;
  std::int64_t starts() const override { return starts_; }
  std::int64_t retries() const override { return retries_; }

  // How compute-sanitizer ended, and what it wrote, for the last worker that ran under it.
  const Finished& sanitizer_log() const { return sanitizer_log_; }

 private:
  Execution execute(const Case& c, bool zeroed_outputs, const OutputCheck& passes) override;
  std::int64_t ask_depth(std::int64_t terms) override;

  template <class Work>
  auto with_retries(const Work& work);
  Execution execute_once(const Case& c, bool zeroed_outputs, const OutputCheck& passes);
  void start();
  Ending launch(const CaseSpec& spec, const DeviceBuffer& buffer, bool zeroed_outputs);
  void read_repeats(const DeviceBuffer& buffer, std::int64_t repeats, const OutputCheck& passes,
                    Execution& execution);
  void read_layers(const DeviceBuffer& buffer, const protocol::Sample& sample,
                   const OutputCheck& passes, Execution& execution);
  void fetch(std::uint64_t repeat);
  void take_trace(protocol::CaseTrace& trace, Execution& execution);
  template <class Request>
  Ending exchange(const Request& request, double limit);
  template <class Request>
  std::int64_t ask(const Request& request, const char* function);

  const KernelEntry& kernel_;
  const Device& device_;
  AdaptiveTimeout& timeout_;
  SharedMemory upload_{memory_file("upload"), true};
  SharedMemory download_{memory_file("download"), true};
  std::optional<WorkerProcess> worker_;
  std::atomic<std::int64_t> starts_ = 0;
  std::atomic<std::int64_t> retries_ = 0;
  bool is_retrying_ = false;  // within with_retries
  bool has_launched_ = false;
  bool is_sampled_ = false;  // the last case ran on chosen blocks
  std::vector<std::shared_ptr<const protocol::KernelCode>> code_;  // that the last worker has sent
  std::recursive_mutex using_worker_;  // `passes` asks for depths in the middle of a run
  Finished sanitizer_log_;
};

// The simulator's steps with no block finishing: room for one thread to do the whole case by a slow
// formula.
std::uint64_t step_budget(const CaseSpec& spec);

// How many times the usual timeout this case gets.
double timeout_factor(const CaseSpec& spec, const Device& device);

// The kernel's own executor if it has one, and otherwise a worker for its plugin.
std::shared_ptr<Executor> open_executor(const KernelEntry& kernel, const Device& device,
                                        AdaptiveTimeout& timeout);
ExecutorTraits traits_of(const KernelEntry& kernel, const Device& device);

}  // namespace opsweep
