#include "simulator/engine/checkers/fence_order.hpp"

#include <algorithm>

namespace opsweep::sim {

void FenceOrder::start_block(const Block& block) {
  if (block.resident_id() >= residents_.size()) residents_.resize(block.resident_id() + 1);
  residents_[block.resident_id()] = {};
}

void FenceOrder::fence(const Warp& warp, LaneMask lanes, Scope scope, BlockOrder& order) {
  const unsigned index = warp.index();
  histories_[warp.block().number()].fences.push_back({order.tick(), order.last_barrier(index),
                                                      order.last_collective(index), lanes,
                                                      uint8_t(index), scope != Scope::block});
  residents_[warp.block().resident_id()].changed = true;
}

void FenceOrder::pass_barrier(const Block& block) {
  Resident& resident = residents_[block.resident_id()];
  for (const ReceivedSignals& received : resident.warps) {
    for (const auto& [chain, signal] : received) {
      Id& known = resident.shared[chain];
      known = std::max(known, signal);
    }
  }
  resident.warps.clear();
}

void FenceOrder::send(const Warp& warp, uint64_t location) {
  const uint64_t block = warp.block().number();
  Resident& resident = residents_[warp.block().resident_id()];
  const auto history =
      resident.changed || resident.snapshot != none ? histories_.find(block) : histories_.end();
  if (std::exchange(resident.changed, false)) {
    snapshots_.push_back({block, history == histories_.end() ? 0 : history->second.fences.size(),
                          resident.snapshot, std::exchange(resident.fresh, {})});
    resident.snapshot = snapshots_.size() - 1;
  }
  if (resident.snapshot == none) return;
  Id& latest = latest_.try_emplace(location, none).first->second;
  if (latest != none && signals_[latest].snapshot == resident.snapshot) return;
  const Id signal = signals_.size();
  signals_.push_back({latest == none ? signal : signals_[latest].chain, latest, resident.snapshot});
  latest = signal;
  if (history != histories_.end()) history->second.signals.push_back(signal);
}

bool FenceOrder::has_received(const Warp& warp, Id signal) const {
  const Resident& resident = residents_[warp.block().resident_id()];
  const auto is_in = [&](const ReceivedSignals& received) {
    const auto known = received.find(signals_[signal].chain);
    return known != received.end() && known->second >= signal;
  };
  return is_in(resident.shared) || (!resident.warps.empty() && is_in(resident.warps[warp.index()]));
}

void FenceOrder::receive(const Warp& warp, uint64_t location) {
  const auto found = latest_.find(location);
  if (found == latest_.end()) return;
  const Id signal = found->second;
  Resident& resident = residents_[warp.block().resident_id()];
  resident.warps.resize(warp.block().warps().size());
  if (has_received(warp, signal)) return;
  resident.warps[warp.index()][signals_[signal].chain] = signal;

  resident.fresh.push_back(signal);
  resident.changed = true;
}

// The index of the first fence that publishes the access at the needed scope, or past the end.
size_t FenceOrder::publishing_fence(const History& history, const Timestamp& timestamp,
                                    bool to_device) {
  const auto& fences = history.fences;
  auto fence = std::ranges::upper_bound(fences, timestamp.time, {}, &Fence::time);
  fence = std::find_if(fence, fences.end(), [&](const Fence& candidate) {
    return timestamp.time < candidate.block_known ||
           (timestamp.warp == candidate.warp &&
            (timestamp.time < candidate.warp_known ||
             (candidate.lanes & lane_bit(timestamp.lane)) != 0));
  });
  while (fence != fences.end() && to_device && !fence->is_device_scope) ++fence;
  return fence - fences.begin();
}

bool FenceOrder::happens_before(const Timestamp& earlier, const Warp& warp) {
  const auto found = histories_.find(earlier.block);
  if (found == histories_.end()) return false;
  const History& history = found->second;
  const size_t fence = publishing_fence(history, earlier, earlier.block != warp.block().number());
  const auto first = std::ranges::partition_point(history.signals, [&](Id signal) {
    return snapshots_[signals_[signal].snapshot].fences <= fence;
  });
  if (first == history.signals.end()) return false;

  return std::any_of(first, history.signals.end(),
                     [&](Id signal) { return has_received(warp, signal); }) ||
         search(warp, earlier.block, fence, *first);
}

// Searches backwards from the signals that the warp has received, for a snapshot of `block` that
// includes that fence. Signals older than `first` cannot lead to one, and are skipped.
bool FenceOrder::search(const Warp& warp, uint64_t block, size_t fence, Id first) {
  const Resident& resident = residents_[warp.block().resident_id()];
  const uint64_t mark = ++searches_;
  snapshots_visited_.resize(snapshots_.size());
  std::vector<Id> open;
  const auto enqueue = [&](Id signal) {
    if (signal != none && signal >= first && std::exchange(signals_[signal].visited, mark) != mark)
      open.push_back(signal);
  };
  for (const auto& [chain, signal] : resident.shared) enqueue(signal);
  if (!resident.warps.empty()) {
    for (const auto& [chain, signal] : resident.warps[warp.index()]) enqueue(signal);
  }
  for (size_t next = 0; next < open.size(); ++next) {
    const Signal& signal = signals_[open[next]];
    if (signal.chain == signals_[first].chain) return true;
    enqueue(signal.previous);
    for (Id id = signal.snapshot; id != none && id >= signals_[first].snapshot;
         id = snapshots_[id].previous) {
      if (std::exchange(snapshots_visited_[id], mark) == mark) break;
      if (snapshots_[id].block == block && snapshots_[id].fences > fence) return true;
      std::ranges::for_each(snapshots_[id].received, enqueue);
    }
  }
  return false;
}

}  // namespace opsweep::sim
