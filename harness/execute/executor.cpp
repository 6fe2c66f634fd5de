#include "harness/execute/executor.hpp"

#include <algorithm>

namespace opsweep {

std::int64_t Executor::depth(std::int64_t terms) {
  std::unique_lock lock(using_depths_);
  if (const auto known = depths_.find(terms); known != depths_.end()) return known->second;
  lock.unlock();  // so that a known depth waits for no launch
  const std::int64_t chain = ask_depth(terms);
  lock.lock();
  // No order of n terms has a longer chain than n, so a declaration can only tighten the bound.
  return depths_[terms] = std::clamp<std::int64_t>(chain, 0, terms);
}

}  // namespace opsweep
