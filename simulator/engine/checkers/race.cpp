// Two accesses race where they overlap, one writes, and neither happens before the other. A cell
// remembers three accesses, so with more threads at one place a race may need another schedule.
#include <fmt/core.h>

#include <unordered_set>

#include "simulator/engine/checkers/access_record.hpp"
#include "simulator/engine/checkers/checkers.hpp"
#include "simulator/engine/checkers/fence_order.hpp"

namespace opsweep::sim {
namespace {

bool is_strong(const MemoryForm& form) { return form.ordering != Ordering::weak; }
bool is_read(const MemoryForm& form) { return form.kind == AccessKind::read; }

// Whether whatever conflicts with `first` conflicts with `second`. Neither is a plain store.
bool is_covered(const MemoryForm& first, const MemoryForm& second) {
  return is_read(first) ? is_strong(first) || !is_strong(second) : !is_read(second);
}

// A plain load ahead of a compare-and-swap loop or an atomic max, which then checks the value.
bool is_peek(const Site& load, const Site& atomic) {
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
    stamps_ = Stamps(launch);
  }

  // The end of a launch orders all that it did before the next.
  void on_launch_end(const Launch& /*launch*/) override {
    residents_.clear();
    global_.clear();
    signals_ = {};
    has_strong_writes_ = false;
  }

  void on_block_start(const Block& block) override {
    if (block.seat() >= residents_.size()) residents_.resize(block.seat() + 1);
    Resident& resident = residents_[block.seat()];
    resident.order.start(block.warps().size());
    if (!resident.observed.empty()) resident.observed = {};
    for (Shadow& shadow : resident.shared) shadow.clear();
    signals_.start_block(block);
  }

  void on_fence(const Warp& warp, const Instruction& fence, LaneMask lanes) override {
    signals_.fence(warp, lanes, fence.memory.reach, resident_of(warp).order);
  }

  void on_warp_sync(const Warp& warp, const Instruction& sync, LaneMask lanes) override {
    resident_of(warp).order.pass_collective(warp, lanes, is_strong(sync.memory));
  }

  void on_arrival(const Warp& warp, const Instruction& barrier, LaneMask /*lanes*/) override {
    if (barrier.flow == Flow::barrier_arrive) resident_of(warp).order.arrive(warp);
  }

  void on_barrier(const Meeting& meeting) override {
    residents_[meeting.block.seat()].order.pass_barrier(meeting);
    signals_.pass_barrier(meeting.block);
  }

  void on_access(const Access& access) override {
    const Span& span = *access.span;
    // A store to an input is a fault already.
    if (reported_ || span.is_input || (span.space != Space::global && span.space != Space::shared))
      return;
    const Warp& warp = access.warp;
    const MemoryForm& form = access.instruction.memory;
    Resident& resident = resident_of(warp);
    Shadow& shadow = shadow_of(span.space == Space::shared ? resident.shared : global_, span);
    shadow.fit(form.bytes());
    Visit visit{access, form, resident, shadow, stamps_.stamp(access, resident.order.now())};
    if (!is_read(form) && form.ordering >= Ordering::release)
      on_fence(warp, access.instruction, access.lanes);

    has_strong_writes_ |= is_strong(form) && !is_read(form);
    const LaneMask rest = is_strong(form) || form.bytes() != shadow.cell_bytes() ? access.lanes
                          : is_read(form) ? pass_evident<true>(visit)
                                          : pass_evident<false>(visit);
    for_each_lane(rest, [&](unsigned lane) {
      visit.lane = lane;
      visit.stamp = Stamps::of_lane(visit.warp_stamp, lane);
      if (is_strong(form)) signal(visit);
      const uint64_t first = shadow.cell_at(access.addresses[lane]);
      for (visit.offset = 0, visit.cell = first; visit.offset < form.bytes();
           visit.offset += shadow.cell_bytes(), ++visit.cell)
        form.kind == AccessKind::write && !is_strong(form) ? store(visit) : share(visit);
    });
  }

 private:
  struct Resident {
    BlockOrder order;
    std::vector<Shadow> shared;
    std::unordered_set<uint64_t> observed;  // addresses that it has read atomically or as volatile
  };

  // One lane's access to one cell.
  struct Visit {
    const Access& access;
    const MemoryForm& form;
    Resident& resident;
    Shadow& shadow;
    Stamp warp_stamp;
    Stamp stamp = 0;
    unsigned lane = 0;
    unsigned offset = 0;
    uint64_t cell = 0;

    uint64_t address() const { return access.addresses[lane]; }
  };

  Resident& resident_of(const Warp& warp) { return residents_[warp.block().seat()]; }

