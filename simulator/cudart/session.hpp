// The case that is running: its settings, its checkers, and where its findings go.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "simulator/engine/machine/launch.hpp"
#include "simulator/opsweep_sim.h"

namespace opsweep::sim {

// Outside a case, launches run fused with a large budget, and faults are printed to stderr.
class Session final : public FindingSink {
 public:
  explicit Session(DeviceMemory& memory) : memory_(memory) { end(); }

  void begin(const OpsweepSimCase& settings);
  void end();

  bool fuses() const { return settings_.fuse != 0; }
  LaunchContext context();

  // Passes on what is no fault only once a case.
  void report(const Finding& finding) override;

 private:
  void make_checkers();

  DeviceMemory& memory_;
  OpsweepSimCase settings_{};
  Schedule schedule_;
  std::vector<std::unique_ptr<Observer>> checkers_;
  std::vector<Observer*> observers_;
  std::vector<std::string> noted_;
};

}  // namespace opsweep::sim
