// Answers doctor's questions about the machine.
#pragma once

#include "harness/worker/runtime.hpp"

namespace opsweep::worker {

// Works where no device does.
protocol::Survey survey(const Runtime& runtime);

// Needs an open device.
protocol::RoundTrip round_trip(const Runtime& runtime, const protocol::AskRoundTrip& request);

}  // namespace opsweep::worker
