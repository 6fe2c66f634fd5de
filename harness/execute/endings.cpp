#include "harness/execute/endings.hpp"

#include <fmt/core.h>

#include <map>

#include "core/error.hpp"
#include "harness/execute/backtrace.hpp"

namespace opsweep {
namespace {

std::string error_text(const protocol::Done& done) {
  return fmt::format("{}: {}", done.error_name, done.error_text);
}

bool is_arch_mismatch(const std::string& code) {
  return code == "missing_arch" || code == "ptx_too_new";
}

void blame_environment(const protocol::Done& done, const protocol::RuntimeFinding* mismatch) {
  static const std::map<std::string, const char*> codes{
      {"cudaErrorNoKernelImageForDevice", "missing_arch"},
      {"cudaErrorUnsupportedPtxVersion", "ptx_too_new"},
      {"cudaErrorJitCompilerNotFound", "missing_arch"},
      {"cudaErrorJitCompilationDisabled", "missing_arch"},
      {"cudaErrorMemoryAllocation", "out_of_memory"},
      {"cudaErrorECCUncorrectable", "device_error"},
      {"cudaErrorDevicesUnavailable", "device_error"}};
  const auto found = codes.find(done.error_name);
  std::string code = found != codes.end() ? found->second : "";
  // A file that did not load also leaves these, which are otherwise the launcher's own doing.
  if (mismatch != nullptr && (done.error_name == "cudaErrorInvalidDeviceFunction" ||
                              done.error_name == "cudaErrorInvalidSymbol")) {
    code = mismatch->kind;
  }
  if (code.empty()) return;
  if (!is_arch_mismatch(code)) throw NoVerdict(code, error_text(done));
  const std::string cause = mismatch == nullptr
                                ? error_text(done)
                                : fmt::format("{} ({})", mismatch->message, done.error_name);
  throw NoVerdict(code, cause + "; `opsweep doctor` gives the fix");
}

// A launcher's CUDA_CHECK prints an error and exits, aborts or throws, before the worker can ask
// for it. What it printed is then the only sign that the fault is CUDA's and not a crash.
protocol::Done with_quoted_error(const Ending& ending) {
  constexpr std::pair<const char*, const char*> errors[] = {
      {"cudaErrorNoKernelImageForDevice",
       "no kernel image is available for execution on the device"},
      {"cudaErrorUnsupportedPtxVersion",
       "the provided PTX was compiled with an unsupported toolchain"},
      {"cudaErrorMemoryAllocation", "out of memory"},
      {"cudaErrorIllegalAddress", "an illegal memory access was encountered"},
      {"cudaErrorMisalignedAddress", "misaligned address"},
      {"cudaErrorLaunchOutOfResources", "too many resources requested for launch"},
      {"cudaErrorInvalidConfiguration", "invalid configuration argument"}};
  protocol::Done done = ending.done;
  const auto& death = ending.death;
  const bool gave_up = death && (death->site == "SIGABRT" || death->site.starts_with("exit"));
  const std::string& said = gave_up ? death->output : done.thrown;
  for (const auto& [name, text] : errors) {
    if (done.error_name.empty() &&
        (said.find(name) != std::string::npos || said.find(text) != std::string::npos)) {
      done.error_name = name;
      done.error_text = text;
    }
  }
  return done;
}

Fault from_cuda_error(const protocol::Done& done) {
  static const std::map<std::string, Cause> causes{
      {"cudaErrorIllegalAddress", Cause::out_of_bounds},
      {"cudaErrorInvalidAddressSpace", Cause::out_of_bounds},
      {"cudaErrorMisalignedAddress", Cause::misaligned},
      {"cudaErrorLaunchTimeout", Cause::timeout},
      {"cudaErrorAssert", Cause::crash},
      {"cudaErrorIllegalInstruction", Cause::crash},
      {"cudaErrorInvalidPc", Cause::crash},
      {"cudaErrorHardwareStackError", Cause::crash},
      {"cudaErrorLaunchFailure", Cause::crash}};
  const auto found = causes.find(done.error_name);
  const Cause cause = found != causes.end() ? found->second : Cause::launch_error;
  return make_fault(cause, error_text(done), cause == Cause::timeout ? "" : done.error_name);
}

// The simulator reports these and lets the launch go on.
bool is_only_observed(Cause cause) {
  return cause == Cause::race || cause == Cause::uninitialized_read || cause == Cause::wrong_stream;
}

std::string line_text(const std::string& file, int line) {
  return file.empty() ? "" : fmt::format("{}:{}", short_path(file), line);
}

}  // namespace

std::string source_of(const protocol::RuntimeFinding& reported) {
  if (reported.file.empty()) return short_name(reported.kernel);
  return fmt::format("{}:{} in {}", short_path(reported.file), reported.line,
                     short_name(reported.kernel));
}

Fault fault_at(Cause cause, const protocol::RuntimeFinding& reported) {
  Fault fault = make_fault(cause, reported.message);
  fault.source = source_of(reported);
  fault.other_source = line_text(reported.other_file, reported.other_line);
  const std::string first = line_text(reported.file, reported.line);
  const std::string& second = fault.other_source;
  // A loop that never ends is stopped at any of its lines, or by the clock.
  if (cause == Cause::timeout) return fault;
  if (second.empty()) {
    fault.site = first;
  } else if (cause == Cause::uninitialized_read) {
    fault.site = second;  // one read may have many uses
  } else {
    // Which of the two comes first is the schedule's doing.
    fault.site = std::min(first, second) + " " + std::max(first, second);
  }
  return fault;
}

Faults faults_of(const Ending& ending) {
  const protocol::Done done = with_quoted_error(ending);
  Faults faults;
  bool explained = false;
  const protocol::RuntimeFinding* mismatch = nullptr;
  for (const protocol::RuntimeFinding& reported : ending.findings) {
    if (reported.kind == "unsimulated") {
      const std::string place = reported.file.empty() ? "" : ", at " + source_of(reported);
      throw NoVerdict("unsimulated", "the simulator cannot run " + reported.message + place);
    }
    if (is_arch_mismatch(reported.kind)) mismatch = &reported;
    const auto cause = find_cause(reported.kind);
    // A launcher may try a call, clear its error and do something else.
    if (!cause || (*cause == Cause::launch_error && !ending.went_wrong())) continue;
    Fault fault = fault_at(*cause, reported);
    explained = explained || !is_only_observed(*cause);
    // A GPU gives no error of its own for a hang or a bad barrier.
    const bool has_error = *cause != Cause::timeout && *cause != Cause::bad_sync;
    if (!is_only_observed(*cause) && has_error && !done.error_name.empty()) {
      fault.message += " (" + done.error_name + ")";
      if (fault.site.empty()) fault.site = done.error_name;
    }
    if (find_fault(faults, fault) == nullptr) faults.push_back(std::move(fault));
  }
  blame_environment(done, mismatch);
  keep_roots(faults);
  if (explained) return faults;
  if (!done.error_name.empty()) {
    faults.push_back(from_cuda_error(done));
  } else if (ending.death) {
    faults.push_back(*ending.death);
  } else if (!done.thrown.empty()) {
    faults.push_back(
        make_fault(Cause::launch_error, "the launcher threw: " + done.thrown, "throw"));
  }
  return faults;
}

}  // namespace opsweep
