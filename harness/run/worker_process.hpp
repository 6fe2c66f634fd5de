// The harness's handle on one worker.
#pragma once

#include <variant>

#include "core/fault.hpp"
#include "harness/system/process.hpp"
#include "harness/system/shared_memory.hpp"
#include "harness/system/stopwatch.hpp"
#include "harness/worker/protocol.hpp"

namespace opsweep {

struct WorkerSpec {
  Path runtime;
  Path plugin;      // empty for none
  int device = -1;  // -1 leaves the device alone
};

class WorkerProcess {
 public:
  WorkerProcess(const WorkerSpec& spec, const SharedMemory& upload, const SharedMemory& download);

  // Starts the clock for `receive`, and forgets what the worker has printed so far.
  template <class Request>
  void send(const Request& request) {
    send_bytes(wire::encode(request));
  }

  // The next message; or the crash or timeout that ended the worker, `limit` seconds after the last
  // request. Throws NoVerdict for a Refusal.
  std::variant<wire::Packet, Fault> receive(double limit);

  // The last few lines that it printed.
  std::string output();

 private:
  void send_bytes(const std::string& bytes);
  bool drain_output();
  Fault ended(std::optional<double> timeout);

  Descriptor socket_;
  Descriptor stack_ = memory_file("stack");
  std::optional<Process> process_;
  Stopwatch clock_;
  std::string received_;
  std::string output_;
};

}  // namespace opsweep
