#include "simulator/engine/machine/register_pool.hpp"

#include <algorithm>

namespace opsweep::sim {

void RegisterPool::start_launch() {
  acquired_ = 0;
  released_.clear();
}

std::byte* RegisterPool::reuse() {
  if (released_.empty()) return nullptr;
  std::byte* file = released_.back();
  released_.pop_back();
  return file;
}

std::byte* RegisterPool::acquire() {
  if (++acquired_ <= files_.size())
    return reinterpret_cast<std::byte*>(files_[acquired_ - 1].data());
  auto& rows = files_.emplace_back(program_.register_bytes / wide_row_bytes + 1);
  auto* file = reinterpret_cast<std::byte*>(rows.data());
  for (const Constant& constant : program_.constants) {
    if (constant.wide) {
      std::fill_n(reinterpret_cast<uint64_t*>(file + constant.slot), warp_size, constant.value);
    } else {
      std::fill_n(reinterpret_cast<uint32_t*>(file + constant.slot), warp_size, constant.value);
    }
  }
  return file;
}

}  // namespace opsweep::sim
