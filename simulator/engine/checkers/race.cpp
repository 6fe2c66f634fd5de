// Two accesses race if they overlap, one writes, and neither happens before the other. Each cell
// remembers only three accesses, so a race among more threads may need another schedule.
#include <fmt/core.h>

#include <unordered_set>

#include "simulator/engine/checkers/access_record.hpp"
#include "simulator/engine/checkers/checkers.hpp"
#include "simulator/engine/checkers/fence_order.hpp"

namespace opsweep::sim {
namespace {

bool is_strong(const MemoryForm& form) { return form.ordering != Ordering::weak; }
bool is_read(const MemoryForm& form) { return form.kind == AccessKind::read; }

// Whether every access that conflicts with `first` also does with `second`. Neither is a plain
// store.
bool is_covered(const MemoryForm& first, const MemoryForm& second) {
  return is_read(first) ? is_strong(first) || !is_strong(second) : !is_read(second);
}

// A plain load before a compare-and-swap loop or an atomic max is benign: the atomic rechecks.
bool is_load_before_atomic(const AccessSite& load, const AccessSite& atomic) {
  return is_read(load.form()) && atomic.form().is_conditional &&
         (load.instruction < atomic.instruction || load.frame != atomic.frame);
}

// What a lane stores, from `offset` bytes into its access.
std::array<std::byte, 16> stored_bytes(const Access& access, unsigned lane, unsigned offset) {
  const MemoryForm& form = access.instruction.memory;
  const unsigned width = form.element_bytes == 8 ? 8 : 4;
  std::array<std::byte, 16> bytes{};
  for (unsigned i = offset; i < form.bytes(); ++i) {
    const auto* row = access.warp.row<std::byte>(access.instruction.slots[i / form.element_bytes]);
    bytes[i - offset] = row[lane * width + i % form.element_bytes];
  }
  return bytes;
}

class RaceChecker final : public Observer {
 public:
  void on_launch_start(const Launch& launch) override {
    on_launch_end(launch);
    encoder_ = AccessEncoder(launch);
  }

  // The end of a launch orders all that it did before the next.
  void on_launch_end(const Launch& /*launch*/) override {
    residents_.clear();
    global_.clear();
    fence_order_ = {};
    has_strong_writes_ = false;
  }

  void on_block_start(const Block& block) override {
    if (block.resident_id() >= residents_.size()) residents_.resize(block.resident_id() + 1);
    Resident& resident = residents_[block.resident_id()];
    resident.order.start(block.warps().size());
    if (!resident.observed.empty()) resident.observed = {};
    for (AccessHistory& history : resident.shared) history.clear();
    fence_order_.start_block(block);
  }

  void on_fence(const Warp& warp, const Instruction& fence, LaneMask lanes) override {
    fence_order_.fence(warp, lanes, fence.memory.scope, resident_of(warp).order);
  }

  void on_warp_sync(const Warp& warp, const Instruction& sync, LaneMask lanes) override {
    resident_of(warp).order.pass_collective(warp, lanes, is_strong(sync.memory));
  }

  void on_arrival(const Warp& warp, const Instruction& barrier, LaneMask /*lanes*/) override {
    if (barrier.flow == Flow::barrier_arrive) resident_of(warp).order.arrive(warp);
  }

  void on_barrier(const BarrierEvent& event) override {
    residents_[event.block.resident_id()].order.pass_barrier(event);
    fence_order_.pass_barrier(event.block);
  }

  void on_access(const Access& access) override {
    const Span& span = *access.span;
    // A store to an input is a fault already.
    if (reported_ || span.is_input || (span.space != Space::global && span.space != Space::shared))
      return;
    const Warp& warp = access.warp;
    const MemoryForm& form = access.instruction.memory;
    Resident& resident = resident_of(warp);
    AccessHistory& history =
        history_of(span.space == Space::shared ? resident.shared : global_, span);
    history.fit(form.bytes());
    CellAccess current{access, form, resident, history,
                       encoder_.encode(access, resident.order.now())};
    if (!is_read(form) && form.ordering >= Ordering::release)
      on_fence(warp, access.instruction, access.lanes);

    has_strong_writes_ |= is_strong(form) && !is_read(form);
    const LaneMask rest = is_strong(form) || form.bytes() != history.cell_bytes() ? access.lanes
                          : is_read(form) ? check_fast_path<true>(current)
                                          : check_fast_path<false>(current);
    for_each_lane(rest, [&](unsigned lane) {
      current.lane = lane;
      current.record = AccessEncoder::of_lane(current.warp_record, lane);
      if (is_strong(form)) track_signal(current);
      const uint64_t first = history.cell_at(access.addresses[lane]);
      for (current.offset = 0, current.cell = first; current.offset < form.bytes();
           current.offset += history.cell_bytes(), ++current.cell)
        form.kind == AccessKind::write && !is_strong(form) ? check_store(current)
                                                           : check_concurrent(current);
    });
  }

 private:
  struct Resident {
    BlockOrder order;
    std::vector<AccessHistory> shared;
    std::unordered_set<uint64_t> observed;  // addresses that it has read atomically or as volatile
  };

