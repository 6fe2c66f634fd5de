// Which of the user's device code ran on the simulator.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace opsweep {

// Only lines that have instructions count. Both lists are sorted.
struct FileCoverage {
  std::string file;
  std::vector<int> reached = {};
  std::vector<int> unreached = {};
};

struct Coverage {
  std::vector<FileCoverage> files;  // sorted
  std::set<std::string> launched;   // __global__ functions
  std::set<std::string> never_launched;

  bool empty() const { return files.empty(); }
  std::int64_t lines() const;
  std::int64_t reached() const;
  std::vector<std::string> unreached() const;  // "my.cu:41"

  // What ran in either has run. `other` need not be sorted.
  void add(const Coverage& other);
};

// Consecutive lines of a source file, kept in the results so that a report needs nothing else.
struct SourceExcerpt {
  std::string file;
  int first_line = 1;
  std::vector<std::string> lines = {};
};

// "117 of 120 lines of device code ran"
std::string coverage_text(const Coverage& coverage);

// "my.cu:41-43, 57", with a range for lines that have no reached line between them. Past `most`
// ranges it gives the number of the other lines.
std::string unreached_text(const Coverage& coverage, std::size_t most);

// "wide<256>, wide<512> and 3 more"
std::string never_launched_text(const Coverage& coverage, std::size_t most);

}  // namespace opsweep
