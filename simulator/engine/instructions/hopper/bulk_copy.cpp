#include "simulator/engine/instructions/hopper/bulk_copy.hpp"

#include <fmt/core.h>

#include <cstring>

#include "simulator/engine/instructions/hopper/tensor_box.hpp"
#include "simulator/engine/instructions/hopper/transfer.hpp"

namespace opsweep::sim {
namespace {

using Direction = BulkForm::Direction;

void append(std::vector<ByteRange>& ranges, ByteRange range) {
  if (!ranges.empty() && ranges.back().begin + ranges.back().bytes == range.begin) {
    ranges.back().bytes += range.bytes;
  } else {
    ranges.push_back(range);
  }
}

class BulkCopy {
 public:
  explicit BulkCopy(const Issuer& issuer)
      : issuer_(issuer),
        warp_(issuer.warp),
        form_(std::bit_cast<BulkForm>(issuer.operand<uint64_t>(issuer.instruction.slots[0]))),
        slots_(issuer.launch().program().operand_lists[issuer.instruction.immediate]),
        far_(issuer.operand<uint64_t>(slots_[bulk_far])),
        map_(form_.rank != 0 ? std::optional(read_tensor_map(issuer, far_, form_.rank))
                             : std::nullopt),
        bytes_(map_ ? box_bytes(*map_) : issuer.operand<uint32_t>(slots_[bulk_size])),
        tile_(locate_shared(issuer, issuer.operand<uint64_t>(slots_[bulk_tile]), bytes_,
                            map_ ? 128 : 16, "a bulk copy's tile")) {}

  // In CUTLASS's epilogue, every lane of a warp issues the same store. It is then made once.
  bool repeats(const BulkCopy& first) const {
    return is_store() && writing() == AccessKind::write && tile_.address == first.tile_.address &&
           far_ == first.far_ && bytes_ == first.bytes_ && corner() == first.corner();
  }
  void join(const BulkCopy& first) const { note_reading(first.store_); }

  void issue() {
    runs_ = map_ ? box_runs(issuer_, *map_, corner(), tile_.offset(), is_store()) : linear_runs();
    locate_far_end();
    if (is_store()) return issue_store();
    uint64_t address = issuer_.operand<uint64_t>(slots_[bulk_barrier]);
    Block& signalled = owner_of_shared(warp_, issuer_.instruction, issuer_.lane, address);
    if (!form_.multicasts)
      return issue_load(tile_.block, use_mbarrier(issuer_, signalled, address));
    const Cluster& cluster = warp_.block().cluster();
    const uint32_t mask = issuer_.operand<uint32_t>(slots_[bulk_mask]) & 0xffff;
    if (mask >> cluster.size() != 0) {
      issuer_.fail(
          Status::illegal_address,
          fmt::format("multicast to the blocks {:#06x}, in a cluster of {}", mask, cluster.size()));
    }
    for_each_lane(mask, [&](unsigned rank) {
      issue_load(cluster.block(rank), use_mbarrier(issuer_, cluster.block(rank), address));
    });
  }

 private:
  bool is_store() const { return form_.direction == Direction::store; }
  AccessKind writing() const {
    return form_.reduction == Reduction::exchange ? AccessKind::write : AccessKind::atomic;
  }

  std::vector<int32_t> corner() const {
    std::vector<int32_t> coordinates(form_.rank);
    for (unsigned axis = 0; axis < form_.rank; ++axis)
      coordinates[axis] = issuer_.operand<int32_t>(slots_[bulk_corner + axis]);
    return coordinates;
  }

  std::vector<CopyRun> linear_runs() const {
    if (bytes_ % 16 != 0 || far_ % 16 != 0) {
      issuer_.fail(
          Status::misaligned_address,
          fmt::format(
              "bulk-copied {} bytes at {}; the size and the address must be multiples of 16",
              bytes_, issuer_.launch().describe(far_)));
    }
    std::vector<CopyRun> runs;
    runs.reserve(bytes_ / 16);
    for (uint32_t at = 0; at < bytes_; at += 16)
      runs.push_back({far_ + at, tile_.offset() + at, 16, true});
    return runs;
  }

