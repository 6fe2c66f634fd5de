// What runs one case of one kernel: a worker process, a Python function, or outputs that were
// computed elsewhere.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <mutex>
#include <set>

#include "core/case_name.hpp"
#include "core/fault.hpp"
#include "harness/system/files.hpp"
#include "harness/worker/protocol.hpp"

namespace opsweep {

// A __global__ function that a case launched on the simulator.
struct LaunchedKernel {
  std::shared_ptr<const protocol::KernelCode> code;
  std::vector<std::uint8_t> reached;                // 1 or 0 for each of its lines, file after file
  std::vector<std::uint64_t> reached_mutants = {};  // whose instructions ran, if they are listed
};

// What a case that ran on chosen blocks computed. Its other elements hold nothing to judge.
struct OutputSample : protocol::Sample {
  std::vector<std::vector<protocol::ElementOrigin>> origins;  // by output and element
};

struct Execution {
  Faults faults;                  // of the launch and of memory; the values are not judged yet
  std::optional<Arrays> outputs;  // where it ran to its end
  std::set<std::string> approximate;
  bool fused = false;
  bool values_spoiled = false;          // by one of the faults, as the simulator saw
  std::optional<Fault> unaligned_tile;  // the cause of wrong values, if there are any
  std::optional<Fault> non_finite;      // where Instrumentation::explained came from
  bool worker_ended = false;
  double device_seconds = 0;
  bool fairly_timed = false;  // on a GPU, with nothing but the launch in that time
  std::int64_t repeat = 0;    // of a repeated case, the one that `outputs` are from
  std::shared_ptr<const OutputSample> sample;  // if `outputs` are from many repeats, and not all
  std::vector<LaunchedKernel> launched;
  std::vector<Comparison> comparisons;  // in the order made, if the executor traces them
  std::vector<std::string> configs;     // that autotuned kernels ran with, as in Autotune::pinned
};

// What the simulator does beyond running a case. Other devices ignore it.
struct Instrumentation {
  struct Element {
    int output = 0;
    std::int64_t index = 0;
  };

  std::uint64_t mutant = 0;    // to plant
  bool lists_mutants = false;  // in the code of `launched`, if no run came before without it
  bool traces_comparisons = false;
  std::function<void(const Execution&)> observe = {};  // each run, such as a rerun or another batch
  std::optional<Element> explained = {};               // a NaN or an infinity, to follow back
  double most_seconds = std::numeric_limits<double>::infinity();  // if the timeout is longer
};

// The harness asks these, and never which kind of executor it has.
struct ExecutorTraits {
  bool takes_any_case = true;  // else it has one case's outputs, so nothing is rerun or shrunk
  bool is_isolated =
      false;  // it drives a GPU or the simulator, and other threads may work meanwhile
  bool poisons_outputs = false;   // else the kernel makes its own
  bool has_schedules = false;     // a case's schedule decides the order of threads, repeatably
  bool can_trace = false;         // it can tell what a case's sizes were compared with
  bool restarts_quickly = false;  // a fresh worker needs no CUDA context and compiles nothing again
};

// Every call throws NoVerdict where the kernel cannot be run. `depth` is for any thread, and the
// rest for one.
class Executor {
 public:
  using OutputCheck = std::function<bool(const Execution&)>;

  virtual ~Executor() = default;

  virtual ExecutorTraits traits() const = 0;

  // Of a repeated case it gives the first repeat that has a fault or that `passes` refuses, if any.
  Execution run(const Case& c, bool zeroed_outputs, const OutputCheck& passes = {}) {
    ++runs_;
    Execution execution = execute(c, zeroed_outputs, passes);
    if (instrumentation_.observe) instrumentation_.observe(execution);
    return execution;
  }
  std::int64_t runs() const { return runs_; }

  // How many workers it has started, and how many of those took over from one that was killed.
  virtual std::int64_t starts() const { return 0; }
  virtual std::int64_t retries() const { return 0; }

  // Whether a case has run an autotuned kernel; and whether some configs have had no case yet, and
  // this draw chooses none of them.
  virtual bool is_autotuned() const { return false; }
  virtual bool repeats_config(std::uint32_t /*draw*/) { return false; }

  // The next run starts from a state in which nothing has run, as far as that is possible.
  virtual void restart() {}

  // For the next runs.
  void instrument(const Instrumentation& wanted) { instrumentation_ = wanted; }
  const Instrumentation& instrumentation() const { return instrumentation_; }

  // The kernel's own functions, from .accepts() and .depth(). With no predicate, it takes any case.
  virtual bool accepts(const CaseSpec& /*spec*/) { return true; }
  std::int64_t depth(std::int64_t terms);

 private:
  virtual Execution execute(const Case& c, bool zeroed_outputs, const OutputCheck& passes) = 0;
  virtual std::int64_t ask_depth(std::int64_t terms) { return terms; }

  std::int64_t runs_ = 0;
  Instrumentation instrumentation_;
  std::mutex using_depths_;
  std::map<std::int64_t, std::int64_t> depths_;
};

// For `compare`.
class FixedOutputs final : public Executor {
 public:
  explicit FixedOutputs(Arrays outputs) { execution_.outputs = std::move(outputs); }

  ExecutorTraits traits() const override { return {.takes_any_case = false}; }

 private:
  Execution execute(const Case& /*c*/, bool /*zeroed*/, const OutputCheck& /*passes*/) override {
    return execution_;  // arrays that were read from files are shared, and not copied
  }

  Execution execution_;
};

}  // namespace opsweep
