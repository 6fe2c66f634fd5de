// What is known of a case that ran on chosen blocks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace opsweep::sim {

// A line of a kernel that stores to sparse memory.
struct StoreSite {
  std::string kernel;
  std::string file;
  int line = 0;
  std::string remark{};  // for bytes that it should have stored and did not: how that is known

  bool operator==(const StoreSite&) const = default;
};

struct Sample {
  uint64_t blocks = 0;  // of all the launches
  uint64_t blocks_run = 0;
  uint64_t block_starts = 0;        // a block whose warps run apart starts twice
  std::vector<StoreSite> sites{1};  // by the numbers in SparseBytes::Line, where 0 is for none

  // Gives 0 once the numbers have run out.
  uint8_t number_of(const StoreSite& site) {
    const size_t number = std::ranges::find(sites, site) - sites.begin();
    if (number > UINT8_MAX) return 0;
    if (number == sites.size()) sites.push_back(site);
    return number;
  }
};

}  // namespace opsweep::sim
