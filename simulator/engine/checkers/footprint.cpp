#include "simulator/engine/checkers/footprint.hpp"

#include <algorithm>

#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {

bool Accessor::is_same(const Accessor& other) const {
  return source.line == other.source.line && source.file == other.source.file &&
         kind == other.kind && is_atomic == other.is_atomic && name == other.name;
}

void FootprintTracker::start(Footprints* record, std::vector<const Footprint*> unordered,
                             std::string stream) {
  record_ = record;
  unordered_ = std::move(unordered);
  stream_ = std::move(stream);
  if (!is_active()) return;
  for (Cursor& cursor : cursors_) cursor.instruction = nullptr;
}

void FootprintTracker::bind_cursor(Cursor& cursor, const Instruction* instruction,
                                   Accessor accessor) {
  cursor.instruction = instruction;
  cursor.accessor = std::move(accessor);
  cursor.page_number = ~uint64_t{0};
  cursor.footprint = nullptr;
  if (record_ == nullptr) return;
  Footprints& footprints = *record_;
  const auto found = std::ranges::find_if(footprints, [&](const Footprint& footprint) {
    return footprint.accessor.is_same(cursor.accessor);
  });
  cursor.footprint = found != footprints.end()
                         ? &*found
                         : &footprints.emplace_back(Footprint{cursor.accessor, stream_});
}

void FootprintTracker::load_page(Cursor& cursor, uint64_t number) const {
  cursor.page_number = number;
  cursor.page = cursor.footprint != nullptr ? &cursor.footprint->bytes.page(number) : nullptr;
  cursor.unordered_pages.clear();
  for (const Footprint* unordered : unordered_) {
    if (!cursor.accessor.conflicts_with(unordered->accessor)) continue;
    if (const ByteSet::Page* page = unordered->bytes.find_page(number))
      cursor.unordered_pages.emplace_back(unordered, page);
  }
}

inline FootprintTracker::Conflict FootprintTracker::touch_range(Cursor& cursor, uint64_t begin,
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

inline FootprintTracker::Conflict FootprintTracker::touch_lanes(Cursor& cursor,
                                                                const Access& access,
                                                                LaneMask lanes) const {
  const uint64_t bytes = access.instruction.memory.bytes();
  uint64_t begin = access.addresses[first_lane(lanes)];
  if (access.is_dense && lanes == all_lanes)
    return touch_range(cursor, begin, begin + warp_size * bytes);
  // Neighbouring lanes mostly touch one place or adjacent ones, which make one range.
  uint64_t end = begin;
  for (; lanes != 0; lanes &= lanes - 1) {
    const uint64_t address = access.addresses[first_lane(lanes)];
    if (address < begin || address > end) {
      if (const Conflict conflict = touch_range(cursor, begin, end); conflict.unordered != nullptr)
        return conflict;
      begin = end = address;
    }
    end = std::max(end, address + bytes);
  }
  return touch_range(cursor, begin, end);
}

FootprintTracker::Conflict FootprintTracker::touch(const Access& access, LaneMask lanes) {
  const Instruction& instruction = access.instruction;
  const MemoryForm& form = instruction.memory;
  if (!is_active() || lanes == 0 || access.span->base >= shared_window) return {};
  // Only the caller may write an input, and any other store to one is a finding already.
  if (access.span->is_input && form.kind == AccessKind::read) return {};

  Cursor& cursor = cursors_[reinterpret_cast<uintptr_t>(&instruction) % cursors_.size()];
  if (cursor.instruction != &instruction) [[unlikely]] {
    bind_cursor(cursor, &instruction,
                {"kernel " + access.warp.launch().program().name, form.kind,
                 access.warp.source_of(instruction, first_lane(lanes)), form.is_strong()});
  }
  Conflict conflict = touch_lanes(cursor, access, lanes);
  if (conflict.unordered == nullptr) return conflict;
  while (conflict.address - access.addresses[first_lane(lanes)] >= form.bytes()) lanes &= lanes - 1;
  conflict.lane = first_lane(lanes);
  return conflict;
}

FootprintTracker::Conflict FootprintTracker::touch(std::string_view call, AccessKind kind,
                                                   uint64_t address, uint64_t bytes) {
  if (!is_active()) return {};
  Cursor& cursor = cursors_.front();
  bind_cursor(cursor, nullptr, {std::string(call), kind});
  return touch_range(cursor, address, address + bytes);
}

}  // namespace opsweep::sim
