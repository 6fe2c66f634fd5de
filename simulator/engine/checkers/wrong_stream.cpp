#include "simulator/engine/checkers/wrong_stream.hpp"

#include <fmt/core.h>

#include "simulator/engine/checkers/checkers.hpp"
#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {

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
  tracker_.stop();
  races_caller_ = watches_regions_ = false;
  if (has_reported_) return;

  std::vector<const Footprint*> unordered;
  for (const auto& [epoch, record] : records_) {
    if (position.after.covers(epoch)) continue;
    for (const Footprint& footprint : record.footprints) unordered.push_back(&footprint);
  }
  if (may_be_raced) record_ = &records_[position.epoch];
  races_caller_ = caller_.earlier_work && !position.after.covers(*caller_.earlier_work);
  watches_regions_ = races_caller_ || (record_ != nullptr && !record_->region_access);
  if (record_ == nullptr && !watches_regions_ && unordered.empty()) return;
  stream_ = name_of(position);
  tracker_.start(record_ != nullptr ? &record_->footprints : nullptr, std::move(unordered),
                 stream_);
}

void StreamChecker::on_access(const Access& access) {
  const unsigned leader = first_lane(access.lanes);
  if (watches_regions_ && access.span->base < shared_window &&
      is_in_region(access.addresses[leader])) {
    note_region_access(finding_at(access, leader));
  }
  if (const auto conflict = tracker_.touch(access, access.lanes); conflict.unordered != nullptr)
    report_conflict(finding_at(access, conflict.lane), *conflict.unordered);
}

void StreamChecker::on_api_call(std::string_view call, AccessKind kind, uint64_t address,
                                uint64_t bytes) {
  if (!is_watching() || memory_.is_sparse()) return;
  const auto finding = [&] {
    return Finding{FindingKind::wrong_stream,
                   fmt::format("{} {} {} byte{} at {}, on {}", call, verb_of(kind), bytes,
                               bytes == 1 ? "" : "s",
                               describe_address(address, memory_.nearest(address)), stream_)};
  };
  if (watches_regions_ && is_in_region(address)) note_region_access(finding());
  if (const auto conflict = tracker_.touch(call, kind, address, bytes);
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
  if (position.kind == StreamKind::graph_branch)
    return fmt::format("branch {} of a graph", index + 1);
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
  tracker_.stop();
  watches_regions_ = false;
}

}  // namespace opsweep::sim
