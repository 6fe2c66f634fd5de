#include "simulator/cudart/device.hpp"

#include <fmt/core.h>

namespace opsweep::sim {
namespace {

Device& the_device() {
  // Never destroyed: plugins unregister from their own exit handlers.
  static auto* const device = new Device;
  return *device;
}

const char* name_of(FindingKind kind) {
  switch (kind) {
    case FindingKind::out_of_bounds: return "out_of_bounds";
    case FindingKind::misaligned: return "misaligned";
    case FindingKind::race: return "race";
    case FindingKind::bad_sync: return "bad_sync";
    case FindingKind::uninitialized_read: return "uninitialized_read";
    case FindingKind::wrong_stream: return "wrong_stream";
    case FindingKind::launch_error: return "launch_error";
    case FindingKind::crash: return "crash";
    case FindingKind::timeout: return "timeout";
    case FindingKind::unsimulated: return "unsimulated";
    case FindingKind::missing_ptx: return "missing_ptx";
    case FindingKind::approximate: return "approximate";
    case FindingKind::fused: return "fused";
    case FindingKind::input_written: return "input_written";
  }
  std::abort();
}

}  // namespace

void Device::deliver(const Finding& finding) const {
  const auto& [kind, message, kernel, source, other] = finding;
  if (current_case.on_finding != nullptr) {
    const OpsweepSimFinding plain{name_of(kind),       message.c_str(), kernel.c_str(),
                                  source.file.c_str(), source.line,     other.file.c_str(),
                                  other.line};
    current_case.on_finding(&plain, current_case.context);
  } else if (!is_note(kind)) {
    fmt::print(stderr, "opsweep simulator: {}: {}\n", name_of(kind), message);
  }
}

LockedDevice::LockedDevice() : device_(the_device()), lock_(device_.mutex) {}

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

}  // namespace opsweep::sim
