// Serves a plugin's own operators.
#pragma once

#include <opsweep/operator.h>

#include "harness/system/shared_memory.hpp"
#include "harness/worker/reference_protocol.hpp"

namespace opsweep::worker {

class References {
 public:
  // `library` is from dlopen, or null. Throws Refusal.
  explicit References(void* library);

  protocol::Operators list() const;
  protocol::Done serve(const protocol::AskReference& request);

 private:
  std::span<const OpsweepOperator> operators_;
  SharedMemory upload_;
  SharedMemory download_;
};

}  // namespace opsweep::worker