  // Finds each run's storage, and shows those in global memory to the observers.
  void locate_far_end() {
    far_storage_.reserve(runs_.size());
    const Span* span = nullptr;
    for (const CopyRun& run : runs_) {
      if (!run.is_inside) {
        far_storage_.push_back({nullptr});
        continue;
      }
      const bool is_new = span == nullptr || !span->holds(run.far, run.bytes);
      if (is_new) span = far_span(run);
      if (span->space == Space::shared) {
        far_storage_.push_back(SharedPlace{warp_.block(), span, run.far}.storage());
      } else {
        far_storage_.push_back(span->storage_at(run.far));
        // Nothing may write an input, so one piece of it tells the observers all that they need.
        if (is_new || !span->is_input) show(run, *span);
      }
      if (!span->is_input) append(far_ranges_[span], {run.far, run.bytes});
    }
  }

  const Span* far_span(const CopyRun& run) const {
    const Span* span = issuer_.launch().find(run.far, run.bytes);
    const Space wanted =
        form_.direction == Direction::between_blocks ? Space::shared : Space::global;
    if (span != nullptr && span->space == wanted) return span;
    issuer_.fail(
        Status::illegal_address,
        fmt::format("started a bulk copy that {} {} bytes at {}{}", is_store() ? "writes" : "reads",
                    run.bytes, issuer_.launch().describe(run.far),
                    span != nullptr ? ", which is in another state space" : ""));
  }

  void show(const CopyRun& run, const Span& span) const {
    static constexpr std::array<int32_t, warp_size> offsets{};
    const Instruction& carrier = *(&issuer_.instruction - (run.bytes == 16 ? 2 : 1));
    const Storage tile = tile_storage(tile_.block, run);
    for (uint32_t at = 0; at < run.bytes; at += carrier.memory.bytes()) {
      issuer_.launch().notify_access({warp_,
                                      carrier,
                                      lane_bit(issuer_.lane),
                                      {run.far + at, offsets.data()},
                                      &span,
                                      false,
                                      nullptr,
                                      tile.host + at});
    }
    if (!is_store() || !(span.is_output || span.is_watched)) return;
    const auto [own, shadow] = std::mismatch(tile.host, tile.host + run.bytes, tile.shadow);
    const auto at = uint32_t(own - tile.host);
    if (at == run.bytes) return;
    if (*shadow == std::byte{issuer_.launch().context().memory.garbage()})
      warp_.notify_undefined(carrier, lane_bit(issuer_.lane), UndefinedEvent::Kind::read,
                             shared_window + run.tile + at);
    warp_.notify_undefined(carrier, lane_bit(issuer_.lane), UndefinedEvent::Kind::output,
                           run.far + at);
  }

  static Storage tile_storage(Block& block, const CopyRun& run) {
    return Storage{block.shared_memory(), block.shared_shadow()} + run.tile;
  }

  std::shared_ptr<AsyncTransfer> make_transfer(Block& block) const {
    auto transfer = std::make_shared<AsyncTransfer>(issuer_);
    transfer->reduction = form_.reduction;
    transfer->type = map_ ? map_->type() : form_.type;
    transfer->pieces.reserve(runs_.size());
    for (size_t i = 0; i < runs_.size(); ++i) {
      const Storage tile = tile_storage(block, runs_[i]);
      if (!is_store()) {
        transfer->pieces.push_back({far_storage_[i], tile, runs_[i].bytes});
      } else if (runs_[i].is_inside) {
        transfer->pieces.push_back({tile, far_storage_[i], runs_[i].bytes});
      }
    }
    if (!map_ || is_store()) return transfer;
    transfer->rounds_to_tf32 = map_->element >= TensorMap::tf32;
    if (map_->fills_with_nan == 0) return transfer;
    for (size_t i = 0; i < transfer->constant.size(); ++i)
      transfer->constant[i] =
          (i + 1) % size_of(map_->type()) == 0 ? std::byte{0x7f} : std::byte{0xff};
    transfer->constant_shadow = transfer->constant;
    return transfer;
  }