  // One lane's access to one cell.
  struct CellAccess {
    const Access& access;
    const MemoryForm& form;
    Resident& resident;
    AccessHistory& history;
    AccessRecord warp_record;
    AccessRecord record = 0;
    unsigned lane = 0;
    unsigned offset = 0;
    uint64_t cell = 0;

    uint64_t address() const { return access.addresses[lane]; }
    AccessRecord get(AccessHistory::Layer layer) const { return history.get(layer, cell); }
    void set(AccessHistory::Layer layer, AccessRecord value) const {
      history.set(layer, cell, value);
    }
  };

  Resident& resident_of(const Warp& warp) { return residents_[warp.block().resident_id()]; }

  static AccessHistory& history_of(std::vector<AccessHistory>& histories, const Span& span) {
    for (AccessHistory& history : histories) {
      if (history.is_of(span)) return history;
    }
    return histories.emplace_back(span);
  }

  void track_signal(const CellAccess& current) {
    const Warp& warp = current.access.warp;
    const bool is_shared = current.access.span->space == Space::shared;
    const uint64_t location = current.address() + (is_shared ? warp.block().number() << 24 : 0);
    if (!is_read(current.form)) fence_order_.send(warp, location);
    if (current.form.kind == AccessKind::write || !current.form.result_is_used) return;
    fence_order_.receive(warp, location);
    current.resident.observed.insert(current.address());
  }

  // The cheap test, which ignores fences. Also true if there is no earlier access.
  bool ordered_by_barriers(AccessRecord earlier, const CellAccess& current) const {
    if (earlier == 0) return true;
    const Warp& warp = current.access.warp;
    const Timestamp timestamp = encoder_.timestamp(earlier);
    return timestamp.block == warp.block().number() &&
           current.resident.order.precedes(timestamp, is_read(encoder_.site(earlier).form()),
                                           warp.index(), current.lane);
  }

  // Does the work of check_concurrent() or check_store() for the leading lanes whose history is
  // trivially ordered, and returns the rest. Nearly every access of a correct kernel ends here.
  template <bool reads>
  LaneMask check_fast_path(const CellAccess& current) const {
    const Access& access = current.access;
    AccessRecord* const last_store = current.history.cells_of(AccessHistory::last_store);
    AccessRecord* const concurrent = current.history.cells_of(AccessHistory::concurrent);
    AccessRecord* const older = current.history.cells_of(AccessHistory::older);
    LaneMask lanes = access.lanes;
    if (reads ? concurrent == nullptr || has_strong_writes_
              : last_store == nullptr || current.form.kind != AccessKind::write)
      return lanes;
    const auto is_ordered = encoder_.trivially_ordered(current.resident.order.block_synced());
    const uint64_t* const addresses = access.addresses.data();
    const AccessRecord warp_record = current.warp_record;
    const uint64_t base = access.span->base;
    const unsigned shift = std::countr_zero(current.history.cell_bytes());
    const uint64_t start = (base >> shift) - current.history.cell_at(base);
    const std::byte* const held = reads ? nullptr : access.warp.host_base(*access.span);
    const auto* const row =
        reads ? nullptr : access.warp.row<std::byte>(access.instruction.slots[0]);
    const unsigned element = current.form.element_bytes;
    for (; lanes != 0; lanes &= lanes - 1) {
      const unsigned lane = first_lane(lanes);
      const uint64_t cell = (addresses[lane] >> shift) - start;
      const AccessRecord record = AccessEncoder::of_lane(warp_record, lane);
      const auto passes = [&](const AccessRecord* layer) {
        return layer == nullptr || is_ordered(layer[cell], record);
      };
      if (!passes(last_store) || !passes(concurrent) || !passes(older)) break;
      if constexpr (reads) {
        concurrent[cell] = record;
      } else {
        const std::byte* before = held + (addresses[lane] - base);
        const std::byte* after = row + lane * (element == 8 ? 8 : 4);
        if (element < 4 ? *before == *after : std::memcmp(before, after, 4) == 0) break;
        last_store[cell] = record;
        if (concurrent != nullptr) concurrent[cell] = 0;
        if (older != nullptr) older[cell] = 0;
      }
    }
    return lanes;
  }

  void check_store(const CellAccess& current) {
    const AccessRecord last_store = current.get(AccessHistory::last_store);
    const AccessRecord concurrent = current.get(AccessHistory::concurrent);
    const AccessRecord older = current.get(AccessHistory::older);
    const bool follows_store = ordered_by_barriers(last_store, current);
    if (changes_nothing(current, last_store)) {
      // A thread that reads here gets this value whichever store comes first, provided that it is
      // ordered after one of them.
      const CommonScope group = follows_store
                                    ? CommonScope::grid
                                    : std::max(encoder_.common_scope(last_store, current.record),
                                               AccessEncoder::same_value_scope(last_store));
      if (!follows_store || last_store == 0)
        current.set(AccessHistory::last_store,
                    AccessEncoder::with_same_value_scope(current.record, group));
      return;
    }
    if (!follows_store) check(last_store, current);
    if (!ordered_by_barriers(concurrent, current)) check(concurrent, current);
    if (!ordered_by_barriers(older, current)) check(older, current);
    current.set(AccessHistory::last_store, current.record);
    if (concurrent != 0) current.set(AccessHistory::concurrent, 0);
    if (older != 0) current.set(AccessHistory::older, 0);
  }

