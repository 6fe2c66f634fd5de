#include "harness/sweep/reached_lines.hpp"

#include <algorithm>

#include "harness/execute/backtrace.hpp"

namespace opsweep {

bool ReachedLines::add(const Execution& execution) {
  bool is_new = false;
  for (const auto& [code, reached, mutants] : execution.launched) {
    auto known = std::ranges::find(kernels_, code, &LaunchedKernel::code);
    if (known == kernels_.end()) {
      // A new worker sends the same code again.
      known = std::ranges::find_if(
          kernels_, [&, &own = *code](const LaunchedKernel& other) { return *other.code == own; });
      if (known == kernels_.end()) known = kernels_.emplace(known);
      known->code = code;
    }
    known->reached.resize(std::max(known->reached.size(), reached.size()));
    for (std::size_t line = 0; line < reached.size(); ++line) {
      is_new |= reached[line] > known->reached[line];
      known->reached[line] |= reached[line];
    }
  }
  return is_new;
}

Coverage ReachedLines::coverage() const {
  Coverage all;
  for (const auto& [code, reached, mutants] : kernels_) all.add(coverage_of(*code, &reached));
  return all;
}

Coverage coverage_of(const protocol::KernelCode& code, const std::vector<std::uint8_t>* reached) {
  Coverage coverage;
  // A kernel with no line of the user's is the toolkit's, or was compiled without line numbers.
  if (code.files.empty()) return coverage;
  (reached != nullptr ? coverage.launched : coverage.never_launched).insert(short_name(code.name));
  std::size_t next = 0;
  for (const auto& [path, lines] : code.files) {
    FileCoverage& file = coverage.files.emplace_back(short_path(path));
    for (const int line : lines) {
      const bool ran = reached != nullptr && next < reached->size() && (*reached)[next++] != 0;
      (ran ? file.reached : file.unreached).push_back(line);
    }
  }
  return coverage;
}

}  // namespace opsweep
