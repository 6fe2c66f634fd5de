// Runs one kernel's cases in a worker, and replaces the worker whenever a case has spoiled it.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "core/case_name.hpp"
#include "harness/execute/adaptive_timeout.hpp"
#include "harness/execute/device_buffer.hpp"
#include "harness/execute/endings.hpp"
#include "harness/execute/plugin.hpp"

namespace opsweep {

struct Execution {
  Faults faults;                  // of the launch and of memory; the values are not judged yet
  std::optional<Arrays> outputs;  // where it ran to its end
  std::set<std::string> approximate;
  bool fused = false;
  bool worker_ended = false;
  double device_seconds = 0;
  bool fairly_timed = false;
  std::int64_t repeat = 0;  // of a repeated case, the one that `outputs` are from
};

// Every call throws NoVerdict where the kernel cannot be run. `depth` is for any thread, and the
// rest for one.
class WorkerExecutor {
 public:
  WorkerExecutor(const KernelEntry& kernel, const Device& device, AdaptiveTimeout& timeout)
      : kernel_(kernel), device_(device), timeout_(timeout) {}

  // The next runs are of this case, or of variations on it. A kernel that is called in this process
  // may end it, so it has to keep the name where that outlives it.
  void begin_case(const CaseName& name, const Path& seed_file);

  // Of a repeated case it gives the first repeat that has a fault or that `passes` refuses, if any.
  Execution run(const Case& c, bool zeroed_outputs,
                const std::function<bool(const Arrays&)>& passes = {});

  // The kernel's own functions, from .accepts() and .depth().
  bool accepts(const CaseSpec& spec);
  std::int64_t depth(std::int64_t terms);

  // How often `run` has been called.
  std::int64_t runs() const { return runs_; }

  // The next call gets a worker that has run nothing.
  void restart();

  // How compute-sanitizer ended, and what it wrote, for the last worker that ran under it.
  const Finished& sanitizer_log() const { return sanitizer_log_; }

 private:
  void start();
  Ending launch(const CaseSpec& spec, const DeviceBuffer& buffer, bool zeroed_outputs);
  void read_repeats(const DeviceBuffer& buffer, std::int64_t repeats,
                    const std::function<bool(const Arrays&)>& passes, Execution& execution);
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
  bool has_launched_ = false;
  std::int64_t runs_ = 0;
  std::recursive_mutex using_worker_;  // `passes` asks for depths in the middle of a run
  std::mutex using_depths_;            // apart, so that a known depth waits for no launch
  std::map<std::int64_t, std::int64_t> depths_;
  Finished sanitizer_log_;
};

}  // namespace opsweep
