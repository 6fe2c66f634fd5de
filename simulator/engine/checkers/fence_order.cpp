#include "simulator/engine/checkers/fence_order.hpp"

#include <algorithm>

namespace opsweep::sim {

namespace {

template <class Signals>
void keep_latest(Signals& known, const Signals& more) {
  for (const auto& [chain, signal] : more) known[chain] = std::max(known[chain], signal);
}

}  // namespace

void FenceOrder::start_block(const Block& block) {
  if (block.resident_id() >= residents_.size()) residents_.resize(block.resident_id() + 1);
  residents_[block.resident_id()] = {};
}

void FenceOrder::release(const Warp& warp, LaneMask lanes, Scope scope, BlockOrder& order) {
  const unsigned index = warp.index();
  histories_[warp.block().number()].fences.push_back(
      {order.tick(), order.last_barrier(index), order.last_warp_sync(index),
       order.last_collective(index), lanes, uint8_t(index), scope != Scope::block});
  residents_[warp.block().resident_id()].changed = true;
}

void FenceOrder::acquire(const Warp& warp, Scope scope) {
  Resident& resident = residents_[warp.block().resident_id()];
  for (const unsigned holder : {warp.index(), whole_block}) {
    const auto held = resident.held.find(holder);
    if (held == resident.held.end()) continue;
    resident.warps.resize(warp.block().warps().size());
    const auto take = [&](ReceivedSignals& signals) {
      for (const auto& [chain, signal] : std::exchange(signals, {}))
        accept(resident, holder == whole_block ? resident.shared : resident.warps[holder], signal);
    };
    take(held->second.from_block);
    if (scope != Scope::block) take(held->second.from_grid);
  }
  if (scope != Scope::block) resident.acquired_end = resident.received_end;
}

void FenceOrder::load_through_cache(const Access& access) {
  Resident& resident = residents_[access.warp.block().resident_id()];
  uint64_t last = 0;
  for_each_lane(access.lanes, [&](unsigned lane) {
    const uint64_t line = access.addresses[lane] / cache_line_bytes;
    if (std::exchange(last, line) != line)
      resident.cached_lines.try_emplace(line, resident.received_end);
  });
}

void FenceOrder::pass_barrier(const Block& block) {
  Resident& resident = residents_[block.resident_id()];
  for (const ReceivedSignals& received : resident.warps) keep_latest(resident.shared, received);
  resident.warps.clear();
  while (!resident.held.empty() && resident.held.begin()->first != whole_block) {
    const Held held = std::move(resident.held.extract(resident.held.begin()).mapped());
    keep_latest(resident.held[whole_block].from_block, held.from_block);
    keep_latest(resident.held[whole_block].from_grid, held.from_grid);
  }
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

void FenceOrder::receive(const Warp& warp, uint64_t location, bool takes_lock) {
  const auto found = latest_.find(location);
  if (found == latest_.end()) return;
  const Id signal = found->second;
  Resident& resident = residents_[warp.block().resident_id()];
  if (has_received(warp, signal)) return;
  if (!takes_lock) {
    resident.warps.resize(warp.block().warps().size());
    return accept(resident, resident.warps[warp.index()], signal);
  }
  Held& held = resident.held[warp.index()];
  const bool is_near = snapshots_[signals_[signal].snapshot].block == warp.block().number();
  (is_near ? held.from_block : held.from_grid)[signals_[signal].chain] = signal;
  resident.held_end = std::max(resident.held_end, signal + 1);
}

void FenceOrder::accept(Resident& resident, ReceivedSignals& received, Id signal) {
  Id& known = received[signals_[signal].chain];
  known = std::max(known, signal);
  resident.received_end = std::max(resident.received_end, signal + 1);
  resident.fresh.push_back(signal);
  resident.changed = true;
}

// The index of the first fence that publishes the access at the needed scope, or past the end.
size_t FenceOrder::publishing_fence(const History& history, const Timestamp& timestamp,
                                    bool is_read, bool to_device) {
  const auto& fences = history.fences;
  auto fence = std::ranges::upper_bound(fences, timestamp.time, {}, &Fence::time);
  fence = std::find_if(fence, fences.end(), [&](const Fence& candidate) {
    return timestamp.time < candidate.block_known ||
           (timestamp.warp == candidate.warp &&
            (timestamp.time < (is_read ? candidate.warp_reads_known : candidate.warp_known) ||
             (candidate.lanes & lane_bit(timestamp.lane)) != 0));
  });
  while (fence != fences.end() && to_device && !fence->is_device_scope) ++fence;
  return fence - fences.begin();
}

FenceOrder::Order FenceOrder::order_of(const Timestamp& earlier, bool is_read, const Warp& warp,
                                       std::optional<uint64_t> cached_address) {
  const auto found = histories_.find(earlier.block);
  if (found == histories_.end()) return Order::none;
  const History& history = found->second;
  const bool is_remote = earlier.block != warp.block().number();
  const size_t fence = publishing_fence(history, earlier, is_read, is_remote);
  const auto first = std::ranges::partition_point(history.signals, [&](Id signal) {
    return snapshots_[signals_[signal].snapshot].fences <= fence;
  });
  if (first == history.signals.end()) return Order::none;

  const Resident& resident = residents_[warp.block().resident_id()];
  if (std::none_of(first, history.signals.end(),
                   [&](Id signal) { return has_received(warp, signal); }) &&
      !search(warp, earlier.block, fence, *first)) {
    const bool is_held = resident.held_end > std::max(*first, resident.acquired_end);
    return is_held ? Order::unacquired_lock : Order::none;
  }
  if (!is_remote || !cached_address || resident.acquired_end > *first) return Order::ordered;
  const auto line = resident.cached_lines.find(*cached_address / cache_line_bytes);
  return line != resident.cached_lines.end() && line->second <= *first ? Order::stale_line
                                                                       : Order::ordered;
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
