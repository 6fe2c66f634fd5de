#include "simulator/cudart/device.hpp"

namespace opsweep::sim {
namespace {

Device& the_device() {
  // Never destroyed: plugins unregister from their own exit handlers.
  static auto* const device = new Device;
  return *device;
}

}  // namespace

LockedDevice::LockedDevice() : device_(the_device()), lock_(device_.mutex) {}

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

}  // namespace opsweep::sim
