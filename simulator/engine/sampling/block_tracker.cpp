#include "simulator/engine/sampling/block_tracker.hpp"

#include <fmt/core.h>

namespace opsweep::sim {
namespace {

using Line = SparseBytes::Line;

// An access to sparse memory takes about as long as this many other steps.
constexpr uint64_t access_cost = 10;

// A line takes some 170 bytes. Past the first two limits, stores far from both ends of a tensor or
// of other memory are dropped, unless the launch reads that memory. Past the last, a block stops.
constexpr uint64_t lines_before_thinning_tensors = 1 << 16;
constexpr uint64_t lines_before_thinning_others = 1 << 19;
constexpr uint64_t most_lines = 1 << 20;

// Wrapped stores land near the start, and those that would wrap lie near the end.
bool is_near_an_end(const SparseBytes& memory, uint64_t offset) {
  const uint64_t margin = memory.period() != 0 ? 3 * memory.period() : 1 << 23;
  const uint64_t position = memory.position_of(offset);
  return position < margin || memory.end_position() - position <= margin;
}

}  // namespace

void BlockTracker::on_block_start(const Block& block) {
  is_alone_ = block.launch().config().blocks() == 1;
  visitor_ = ++sample_.block_starts;
  may_be_astray_ = false;
  stored_lines_.clear();
  wraps_.start_block();
}

// What an inexact block stored earlier may not be what it would have left there.
BlockRecord BlockTracker::take_record() {
  if (!record_.is_exact) {
    for (const auto& [memory, at] : stored_lines_) memory->lines()[at].known = 0;
  }
  return std::exchange(record_, {});
}

BlockRecord BlockTracker::abandon(uint64_t steps) {
  record_.cost += steps;
  record_.is_exact = false;
  return take_record();
}

bool BlockTracker::is_real(const Fault& fault) const {
  if (fault.status == Status::timeout) return false;
  if (record_.is_exact || fault.status == Status::unsimulated) return true;
  return fault.status == Status::illegal_address && !may_be_astray_;
}

void BlockTracker::report(const Finding& finding) {
  if (record_.is_exact || is_note(finding.kind)) sink_.report(finding);
  // The block goes on past such a load, with garbage.
  if (finding.kind == FindingKind::out_of_bounds) record_.is_exact = false;
}

void BlockTracker::on_undefined(const UndefinedEvent& event) {
  if (record_.is_exact) return;
  if (event.kind == UndefinedEvent::Kind::address) throw Abandoned();
  may_be_astray_ |= event.kind == UndefinedEvent::Kind::branch;
}

void BlockTracker::on_access(const Access& access) {
  const Span& span = *access.span;
  if (span.space != Space::global) return;
  const MemoryForm& form = access.instruction.memory;
  const bool is_store = form.kind == AccessKind::write;
  if (form.kind != AccessKind::read) written_.insert(&span);
  // Other blocks decide what a flag or a counter holds.
  const bool hears_others = form.kind == AccessKind::atomic
                                ? form.result_is_used
                                : !is_store && form.is_strong() && !span.is_input;
  // No shadow follows an unknown value through memory that is not sparse.
  const bool is_untracked =
      span.sparse == nullptr && (is_store ? !record_.is_exact : span.is_unknown);
  if ((hears_others && !is_alone_) || is_untracked) {
    record_.is_exact = false;
    may_be_astray_ = true;
  }
}

Storage BlockTracker::locate(const Access& access, int32_t* offsets) {
  record_.cost += access_cost;
  if (record_.charge(access.warp.block().steps()) > limit_) throw Abandoned();
  if (program_.has_loops && !may_be_astray_) check_wrap(access);
  return access.instruction.memory.kind == AccessKind::read ? gather(access, offsets)
                                                            : scatter(access, offsets);
}

void BlockTracker::check_wrap(const Access& access) {
  const auto meant = wraps_.check(access);
  if (!meant) return;
  const Warp& warp = access.warp;
  const Span& span = *access.span;
  const unsigned lane = first_lane(access.lanes);
  sink_.report(warp.finding(
      access.instruction, lane, FindingKind::out_of_bounds,
      fmt::format("{} {}, where the steps before lead to {} {}: a 32-bit index has wrapped",
                  warp.thread_name(lane), describe_access(access, lane),
                  span.element_size > 1 ? "element" : "byte",
                  (*meant - span.base) / span.element_size)));
  found_wrap_ = true;
  throw Abandoned();
}

// An unknown value differs from its shadow, so that a branch or an address that uses it shows.
Storage BlockTracker::gather(const Access& access, int32_t* offsets) {
  const SparseBytes& memory = *access.span->sparse;
  const unsigned bytes = access.instruction.memory.bytes();
  const uint64_t first = access.addresses.first - access.span->base;
  auto& [buffer, shadow] = buffers_;
  if (!access.span->is_input) read_.insert(access.span);
  const auto [least, most] = std::minmax_element(offsets, offsets + warp_size);
  const uint64_t width = int64_t{*most} - *least + bytes;
  if (follows_loads_ && access.span->is_input && memory.period() != 0) {
    uint64_t& end = record_.ranges[access.span].end;
    end = std::max(end, memory.position_of(first + *most) + bytes);
  }
  if (width <= buffer_bytes && memory.read(first + *least, width, buffer.data()))
    return {buffer.data() - *least};

  record_.cost += 4 * access_cost;
  bool is_known = true;
  for_each_lane(access.lanes, [&](unsigned lane) {
    const unsigned at = lane * bytes;
    const bool knows = memory.read(first + offsets[lane], bytes, &buffer[at]);
    for (unsigned i = at; i < at + bytes; ++i)
      shadow[i] = buffer[i] ^ std::byte(knows ? 0 : garbage_bytes[0]);
    is_known &= knows;
    offsets[lane] = at;
  });
  record_.is_exact &= is_known;
  return {buffer.data(), is_known ? nullptr : shadow.data()};
}

uint32_t BlockTracker::line_for(const Span& span, uint64_t offset) {
  SparseBytes& memory = *span.sparse;
  const uint64_t number = offset / SparseBytes::line_bytes;
  if (const uint32_t at = memory.find_line(number)) return at;
  const uint64_t limit =
      memory.period() != 0 ? lines_before_thinning_tensors : lines_before_thinning_others;
  if (lines_ > limit && !is_near_an_end(memory, offset) && !read_.contains(&span)) {
    if (thinned_.insert(&span).second) memory.forget_background();
    return 0;
  }
  if (lines_ >= most_lines) throw Abandoned();
  ++lines_;
  record_.cost += access_cost;
  return memory.make_line(number);
}

uint8_t BlockTracker::site_of(const Access& access) {
  const auto [found, is_new] = sites_.try_emplace(&access.instruction);
  if (is_new) {
    const SourceLine source = access.warp.source_of(access.instruction, first_lane(access.lanes));
    found->second = sample_.number_of({program_.name, std::string(source.file), source.line});
  }
  return found->second;
}

Storage BlockTracker::scatter(const Access& access, int32_t* offsets) {
  const Span& span = *access.span;
  SparseBytes& memory = *span.sparse;
  const MemoryForm& form = access.instruction.memory;
  const uint8_t site = site_of(access);
  PositionRange& range = record_.ranges[&span];
  uint64_t number = UINT64_MAX;
  uint32_t at = 0;
  for_each_lane(access.lanes, [&](unsigned lane) {
    const uint64_t offset = access.addresses[lane] - span.base;
    const uint64_t position = memory.position_of(offset);
    range.begin = std::min(range.begin, position);
    if (position + form.bytes() > range.end) range = {range.begin, position + form.bytes(), site};
    if (std::exchange(number, offset / SparseBytes::line_bytes) != offset / SparseBytes::line_bytes)
      at = line_for(span, offset);
    const uint64_t first = offset % SparseBytes::line_bytes;
    offsets[lane] = at * sizeof(Line) + first;
    Line& line = memory.lines()[at];
    const uint64_t mask = Line::mask(first, form.bytes());
    if (form.kind == AccessKind::atomic && form.result_is_used &&
        (at == 0 || (mask & ~line.known) != 0)) {
      record_.is_exact = false;
      may_be_astray_ = true;
    }
    if (at == 0) return;
    if (std::exchange(line.visitor, visitor_) != visitor_) stored_lines_.emplace_back(&memory, at);
    std::fill_n(&line.sites[first / 2], (form.bytes() + 1) / 2, site);
    if (form.kind == AccessKind::write) {
      line.known |= mask;
      line.fresh |= mask;
    } else {
      line.fresh &= ~mask;  // a skipped block may update it too
    }
    if (!record_.is_exact) line.known &= ~mask;
  });
  return {memory.lines()[0].bytes.data()};
}

}  // namespace opsweep::sim
