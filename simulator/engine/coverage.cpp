#include "simulator/engine/coverage.hpp"

#include <algorithm>
#include <cstring>
#include <map>

namespace opsweep::sim {

LineCoverage::LineCoverage(const Program& program)
    : program_(program), marks_(program.code.size() + program.select_sides + 1) {
  std::map<std::pair<std::string_view, int>, std::vector<uint32_t>> positions;
  for (uint32_t pc = 0; pc < program.code.size(); ++pc) {
    const auto& [source, frame, side] = program.origins[pc];
    if (source.in_toolkit || source.is_merged || source.line <= 0) continue;
    const uint32_t position = side != 0 ? program.code.size() + side : pc;
    for (const SourceLine* line = &source; line != nullptr; line = line->inlined_at)
      positions[{line->file, line->line}].push_back(position);
  }
  for (const auto& [line, own] : positions) {
    for (const uint32_t position : own) uses_.push_back({position, uint32_t(lines_.size())});
    lines_.push_back({std::string(line.first), line.second});
  }
  std::ranges::sort(uses_);
}

std::vector<uint8_t> LineCoverage::take_reached() {
  std::vector<uint8_t> reached(lines_.size());
  auto use = uses_.begin();
  taken_.clear();
  // It clears each mark that it finds, so the next search starts there.
  for (uint8_t* mark = marks_.data();; *mark = 0) {
    mark = static_cast<uint8_t*>(std::memchr(mark, 1, marks_.data() + marks_.size() - mark));
    if (mark == nullptr) return reached;
    const auto first = uint32_t(mark - marks_.data());
    taken_.push_back(first);
    const bool is_code = first < program_.code.size();
    const uint32_t last = first + (is_code ? program_.code[first].straight_line : 0);
    use = std::lower_bound(use, uses_.end(), Use{first, 0});
    for (; use != uses_.end() && use->position <= last; ++use) reached[use->line] = 1;
  }
}

bool LineCoverage::has_run(uint32_t pc) const {
  const auto after = std::ranges::upper_bound(taken_, pc);
  return after != taken_.begin() && pc <= after[-1] + program_.code[after[-1]].straight_line;
}

}  // namespace opsweep::sim