  static Shadow& shadow_of(std::vector<Shadow>& shadows, const Span& span) {
    for (Shadow& shadow : shadows) {
      if (shadow.is_of(span)) return shadow;
    }
    return shadows.emplace_back(span);
  }

  void signal(const Visit& visit) {
    const Warp& warp = visit.access.warp;
    const bool is_shared = visit.access.span->space == Space::shared;
    const uint64_t place = visit.address() + (is_shared ? warp.block().number() << 24 : 0);
    if (!is_read(visit.form)) signals_.send(warp, place);
    if (visit.form.kind == AccessKind::write || !visit.form.observes) return;
    signals_.receive(warp, place);
    visit.resident.observed.insert(visit.address());
  }

  // By barriers alone, which is quick to tell. True also where there is no earlier access.
  bool plainly_precedes(Stamp earlier, const Visit& visit) const {
    if (earlier == 0) return true;
    const Warp& warp = visit.access.warp;
    const Moment moment = stamps_.moment(earlier);
    return moment.block == warp.block().number() &&
           visit.resident.order.precedes(moment, is_read(stamps_.site(earlier).form()),
                                         warp.index(), visit.lane);
  }

  // Does what share() or store() would, for as many lanes from the first as need no closer look,
  // and returns the rest. Nearly every access of a correct kernel ends here.
  template <bool reads>
  LaneMask pass_evident(const Visit& visit) const {
    const Access& access = visit.access;
    Stamp* const written = visit.shadow.cells_of(Shadow::written);
    Stamp* const shared = visit.shadow.cells_of(Shadow::shared);
    Stamp* const spare = visit.shadow.cells_of(Shadow::spare);
    LaneMask lanes = access.lanes;
    if (reads ? shared == nullptr || has_strong_writes_
              : written == nullptr || visit.form.kind != AccessKind::write)
      return lanes;
    const auto evident = stamps_.evidently_before(visit.resident.order.settled());
    const uint64_t* const addresses = access.addresses.data();
    const Stamp warp_stamp = visit.warp_stamp;
    const uint64_t base = access.span->base;
    const unsigned shift = std::countr_zero(visit.shadow.cell_bytes());
    const uint64_t start = (base >> shift) - visit.shadow.cell_at(base);
    const std::byte* const held = reads ? nullptr : access.warp.host_base(*access.span);
    const auto* const row =
        reads ? nullptr : access.warp.row<std::byte>(access.instruction.slots[0]);
    const unsigned element = visit.form.element_bytes;
    for (; lanes != 0; lanes &= lanes - 1) {
      const unsigned lane = first_lane(lanes);
      const uint64_t cell = (addresses[lane] >> shift) - start;
      const Stamp stamp = Stamps::of_lane(warp_stamp, lane);
      const auto passes = [&](const Stamp* layer) {
        return layer == nullptr || evident(layer[cell], stamp);
      };
      if (!passes(written) || !passes(shared) || !passes(spare)) break;
      if constexpr (reads) {
        shared[cell] = stamp;
      } else {
        const std::byte* before = held + (addresses[lane] - base);
        const std::byte* after = row + lane * (element == 8 ? 8 : 4);
        if (element < 4 ? *before == *after : std::memcmp(before, after, 4) == 0) break;
        written[cell] = stamp;
        if (shared != nullptr) shared[cell] = 0;
        if (spare != nullptr) spare[cell] = 0;
      }
    }
    return lanes;
  }

  void store(const Visit& visit) {
    Shadow& shadow = visit.shadow;
    const Stamp written = shadow.get(Shadow::written, visit.cell);
    const Stamp shared = shadow.get(Shadow::shared, visit.cell);
    const Stamp spare = shadow.get(Shadow::spare, visit.cell);
    const bool follows_store = plainly_precedes(written, visit);
    if (changes_nothing(visit, written)) {
      // A thread that reads here gets this value whichever store comes first, provided that it is
      // ordered after one of them.
      const Kinship group = follows_store ? Kinship::grid
                                          : std::max(stamps_.kinship(written, visit.stamp),
                                                     Stamps::agreement(written));
      if (!follows_store || written == 0)
        shadow.set(Shadow::written, visit.cell, Stamps::agreed(visit.stamp, group));
      return;
    }
    if (!follows_store) check(written, visit);
    if (!plainly_precedes(shared, visit)) check(shared, visit);
    if (!plainly_precedes(spare, visit)) check(spare, visit);
    shadow.set(Shadow::written, visit.cell, visit.stamp);
    if (shared != 0) shadow.set(Shadow::shared, visit.cell, 0);
    if (spare != 0) shadow.set(Shadow::spare, visit.cell, 0);
  }

