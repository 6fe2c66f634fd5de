// Which lines of the user's code a kernel has, and which of them have run.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "simulator/engine/machine/program.hpp"

namespace opsweep::sim {

struct CodeLine {
  std::string file;
  int line = 0;

  auto operator<=>(const CodeLine&) const = default;
};

class LineCoverage {
 public:
  explicit LineCoverage(const Program& program);

  // Sorted. A line that calls an inlined function is among them, and the toolkit's lines are not.
  const std::vector<CodeLine>& lines() const { return lines_; }

  // For LaunchContext::marks.
  std::span<uint8_t> marks() { return marks_; }

  // For each line, 1 if any of its instructions has run since the last call.
  std::vector<uint8_t> take_reached();
  // Whether the instruction had run, as of that call.
  bool has_run(uint32_t pc) const;

 private:
  struct Use {
    uint32_t position;  // among the marks
    uint32_t line;

    auto operator<=>(const Use&) const = default;
  };

  const Program& program_;
  std::vector<CodeLine> lines_;
  std::vector<Use> uses_;  // sorted
  std::vector<uint8_t> marks_;
  std::vector<uint32_t> taken_;  // the marks that were last taken, in order
};

}  // namespace opsweep::sim
