#pragma once

#include "simulator/cudart/device.hpp"

namespace opsweep::sim {

// An API call about the stream or event that `handle` stands for.
template <class Handle, class Body>
cudaError_t handle_call(Handle handle, const Body& body) {
  return api_call([&](Device& device) {
    auto* object = device.streams.find(handle);
    return object == nullptr ? cudaErrorInvalidResourceHandle : body(device.streams, *object);
  });
}

}  // namespace opsweep::sim
