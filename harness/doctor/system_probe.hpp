// A worker that holds no kernel, for asking about the machine.
#pragma once

#include "core/error.hpp"
#include "harness/execute/worker_process.hpp"

namespace opsweep::doctor {

// Throws NoVerdict wherever the worker refuses, dies or hangs.
class SystemProbe {
 public:
  explicit SystemProbe(const WorkerSpec& spec) : worker_(spec) { next<protocol::Ready>(); }

  template <class Answer, class Request>
  Answer ask(const Request& request) {
    worker_.send(request);
    return next<Answer>();
  }

 private:
  static constexpr double limit = 120;  // a driver without persistence mode is slow to wake

  template <class Answer>
  Answer next() {
    const auto reply = worker_.receive(limit);
    if (const auto* packet = std::get_if<wire::Packet>(&reply)) return packet->as<Answer>();
    throw NoVerdict(Reason::device_error, std::get<Fault>(reply).message);
  }

  WorkerProcess worker_;
};

}  // namespace opsweep::doctor