  void share(const Visit& visit) {
    Shadow& shadow = visit.shadow;
    const Stamp written = shadow.get(Shadow::written, visit.cell);
    if (!plainly_precedes(written, visit)) check(written, visit);
    const Stamp shared = shadow.get(Shadow::shared, visit.cell);
    shadow.set(Shadow::shared, visit.cell, visit.stamp);
    if (shared == 0) return;
    const Stamp spare = shadow.get(Shadow::spare, visit.cell);
    // Whether it is still worth remembering.
    const auto matters = [&](Stamp earlier) {
      if (earlier == 0) return false;
      const MemoryForm& form = stamps_.site(earlier).form();
      if (plainly_precedes(earlier, visit)) return !is_covered(form, visit.form);
      if (!is_read(form) || !is_read(visit.form)) check(earlier, visit);
      return true;
    };
    const bool spare_matters = matters(spare);
    // The further from this thread, the less likely that what orders it orders the other too.
    if (matters(shared) && (!spare_matters || stamps_.kinship(shared, visit.stamp) >
                                                  stamps_.kinship(spare, visit.stamp)))
      shadow.set(Shadow::spare, visit.cell, shared);
  }

  // Whether a store writes what the cell holds, or what another lane is about to store there.
  bool changes_nothing(const Visit& visit, Stamp written) const {
    const Access& access = visit.access;
    const unsigned bytes = visit.shadow.cell_bytes();
    const unsigned other = stamps_.moment(written).lane;
    const bool is_simultaneous = written != 0 && other < visit.lane &&
                                 (access.lanes & lane_bit(other)) != 0 &&
                                 access.addresses[other] == visit.address();
    const std::byte* held =
        access.warp.host_base(*access.span) + (visit.address() - access.span->base) + visit.offset;
    const unsigned width = visit.form.element_bytes == 8 ? 8 : 4;
    const auto* row = access.warp.row<std::byte>(access.instruction.slots[0]);
    if (!is_simultaneous && visit.offset == 0 && *held != row[visit.lane * width]) return false;
    const auto own = stored_bytes(access, visit.lane, visit.offset);
    return std::memcmp(own.data(),
                       is_simultaneous ? stored_bytes(access, other, visit.offset).data() : held,
                       bytes) == 0;
  }

  // For an earlier access that no barrier orders, where at least one of the two writes.
  [[gnu::noinline]] void check(Stamp earlier, const Visit& visit) {
    const Site& before = stamps_.site(earlier);
    const Site& now = stamps_.site(visit.stamp);
    const Kinship kinship = stamps_.kinship(earlier, visit.stamp);
    if (is_strong(before.form()) && is_strong(visit.form)) {
      if (kinship != Kinship::grid ||
          std::min(before.form().reach, visit.form.reach) != Reach::block)
        return;
    } else if (is_strong(before.form()) && visit.resident.observed.contains(visit.address())) {
      return;  // as when the last block to take a ticket resets the counter
    }
    if (reported_ || is_peek(before, now) || is_peek(now, before)) return;
    if (is_read(visit.form) && kinship <= Stamps::agreement(earlier)) return;
    if (visit.form.kind == AccessKind::write && is_strong(visit.form) && changes_nothing(visit, 0))
      return;
    if (!signals_.carry(stamps_.moment(earlier), visit.access.warp)) report(earlier, visit);
  }

  void report(Stamp earlier, const Visit& visit) {
    reported_ = true;
    const Warp& warp = visit.access.warp;
    const Site& before = stamps_.site(earlier);
    const Moment moment = stamps_.moment(earlier);
    static constexpr std::array lacks{"", "no __syncwarp", "no barrier", "no fence and signal"};
    const std::string lack =
        is_strong(before.form()) && is_strong(visit.form)
            ? "but one of them is atomic within its block only"
            : fmt::format("with {} between them",
                          lacks[size_t(stamps_.kinship(earlier, visit.stamp))]);
    Finding finding = warp.finding(
        visit.access.instruction, visit.lane, "race",
        fmt::format(
            "{} {}, after {} {} it, {}", warp.thread_name(visit.lane),
            describe_access(visit.access, visit.lane),
            warp.launch().shape().thread_name(moment.block, moment.warp * warp_size + moment.lane),
            verb_of(before.form()), lack));
    finding.other_source = before.source;
    warp.launch().environment().sink.report(finding);
  }

  Stamps stamps_;
  std::vector<Resident> residents_;  // by seat
  std::vector<Shadow> global_;
  Signals signals_;
  bool has_strong_writes_ = false;  // in this launch
  bool reported_ = false;
};

}  // namespace

std::unique_ptr<Observer> make_race_checker() { return std::make_unique<RaceChecker>(); }

}  // namespace opsweep::sim