  AsyncAccess access_to(const Block* owner, const Span* span, AccessKind kind,
                        std::span<const ByteRange> ranges,
                        std::shared_ptr<const Completion> completion) const {
    const WorkKind work = is_store() ? WorkKind::bulk_store : WorkKind::bulk_load;
    return {warp_,  issuer_.instruction,  issuer_.lane, work, kind, owner, span,
            ranges, std::move(completion)};
  }

  void notify(const AsyncAccess& access) const {
    issuer_.launch().notify(&Observer::on_async_access, access);
  }

  void notify_tile(const Block& block, AccessKind kind,
                   std::shared_ptr<const Completion> completion) const {
    const ByteRange range{tile_.address, bytes_};
    AsyncAccess access = access_to(&block, tile_.span, kind, {&range, 1}, std::move(completion));
    if (const uint32_t period = map_ ? 8 * map_->swizzle_width() : 0; period != 0)
      access.off_pattern = {tile_.offset() % period, period};
    notify(access);
  }

  void notify_far_end(AccessKind kind, const std::shared_ptr<const Completion>& completion) const {
    for (const auto& [span, ranges] : far_ranges_)
      notify(access_to(span->space == Space::shared ? &warp_.block() : nullptr, span, kind, ranges,
                       completion));
  }

  // Only a map in global memory can be changed.
  const Span* changeable_map() const {
    const Span* span = map_ ? issuer_.launch().find(far_, sizeof(TensorMap)) : nullptr;
    return span != nullptr && span->space == Space::global ? span : nullptr;
  }

  void notify_map(std::shared_ptr<const Completion> completion, Completion alternative) const {
    const ByteRange range{far_, sizeof(TensorMap)};
    AsyncAccess access =
        access_to(nullptr, changeable_map(), AccessKind::read, {&range, 1}, std::move(completion));
    access.alternative = alternative;
    access.is_tensor_map = true;
    notify(access);
  }

  // Adds work to the thread's open group, and returns when its sources will have been read.
  Completion add_to_group(std::shared_ptr<AsyncWork> work) const {
    WarpPipelines::BulkGroups& groups = warp_.pipelines().bulk[issuer_.lane];
    channel_in(groups.finished, warp_);
    return {channel_in(groups.read, warp_), groups.work.add(std::move(work))};
  }

  void issue_load(Block& block, Mbarrier& barrier) const {
    const auto transfer = make_transfer(block);
    transfer->signal(issuer_, barrier);
    notify_tile(block, writing(), transfer->completion);
    notify_far_end(AccessKind::read, transfer->completion);
    if (changeable_map() != nullptr)
      notify_map(transfer->completion, add_to_group(std::make_shared<AsyncWork>()));
    block.cluster().queue().submit([transfer] { transfer->finish(); });
  }

  // Returns when this thread's store will have read its tile.
  Completion note_reading(const std::shared_ptr<AsyncTransfer>& store) const {
    const auto read = std::make_shared<Completion>(add_to_group(store));
    notify_tile(tile_.block, AccessKind::read, read);
    if (changeable_map() != nullptr) notify_map(read, {});
    return *read;
  }

  void issue_store() {
    store_ = make_transfer(tile_.block);
    const Completion read = note_reading(store_);
    *store_->completion = {warp_.pipelines().bulk[issuer_.lane].finished, read.count};
    notify_far_end(writing(), store_->completion);
    issuer_.launch().note_progress();
    tile_.block.cluster().queue().submit([store = store_] { store->finish(); });
  }

  const Issuer issuer_;
  Warp& warp_;
  const BulkForm form_;
  const std::vector<Slot>& slots_;
  const uint64_t far_;
  const std::optional<TensorMap> map_;
  const uint32_t bytes_;
  const SharedPlace tile_;
  std::vector<CopyRun> runs_;
  std::vector<Storage> far_storage_;  // of each run
  std::map<const Span*, std::vector<ByteRange>> far_ranges_;
  std::shared_ptr<AsyncTransfer> store_;
};

}  // namespace

void run_bulk_copy(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  BulkCopy first({warp, instruction, first_lane(lanes)});
  first.issue();
  for_each_lane(lanes & (lanes - 1), [&](unsigned lane) {
    BulkCopy copy({warp, instruction, lane});
    copy.repeats(first) ? copy.join(first) : copy.issue();
  });
}

}  // namespace opsweep::sim
