// --sanitize: after a batch has run plainly, each of compute-sanitizer's tools runs it again.
#pragma once

#include "harness/sweep/tally.hpp"

namespace opsweep {

class SanitizerQueue {
 public:
  explicit SanitizerQueue(Checker& checker) : checker_(checker) {}

  // `origin` says which case it is, and `plain` how its plain run went.
  void add(const Sighting& origin, const Execution& plain);

  // Adds a sighting for each report, at the first case that shows it. Throws NoVerdict.
  void run(Tally& tally) const;

 private:
  void run_tool(const std::string& tool, const std::vector<Sighting>& origins, Tally& tally) const;

  Checker& checker_;
  std::vector<Sighting> finished_;
  std::vector<Sighting>
      bad_address_;  // the first case to end at one, for memcheck to give the line
};

}  // namespace opsweep
