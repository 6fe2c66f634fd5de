#include "reports/coverage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace opsweep {
namespace {

void unite(std::vector<int>& lines, const std::vector<int>& more) {
  lines.insert(lines.end(), more.begin(), more.end());
  std::ranges::sort(lines);
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
}

}  // namespace

std::int64_t Coverage::reached() const {
  std::int64_t count = 0;
  for (const FileCoverage& file : files) count += std::ssize(file.reached);
  return count;
}

std::int64_t Coverage::lines() const {
  std::int64_t count = reached();
  for (const FileCoverage& file : files) count += std::ssize(file.unreached);
  return count;
}

std::vector<std::string> Coverage::unreached() const {
  std::vector<std::string> places;
  for (const FileCoverage& file : files) {
    for (const int line : file.unreached) places.push_back(fmt::format("{}:{}", file.file, line));
  }
  return places;
}

void Coverage::add(const Coverage& other) {
  for (const FileCoverage& more : other.files) {
    auto own = std::ranges::lower_bound(files, more.file, {}, &FileCoverage::file);
    if (own == files.end() || own->file != more.file) own = files.insert(own, {more.file});
    unite(own->reached, more.reached);
    unite(own->unreached, more.unreached);
    std::erase_if(own->unreached,
                  [&](int line) { return std::ranges::binary_search(own->reached, line); });
  }
  launched.insert(other.launched.begin(), other.launched.end());
  never_launched.insert(other.never_launched.begin(), other.never_launched.end());
  std::erase_if(never_launched, [&](const std::string& name) { return launched.contains(name); });
}

std::string coverage_text(const Coverage& coverage) {
  return fmt::format("{} of {} of device code ran", grouped(coverage.reached()),
                     counted(coverage.lines(), "line"));
}

std::string unreached_text(const Coverage& coverage, std::size_t most) {
  std::vector<std::string> ranges;
  std::int64_t left_out = 0;
  for (const auto& [file, reached, unreached] : coverage.files) {
    for (auto first = unreached.begin(), end = first; first != unreached.end(); first = end) {
      const auto next_reached = std::ranges::upper_bound(reached, *first);
      end = next_reached == reached.end()
                ? unreached.end()
                : std::lower_bound(first + 1, unreached.end(), *next_reached);
      if (ranges.size() == most) {
        left_out += end - first;
        continue;
      }
      ranges.push_back(fmt::format("{}{}{}", first == unreached.begin() ? file + ":" : "", *first,
                                   end - first > 1 ? fmt::format("-{}", end[-1]) : ""));
    }
  }
  return join(ranges, ", ") + (left_out > 0 ? " and " + counted(left_out, "more line") : "");
}

std::string never_launched_text(const Coverage& coverage, std::size_t most) {
  std::vector<std::string> names;
  for (const std::string& name : coverage.never_launched) {
    if (names.size() < most) names.push_back(name);
  }
  const std::int64_t left_out = std::ssize(coverage.never_launched) - std::ssize(names);
  return join(names, ", ") + (left_out > 0 ? fmt::format(" and {} more", grouped(left_out)) : "");
}

}  // namespace opsweep