  void check_concurrent(const CellAccess& current) {
    const AccessRecord last_store = current.get(AccessHistory::last_store);
    if (!ordered_by_barriers(last_store, current)) check(last_store, current);
    const AccessRecord concurrent = current.get(AccessHistory::concurrent);
    current.set(AccessHistory::concurrent, current.record);
    if (concurrent == 0) return;
    const AccessRecord older = current.get(AccessHistory::older);
    // Checks an earlier access for a race, and returns whether it must stay in the history.
    const auto matters = [&](AccessRecord earlier) {
      if (earlier == 0) return false;
      const MemoryForm& form = encoder_.site(earlier).form();
      if (ordered_by_barriers(earlier, current)) return !is_covered(form, current.form);
      if (!is_read(form) || !is_read(current.form)) check(earlier, current);
      return true;
    };
    const bool older_matters = matters(older);
    // Keep the more distant thread's access, which is less likely to be ordered before later ones.
    if (matters(concurrent) &&
        (!older_matters || encoder_.common_scope(concurrent, current.record) >
                               encoder_.common_scope(older, current.record)))
      current.set(AccessHistory::older, concurrent);
  }

  // Whether a store writes what the cell holds, or what another lane is about to store there.
  bool changes_nothing(const CellAccess& current, AccessRecord last_store) const {
    const Access& access = current.access;
    const unsigned bytes = current.history.cell_bytes();
    const unsigned other = encoder_.timestamp(last_store).lane;
    const bool is_simultaneous = last_store != 0 && other < current.lane &&
                                 (access.lanes & lane_bit(other)) != 0 &&
                                 access.addresses[other] == current.address();
    const std::byte* held = access.warp.host_base(*access.span) +
                            (current.address() - access.span->base) + current.offset;
    const unsigned width = current.form.element_bytes == 8 ? 8 : 4;
    const auto* row = access.warp.row<std::byte>(access.instruction.slots[0]);
    if (!is_simultaneous && current.offset == 0 && *held != row[current.lane * width]) return false;
    const auto own = stored_bytes(access, current.lane, current.offset);
    return std::memcmp(own.data(),
                       is_simultaneous ? stored_bytes(access, other, current.offset).data() : held,
                       bytes) == 0;
  }

  // The full test, for an earlier access that no barrier orders. At least one of the two writes.
  [[gnu::noinline]] void check(AccessRecord earlier, const CellAccess& current) {
    const AccessSite& before = encoder_.site(earlier);
    const AccessSite& now = encoder_.site(current.record);
    const CommonScope common_scope = encoder_.common_scope(earlier, current.record);
    if (is_strong(before.form()) && is_strong(current.form)) {
      if (common_scope != CommonScope::grid ||
          std::min(before.form().scope, current.form.scope) != Scope::block)
        return;
    } else if (is_strong(before.form()) && current.resident.observed.contains(current.address())) {
      return;  // as when the last block to take a ticket resets the counter
    }
    if (reported_ || is_load_before_atomic(before, now) || is_load_before_atomic(now, before))
      return;
    if (is_read(current.form) && common_scope <= AccessEncoder::same_value_scope(earlier)) return;
    if (current.form.kind == AccessKind::write && is_strong(current.form) &&
        changes_nothing(current, 0))
      return;
    if (!fence_order_.happens_before(encoder_.timestamp(earlier), current.access.warp))
      report(earlier, current);
  }

  void report(AccessRecord earlier, const CellAccess& current) {
    reported_ = true;
    const Warp& warp = current.access.warp;
    const AccessSite& before = encoder_.site(earlier);
    const Timestamp timestamp = encoder_.timestamp(earlier);
    static constexpr std::array missing_orders{"", "no __syncwarp", "no barrier",
                                               "no fence and signal"};
    const std::string missing_order =
        is_strong(before.form()) && is_strong(current.form)
            ? "but one of them is atomic within its block only"
            : fmt::format("with {} between them",
                          missing_orders[size_t(encoder_.common_scope(earlier, current.record))]);
    const std::string other = warp.launch().config().thread_name(
        timestamp.block, timestamp.warp * warp_size + timestamp.lane);
    warp.launch().context().sink.report(
        warp.finding(current.access.instruction, current.lane, FindingKind::race,
                     fmt::format("{} {}, after {} {} it, {}", warp.thread_name(current.lane),
                                 describe_access(current.access, current.lane), other,
                                 verb_of(before.form().kind), missing_order),
                     before.source));
  }

  AccessEncoder encoder_;
  std::vector<Resident> residents_;  // by resident id
  std::vector<AccessHistory> global_;
  FenceOrder fence_order_;
  bool has_strong_writes_ = false;  // in this launch
  bool reported_ = false;
};

}  // namespace

std::unique_ptr<Observer> make_race_checker() { return std::make_unique<RaceChecker>(); }

}  // namespace opsweep::sim
