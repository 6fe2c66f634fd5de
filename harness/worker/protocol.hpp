// What the harness and a worker say to each other.
//
// A worker is started as `opsweep-worker RUNTIME PLUGIN DEVICE ARCHITECTURE`, with "" for no
// plugin, -1 for no device, and 0 for the simulator's default architecture. It says Ready, and then
// answers each request. It may answer anything with Refusal.
#pragma once

#include "core/fault.hpp"
#include "core/reason.hpp"
#include "harness/generate/guided_comparison.hpp"
#include "harness/worker/wire.hpp"

namespace opsweep::protocol {

// As DEVICE: none, and the plugin's imports are bound lazily, since only its kernels' names are
// wanted.
constexpr int names_only = -2;

// The worker's descriptors.
constexpr int socket_fd = 3;
constexpr int upload_fd = 4;     // shared memory: the case's device memory before the launch
constexpr int download_fd = 5;   // and after it
constexpr int stack_fd = 6;      // where a dying worker leaves lines of "OFFSET OBJECT"
constexpr int heartbeat_fd = 7;  // an eventfd; see below
constexpr int log_fd = 8;        // compute-sanitizer's log, where the worker runs under it

// The first line on stack_fd, if another process sent the signal.
constexpr std::string_view signal_was_sent = "sent\n";

// While a worker is not paused, it adds 1 to its heartbeat at this interval. It adds `jit_beat`
// whenever it finds the driver compiling PTX.
constexpr int heartbeat_ms = 25;
constexpr std::uint64_t jit_beat = std::uint64_t{1} << 32;

struct DeclarationText {
  std::string name, text;
  std::vector<double> numbers;
  void fields(auto& io) { io(name, text, numbers); }
};

struct KernelText {
  std::string name, op, dtypes;
  std::vector<DeclarationText> declarations;
  void fields(auto& io) { io(name, op, dtypes, declarations); }
};

struct Ready {
  static constexpr std::uint32_t tag = 1;
  std::vector<KernelText> kernels;
  std::string device_name;
  int major = 0, minor = 0, multiprocessors = 0, driver = 0, runtime = 0;
  int exclusive = 0;  // one process at a time may use the device
  int poses_context = 0;
  void fields(auto& io) {
    io(kernels, device_name, major, minor, multiprocessors, driver, runtime, exclusive,
       poses_context);
  }
};

// There can be no verdict, through no fault of the kernel's.
struct Refusal {
  static constexpr std::uint32_t tag = 2;
  Reason code = Reason::worker_failed;
  std::string reason;
  void fields(auto& io) { io(code, reason); }
};

struct TensorPlace {
  std::string name;
  std::int32_t dtype = 0;
  std::vector<std::int64_t> dims, strides;
  std::uint64_t offset = 0, bytes = 0, element_size = 0;
  int read_only = 0, uninitialised = 0;
  void fields(auto& io) {
    io(name, dtype, dims, strides, offset, bytes, element_size, read_only, uninitialised);
  }
};

struct AttributeText {
  std::string name;
  double value = 0;
  void fields(auto& io) { io(name, value); }
};

// Runs of so many bytes that lie together on the host. On the device each is followed by its
// repeats.
struct Tiling {
  std::uint64_t on_host = 0, on_device = 0, bytes = 0, runs = 1, repeats = 1;
  void fields(auto& io) { io(on_host, on_device, bytes, runs, repeats); }
};

// Answered by any number of RuntimeFinding, then Done.
struct Launch {
  static constexpr std::uint32_t tag = 3;
  std::uint32_t kernel = 0;
  std::vector<TensorPlace> tensors;  // inputs first
  std::int32_t inputs = 0;
  std::vector<AttributeText> attributes;
  std::vector<Tiling> tilings;  // only for a repeated case
  std::uint64_t bytes = 0, device_bytes = 0, step_budget = 0, schedule = 0;
  int nonblocking = 0, fuse = 1, garbage = 0;
  int graph = 0;  // capture the launcher on the values that follow the case's own in the upload
  unsigned threads = 1;  // that the simulator may use
  int may_pin = 0;       // the shared memory
  int only_ask = 0;      // call the kernel's predicate and not its launcher
  int trace_comparisons = 0;
  int sampled = 0;  // a repeated case, on the simulator's sparse memory; see Sample
  int exact = 0;    // each tensor has an allocation of its own, and nothing is copied back
  std::uint64_t mutant = 0;
  int list_mutants = 0;
  std::int64_t explained = -1;  // the offset of an output's element; see opsweep_sim_explain
  void fields(auto& io) {
    io(kernel, tensors, inputs, attributes, tilings, bytes, device_bytes, step_budget, schedule,
       nonblocking, graph, fuse, garbage, threads, may_pin, only_ask, trace_comparisons, sampled,
       exact, mutant, list_mutants, explained);
  }
};

// Answered by Done.
struct AskDepth {
  static constexpr std::uint32_t tag = 4;
  std::uint32_t kernel = 0;
  std::int64_t terms = 0;
  void fields(auto& io) { io(kernel, terms); }
};

struct SourcePlace {
  std::string file;
  int line = 0;
  void fields(auto& io) { io(file, line); }
  bool operator==(const SourcePlace&) const = default;
};

// What the simulator saw, as opsweep_sim.h describes it; or why the plugin's code cannot run here.
struct RuntimeFinding {
  enum class Kind {
    fault,
    unsimulated,
    missing_ptx,
    wrong_target,
    approximate,
    fused,
    input_written,
    unaligned_tile,
    non_finite,
    missing_arch,
    ptx_too_new,
  };

