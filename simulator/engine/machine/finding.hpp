#pragma once

#include <exception>
#include <string>
#include <utility>

#include "simulator/engine/ptx/syntax.hpp"

namespace opsweep::sim {

// The kinds are those of opsweep_sim.h.
struct Finding {
  std::string kind;
  std::string message;
  std::string kernel{};
  SourceLine source{};
  SourceLine other_source{};
};

class FindingSink {
 public:
  virtual ~FindingSink() = default;
  virtual void report(const Finding& finding) = 0;
};

// Why a launch stops. Each is a different error on a GPU.
enum class Status : uint8_t {
  illegal_address,
  misaligned_address,
  illegal_instruction,
  trap,
  assertion,
  deadlock,
  timeout,
  unsimulated
};

// Ends a launch. An instruction or an observer may throw it.
class Fault : public std::exception {
 public:
  Fault(Status status, Finding finding) : status_(status), finding_(std::move(finding)) {}

  Status status() const { return status_; }
  const Finding& finding() const { return finding_; }
  const char* what() const noexcept override { return finding_.message.c_str(); }

 private:
  Status status_;
  Finding finding_;
};

}  // namespace opsweep::sim
