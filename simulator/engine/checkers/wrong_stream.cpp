#include "simulator/engine/checkers/wrong_stream.hpp"

#include <fmt/core.h>

#include "simulator/engine/checkers/checkers.hpp"
#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {
namespace {

unsigned lane_touching(const Access& access, uint64_t address) {
  LaneMask lanes = access.lanes;
  while (address - access.addresses[first_lane(lanes)] >= access.instruction.memory.bytes())
    lanes &= lanes - 1;
  return first_lane(lanes);
}

}  // namespace

bool StreamChecker::Accessor::is_same(const Accessor& other) const {
  return source.line == other.source.line && source.file == other.source.file &&
         kind == other.kind && is_atomic == other.is_atomic && name == other.name;
}

void StreamChecker::begin_case(Caller caller) {
  forget_all();
  caller_ = caller;
  has_reported_ = false;
  numbered_streams_.clear();
}

void StreamChecker::end_case(const StreamClock& joined) {
  for (auto& [epoch, record] : records_) {
    if (joined.covers(epoch) || !record.region_access) continue;
    record.region_access->message +=
        ", and the caller's later work does not wait for it; use the caller's stream, or make that "
        "wait for this one with cudaEventRecord and cudaStreamWaitEvent before returning";
    report(*record.region_access);
  }
  begin_case({});
}

void StreamChecker::start_work(const StreamPosition& position, bool may_be_raced) {
  record_ = nullptr;
  unordered_.clear();
  races_caller_ = watches_regions_ = false;
  if (has_reported_) return;

  for (const auto& [epoch, record] : records_) {
    if (position.after.covers(epoch)) continue;
    for (const Footprint& footprint : record.footprints) unordered_.push_back(&footprint);
  }
  if (may_be_raced) record_ = &records_[position.epoch];
  races_caller_ = caller_.earlier_work && !position.after.covers(*caller_.earlier_work);
  watches_regions_ = races_caller_ || (record_ != nullptr && !record_->region_access);
  if (!is_watching()) return;
  stream_ = name_of(position);
  for (Cursor& cursor : cursors_) cursor.instruction = nullptr;
}

void StreamChecker::on_access(const Access& access) {
  const Span* span = access.span;
  if (span->base >= shared_window || !is_watching()) return;
  const Instruction& instruction = access.instruction;
  const MemoryForm& form = instruction.memory;
  const unsigned leader = first_lane(access.lanes);
  if (watches_regions_ && is_in_region(access.addresses[leader]))
    note_region_access(finding_at(access, leader));
  // Only the caller may write an input, and any other store to one is a finding already.
  if (span->is_input && form.kind == AccessKind::read) return;

  Cursor& cursor = cursors_[reinterpret_cast<uintptr_t>(&instruction) % cursors_.size()];
  if (cursor.instruction != &instruction) [[unlikely]] {
    bind_cursor(cursor, &instruction,
                {"kernel " + access.warp.launch().program().name, form.kind,
                 access.warp.source_of(instruction, leader), form.ordering != Ordering::weak});
  }
  if (const Conflict conflict = touch_lanes(cursor, access); conflict.unordered != nullptr)
    report_conflict(finding_at(access, lane_touching(access, conflict.address)),
                    *conflict.unordered);
}

void StreamChecker::on_api_call(std::string_view call, AccessKind kind, uint64_t address,
                                uint64_t bytes) {
  if (!is_watching()) return;
  const auto finding = [&] {
    return Finding{FindingKind::wrong_stream,
                   fmt::format("{} {} {} byte{} at {}, on {}", call, verb_of(kind), bytes,
                               bytes == 1 ? "" : "s",
                               describe_address(address, memory_.nearest(address)), stream_)};
  };
  if (watches_regions_ && is_in_region(address)) note_region_access(finding());
  Cursor& cursor = cursors_.front();
  bind_cursor(cursor, nullptr, {std::string(call), kind});
  if (const Conflict conflict = touch(cursor, address, address + bytes);
      conflict.unordered != nullptr)
    report_conflict(finding(), *conflict.unordered);
}

void StreamChecker::forget(const StreamClock& waited) {
  std::erase_if(records_, [&](const auto& entry) { return waited.covers(entry.first); });
  if (caller_.earlier_work && waited.covers(*caller_.earlier_work)) caller_.earlier_work.reset();
}

void StreamChecker::forget_all() {
  records_.clear();
  caller_.earlier_work.reset();
}

