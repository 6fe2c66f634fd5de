// The driver, the runtime and the devices that they offer.
#pragma once

#include "harness/doctor/check.hpp"
#include "harness/execute/device.hpp"
#include "harness/system/device_code.hpp"
#include "harness/worker/protocol.hpp"

namespace opsweep::doctor {

// A device that opens.
struct Gpu {
  Device device;
  Path runtime;
  CodeTarget target;
  bool takes_any_code = false;
  std::string bus_address;

  std::string name() const;  // "cuda:0", "the simulator"
  std::string flag() const;  // for --device
};

// Whether the driver and the runtime fit together. `has_gpu` comes from the system, not CUDA.
Check check_driver(const protocol::Survey& survey, bool has_gpu);

// The devices that --device names: with auto or cuda, every one. Throws BadInput.
std::vector<Gpu> open_devices(std::string_view choice, Checks& checks);

}  // namespace opsweep::doctor
