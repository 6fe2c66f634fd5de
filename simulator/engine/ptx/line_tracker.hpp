#pragma once

#include <array>
#include <map>

#include "simulator/engine/ptx/lexer.hpp"
#include "simulator/engine/ptx/syntax.hpp"

namespace opsweep::sim {

// Follows a function's .loc directives. Code inlined from a toolkit or system header gets the line
// of user code that called it.
class LineTracker {
 public:
  LineTracker(const FileTable& files, std::list<SourceLine>& call_sites)
      : files_(files), call_sites_(call_sites) {}

  // Reads the arguments of one .loc.
  void read(Lexer& lexer);
  const SourceLine& current() const { return current_; }

 private:
  using Position = std::array<uint64_t, 3>;  // file, line, column

  void scan_to(const char* place);
  SourceLine line_at(const Position& position) const;

  const FileTable& files_;
  std::list<SourceLine>& call_sites_;
  std::map<Position, SourceLine> latest_;
  SourceLine current_;
  const char* scanned_ = nullptr;  // for the comments around inline assembly
  bool in_assembly_ = false;
};

}  // namespace opsweep::sim