  static constexpr std::uint32_t tag = 5;
  Kind kind = Kind::fault;
  std::string message = {}, kernel = {}, file = {};
  int line = 0;
  std::string other_file = {};
  int other_line = 0;
  Cause cause = Cause::wrong_value;  // of a fault
  std::vector<SourcePlace> callers = {}, other_callers = {};
  int spoils_values = 0;
  void fields(auto& io) {
    io(kind, message, kernel, file, line, other_file, other_line, cause, callers, other_callers,
       spoils_values);
  }
};

constexpr auto enum_names(RuntimeFinding::Kind /*any*/) {
  return std::array{"fault",       "unsimulated",  "missing_ptx",   "wrong_target",
                    "approximate", "fused",        "input_written", "unaligned_tile",
                    "non_finite",  "missing_arch", "ptx_too_new"};
}

// A finding of the kind that the simulator calls `name`, with nothing else filled in.
inline RuntimeFinding finding_of_kind(std::string_view name) {
  using Kind = RuntimeFinding::Kind;
  if (const auto cause = find_named<Cause>(name)) return {.kind = Kind::fault, .cause = *cause};
  return {.kind = find_named<Kind>(name).value_or(Kind::unsimulated)};
}

struct FileLines {
  std::string path;
  std::vector<int> lines;
  void fields(auto& io) { io(path, lines); }
  bool operator==(const FileLines&) const = default;
};

// See OpsweepSimMutant.
struct Mutant {
  std::uint64_t id = 0;
  SourcePlace source;
  std::string change;
  void fields(auto& io) { io(id, source, change); }
  bool operator==(const Mutant&) const = default;
};

// A __global__ function, and the user's lines that it and its callees have instructions for.
struct KernelCode {
  std::string name;
  std::vector<FileLines> files;
  std::vector<Mutant> mutants = {};  // if they were asked for
  void fields(auto& io) { io(name, files, mutants); }
  bool operator==(const KernelCode&) const = default;
};

struct KernelReach {
  std::uint32_t kernel = 0;           // among all the `new_kernels` that this worker has sent
  std::vector<std::uint8_t> reached;  // 1 or 0 for each of its lines, file after file
  std::vector<std::uint64_t> reached_mutants = {};  // if mutants were asked for
  void fields(auto& io) { io(kernel, reached, reached_mutants); }
};

// What a launch ran and compared. On a GPU it has the launcher's comparisons alone.
struct CaseTrace {
  std::vector<KernelCode> new_kernels;
  std::vector<KernelReach> launched;
  std::vector<Comparison> comparisons;
  void fields(auto& io) { io(new_kernels, launched, comparisons); }
};

// A line that stored to a sampled case's output; see OpsweepSimPiece.
struct StoreSite {
  std::string kernel, file;
  int line = 0;
  std::string remark;
  void fields(auto& io) { io(kernel, file, line, remark); }
};

// Where on the device an element of a layer comes from.
struct ElementOrigin {
  std::uint64_t is_computed : 1 = 0;
  std::uint64_t site : 8 = 0;  // in Sample::sites
  std::uint64_t repeat : 55 = 0;
};

// Of a sampled case, only some elements of some repeats are computed. They are folded onto one
// repeat, which is a "layer". Where repeats disagree there are further layers, and Fetch takes
// their numbers. In the download, an ElementOrigin for each element of each output follows the
// layer.
struct Sample {
  std::uint64_t blocks = 0, blocks_run = 0, layers = 0;
  std::vector<std::uint8_t> reaches_end;  // for each output: some of its last repeat is computed
  std::vector<StoreSite> sites;
  void fields(auto& io) { io(blocks, blocks_run, layers, reaches_end, sites); }
};

struct Done {
  static constexpr std::uint32_t tag = 6;
  std::int64_t answer = 0;
  std::string thrown;
  std::string error_name, error_text;  // of the first CUDA error
  int sticky = 0;                      // the device is lost to this worker
  double seconds = 0;                  // from the launcher's call until the device was idle
  CaseTrace trace;
  Sample sample;
  void fields(auto& io) {
    io(answer, thrown, error_name, error_text, sticky, seconds, trace, sample);
  }
};

// Not answered: the worker exits in good order.
struct Quit {
  static constexpr std::uint32_t tag = 7;
  int code = 0;
  void fields(auto& io) { io(code); }
};

// Answered by Done, once this repeat of the last launch has taken the place of the first.
struct Fetch {
  static constexpr std::uint32_t tag = 8;
  std::uint64_t repeat = 0;
  void fields(auto& io) { io(repeat); }
};

// Both the question and its answer. It needs no open device.
struct Survey {
  static constexpr std::uint32_t tag = 9;
  int driver = 0, runtime = 0;
  int takes_any_code = 0;                  // the simulator, where it is not posing
  std::string error_name, error_text;      // of cudaGetDeviceCount
  std::vector<std::string> bus_addresses;  // one for each device, as sysfs has them; "" if unknown
  void fields(auto& io) {
    io(driver, runtime, takes_any_code, error_name, error_text, bus_addresses);
  }
};

// Answered by RoundTrip: copies memory of a NUMA node, or with -1 of any, to the device and back.
struct AskRoundTrip {
  static constexpr std::uint32_t tag = 10;
  int node = -1;
  std::uint64_t bytes = 0;
  void fields(auto& io) { io(node, bytes); }
};

struct RoundTrip {
  static constexpr std::uint32_t tag = 11;
  int bind_error = 0;  // mbind's errno; nothing was copied then
  int pinned = 0;
  std::uint64_t wrong_words = 0;
  double seconds = 0;  // of the quickest of a few
  void fields(auto& io) { io(bind_error, pinned, wrong_words, seconds); }
};

// Sent unasked, and starts the timeout again: before each later run of a graph's case, and around a
// run of ptxas, whose time is not the kernel's.
struct RestartClock {
  static constexpr std::uint32_t tag = 12;
  int for_ptxas = 0;
  void fields(auto& io) { io(for_ptxas); }
};

// Both the question and its answer: all of the plugin's kernels, as the simulator reads them.
struct DeviceCode {
  static constexpr std::uint32_t tag = 13;
  int list_mutants = 0;
  std::vector<KernelCode> kernels = {};
  void fields(auto& io) { io(list_mutants, kernels); }
};

}  // namespace opsweep::protocol
