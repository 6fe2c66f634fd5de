#include "simulator/engine/checkers/thread_footprint.hpp"

#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {
namespace {

std::pair<Storage, uint64_t> storage_of(SpanPage page) {
  const auto [span, number] = page;
  const uint64_t begin = std::max(number * ByteSet::page_bytes, span->base);
  const uint64_t end = std::min((number + 1) * ByteSet::page_bytes, span->base + span->bytes);
  return {span->storage_at(begin), end - begin};
}

}  // namespace

void UndoLog::save(SpanPage page) {
  Saved& saved = [&]() -> Saved& {
    const std::lock_guard lock(mutex_);
    return pages_[page];
  }();
  std::call_once(saved.once, [&] {
    const auto [storage, bytes] = storage_of(page);
    if (storage.shadow != nullptr) saved.shadow.assign(storage.shadow, storage.shadow + bytes);
    saved.host.assign(storage.host, storage.host + bytes);
  });
}

void UndoLog::restore() const {
  for (const auto& [page, saved] : pages_) {
    const Storage storage = storage_of(page).first;
    std::ranges::copy(saved.host, storage.host);
    std::ranges::copy(saved.shadow, storage.shadow);
  }
}

void ThreadFootprint::on_access(const Access& access) {
  const Span& span = *access.span;
  const MemoryForm& form = access.instruction.memory;
  const bool writes = form.kind != AccessKind::read;
  if (span.space != Space::global || (span.is_input && !writes)) return;
  const uint64_t first = access.addresses.first;
  if (access.is_dense)
    return touch(span, first, first + uint64_t{warp_size} * form.bytes(), writes);
  uint64_t last = 0;
  for_each_lane(access.lanes, [&](unsigned lane) {
    const uint64_t address = access.addresses[lane];
    if (std::exchange(last, address) != address)
      touch(span, address, address + form.bytes(), writes);
  });
}

void ThreadFootprint::touch(const Span& span, uint64_t begin, uint64_t end, bool writes) {
  for (uint64_t number = begin / ByteSet::page_bytes; begin < end; ++number) {
    const SpanPage page{&span, number};
    Cached& cached = cache_[number % cache_.size()];
    if (cached.page != page) cached = {page, &pages_[page]};
    Touched& touched = *cached.touched;
    if (writes && !std::exchange(touched.is_saved, true)) undo_.save(page);
    const uint64_t start = number * ByteSet::page_bytes;
    const uint64_t stop = std::min(end - start, ByteSet::page_bytes);
    (writes ? touched.written : touched.read).insert(begin - start, stop);
    begin = start + stop;
  }
}

bool ThreadFootprint::any_overlap(std::span<const ThreadFootprint* const> footprints) {
  std::map<SpanPage, std::vector<const Touched*>> by_page;
  for (const ThreadFootprint* footprint : footprints) {
    for (const auto& [page, touched] : footprint->pages_) by_page[page].push_back(&touched);
  }
  for (const auto& [page, all] : by_page) {
    for (const Touched* writer : all) {
      const auto is_disturbed = [&](const Touched* other) {
        return other != writer && (writer->written.intersects(other->read) ||
                                   writer->written.intersects(other->written));
      };
      if (writer->is_saved && std::ranges::any_of(all, is_disturbed)) return true;
    }
  }
  return false;
}

}  // namespace opsweep::sim
