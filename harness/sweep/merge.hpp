// Adds up the shards of one sweep.
#pragma once

#include "reports/results.hpp"

namespace opsweep {

// "its seed is 7, not 8": the first way in which these are not parts of one sweep, or "".
std::string sweep_difference(const Results& these, const Results& others);

// It holds one set of totals, however many shards there are.
class Merger {
 public:
  // Throws BadInput for what is no shard, is of another sweep, or has been added already.
  void add(Results shard, const std::string& path);

  // Incomplete if a shard is missing or unfinished. Findings still name their shards' seed files.
  Results finish();

 private:
  Results total_;
  std::int64_t count_ = 0;
  std::string first_path_;
  std::map<std::int64_t, std::string> paths_;  // by shard number
  std::vector<std::int64_t> unfinished_;
  bool first_had_no_seeds_ = false;
};

}  // namespace opsweep
