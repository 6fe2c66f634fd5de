#include "simulator/machine/register_pool.hpp"

#include <algorithm>

namespace opsweep::sim {

std::byte* RegisterPool::acquire() {
  if (!idle_.empty()) {
    std::byte* file = idle_.back();
    idle_.pop_back();
    return file;
  }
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

void RegisterPool::release_all() {
  idle_.clear();
  for (auto& rows : files_) idle_.push_back(reinterpret_cast<std::byte*>(rows.data()));
}

}  // namespace opsweep::sim