void StreamChecker::bind_cursor(Cursor& cursor, const Instruction* instruction, Accessor accessor) {
  cursor.instruction = instruction;
  cursor.accessor = std::move(accessor);
  cursor.page_number = ~uint64_t{0};
  cursor.footprint = nullptr;
  if (record_ == nullptr) return;
  auto& footprints = record_->footprints;
  const auto found = std::ranges::find_if(footprints, [&](const Footprint& footprint) {
    return footprint.accessor.is_same(cursor.accessor);
  });
  cursor.footprint = found != footprints.end()
                         ? &*found
                         : &footprints.emplace_back(Footprint{cursor.accessor, stream_});
}

void StreamChecker::load_page(Cursor& cursor, uint64_t number) const {
  cursor.page_number = number;
  cursor.page = cursor.footprint != nullptr ? &cursor.footprint->bytes.page(number) : nullptr;
  cursor.unordered_pages.clear();
  for (const Footprint* unordered : unordered_) {
    if (!cursor.accessor.conflicts_with(unordered->accessor)) continue;
    if (const ByteSet::Page* page = unordered->bytes.find_page(number))
      cursor.unordered_pages.emplace_back(unordered, page);
  }
}

inline StreamChecker::Conflict StreamChecker::touch(Cursor& cursor, uint64_t begin,
                                                    uint64_t end) const {
  while (begin < end) {
    const uint64_t number = begin / ByteSet::page_bytes;
    if (number != cursor.page_number) load_page(cursor, number);
    const uint64_t start = number * ByteSet::page_bytes;
    const uint64_t stop = std::min(end - start, ByteSet::page_bytes);
    for (const auto& [unordered, page] : cursor.unordered_pages) {
      if (const uint64_t first = page->first_in(begin - start, stop); first != stop)
        return {unordered, start + first};
    }
    if (cursor.page != nullptr) cursor.page->insert(begin - start, stop);
    begin = start + stop;
  }
  return {};
}

inline StreamChecker::Conflict StreamChecker::touch_lanes(Cursor& cursor,
                                                          const Access& access) const {
  const uint64_t bytes = access.instruction.memory.bytes();
  uint64_t begin = access.addresses[first_lane(access.lanes)];
  if (access.is_dense) return touch(cursor, begin, begin + warp_size * bytes);
  // Neighbouring lanes mostly touch one place or adjacent ones, which make one range.
  uint64_t end = begin;
  for (LaneMask lanes = access.lanes; lanes != 0; lanes &= lanes - 1) {
    const uint64_t address = access.addresses[first_lane(lanes)];
    if (address < begin || address > end) {
      if (const Conflict conflict = touch(cursor, begin, end); conflict.unordered != nullptr)
        return conflict;
      begin = end = address;
    }
    end = std::max(end, address + bytes);
  }
  return touch(cursor, begin, end);
}

bool StreamChecker::is_in_region(uint64_t address) const {
  return std::ranges::any_of(
      memory_.regions(), [&](const Span& region) { return address - region.base < region.bytes; });
}

// Streams are numbered by first use in the case, since their handles depend on earlier cases.
std::string StreamChecker::name_of(const StreamPosition& position) {
  const uint64_t stream = position.epoch.stream;
  if (stream == caller_.stream) return "the caller's stream";
  if (position.kind == StreamKind::legacy) return "the default stream";
  if (position.kind == StreamKind::per_thread) return "a per-thread default stream";
  const size_t index = std::ranges::find(numbered_streams_, stream) - numbered_streams_.begin();
  if (index == numbered_streams_.size()) numbered_streams_.push_back(stream);
  return fmt::format("the launcher's {}stream {}",
                     position.kind == StreamKind::non_blocking ? "non-blocking " : "", index + 1);
}

Finding StreamChecker::finding_at(const Access& access, unsigned lane) const {
  return access.warp.finding(access.instruction, lane, FindingKind::wrong_stream,
                             fmt::format("{} {}, on {}", access.warp.thread_name(lane),
                                         describe_access(access, lane), stream_));
}

void StreamChecker::note_region_access(Finding access) {
  watches_regions_ = false;
  if (!races_caller_) {
    record_->region_access = std::move(access);
    return;
  }
  access.message +=
      ", which does not wait for the caller's earlier work; use the caller's stream, or wait for "
      "it with cudaEventRecord and cudaStreamWaitEvent";
  report(access);
}

void StreamChecker::report_conflict(Finding access, const Footprint& unordered) {
  access.message += fmt::format(
      ", which does not wait for {} on {}, and that {} the same memory; put both on one stream, or "
      "order them with cudaEventRecord and cudaStreamWaitEvent",
      unordered.accessor.name, unordered.stream, verb_of(unordered.accessor.kind));
  access.other_source = unordered.accessor.source;
  report(access);
}

void StreamChecker::report(const Finding& finding) {
  if (!std::exchange(has_reported_, true)) sink_.report(finding);
  record_ = nullptr;
  unordered_.clear();
  watches_regions_ = false;
}

}  // namespace opsweep::sim
