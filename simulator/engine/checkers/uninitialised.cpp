// Correct code may copy garbage that it never uses, so reading it is not a fault. Shadow state (see
// machine/memory.hpp) proves that a use depends on garbage, but not on which read. A finding names
// the latest such read by the same thread, or failing that by its warp, its block or any thread.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <set>

#include "simulator/engine/checkers/checkers.hpp"
#include "simulator/engine/machine/block.hpp"

namespace opsweep::sim {
namespace {

using Kind = UndefinedEvent::Kind;

// Where a thread got garbage from.
struct Source {
  uint64_t serial = 0;  // 0 for none
  Kind kind = Kind::read;
  uint64_t location = 0;
  uint64_t block = 0;
  unsigned thread = 0;
  LaneMask members = 0;  // of a shuffle
  SourceLine line{};
  bool is_overread = false;
};

struct Explanation {
  FindingKind kind = FindingKind::uninitialized_read;
  std::string text = "a value that nothing had written";
  SourceLine line{};
  std::optional<Finding> overread{};  // already reported, and the same fault as any use of it
};

Explanation explain(const Source& source, const Launch& launch) {
  if (source.is_overread) return {.overread = launch.overread()};
  const std::string thread = launch.config().thread_name(source.block, source.thread);
  if (source.kind == Kind::read) {
    return {.text = fmt::format("what {} read at {}, where nothing had been written", thread,
                                launch.describe(source.location)),
            .line = source.line};
  }
  const bool is_named = (source.members & lane_bit(source.location)) != 0;
  return {FindingKind::bad_sync,
          fmt::format("what {} shuffled from lane {}, which {} the mask {:#010x}{}", thread,
                      source.location, is_named ? "is in" : "is not in", source.members,
                      is_named ? " but is not running" : ""),
          source.line};
}

// The first element that the case wrote, with a value that depends on garbage.
std::optional<uint64_t> find_garbage(const Span& output, std::byte untouched) {
  if (output.shadow == nullptr || std::memcmp(output.host, output.shadow, output.bytes) == 0)
    return {};
  const uint64_t size = output.element_size;
  for (uint64_t offset = 0; offset + size <= output.bytes; offset += size) {
    const std::byte* shadow = output.shadow + offset;
    if (std::any_of(shadow, shadow + size, [&](std::byte byte) { return byte != untouched; }) &&
        std::memcmp(output.host + offset, shadow, size) != 0) {
      return output.base + offset;
    }
  }
  return {};
}

class UninitialisedChecker final : public Observer {
 public:
  bool watches_loads(const Program& /*program*/) const override { return false; }

  void continue_from(const Observer& other) override {
    earlier_ = static_cast<const UninitialisedChecker&>(other).earlier_;
  }

  void on_launch_end(const Launch& launch) override {
    if (latest_.serial != 0) earlier_ = explain(latest_, launch);
    latest_ = {};
    sources_.clear();
  }

  void on_block_start(const Block& block) override {
    if (block.resident_id() < sources_.size()) sources_[block.resident_id()].clear();
  }

  void on_undefined(const UndefinedEvent& event) override {
    if (reported_) return;
    if (event.kind == Kind::read || event.kind == Kind::shuffled) return remember(event);
    const Launch& launch = event.warp.launch();
    if (event.kind == Kind::output) return on_store(event);
    reported_ = true;
    const Finding found =
        finding(event, event.kind == Kind::branch ? "branched on" : "computed an address from");
    // Whatever the launch did next would be a symptom.
    if (found.kind == FindingKind::out_of_bounds) throw Fault(Status::illegal_address, found);
    launch.context().sink.report(found);
  }

  // An output may hold garbage for a while, and be put right by a later store or kernel.
  void on_case_end(const DeviceMemory& memory, FindingSink& sink) override {
    for (const Span& region : memory.regions()) {
      if (reported_) return;
      const auto address = find_garbage(region, std::byte{output_garbage(memory.garbage())});
      if (!address) continue;
      reported_ = true;
      if (!stored_) stored_ = earlier_.overread;
      Finding found =
          stored_.value_or(Finding{earlier_.kind,
                                   fmt::format("a copy wrote {}, from {}",
                                               describe_address(*address, &region), earlier_.text),
                                   "", earlier_.line});
      found.spoils_values = true;
      sink.report(found);
    }
  }

 private:
  void on_store(const UndefinedEvent& event) {
    const Launch& launch = event.warp.launch();
    const auto describe = [&] {
      return finding(event, fmt::format("wrote {}, from", launch.describe(event.location)));
    };
    const Span& span = *launch.context().memory.find(event.location, 1);
    if (!span.is_watched) {
      if (!stored_) stored_ = describe();
    } else if (tainted_.insert(span.base).second) {
      Finding found = describe();
      found.deferred_to = span.base;
      launch.context().sink.report(found);
    }
  }

  void remember(const UndefinedEvent& event) {
    const Warp& warp = event.warp;
    const Block& block = warp.block();
    if (block.resident_id() >= sources_.size()) sources_.resize(block.resident_id() + 1);
    std::vector<Source>& threads = sources_[block.resident_id()];
    threads.resize(block.warps().size() * warp_size);
    const unsigned thread = warp.index() * warp_size + event.lane;
    const Launch& launch = warp.launch();
    const unsigned bytes = event.instruction.memory.bytes();
    const bool is_overread = event.kind == Kind::read && launch.overread() &&
                             launch.find(event.location / bytes * bytes, bytes) == nullptr;
    // An over-read has its own finding, so a thread's other garbage is blamed first.
    if (is_overread && threads[thread].serial != 0) return;
    const LaneMask members =
        event.kind == Kind::shuffled
            ? warp.row<LaneMask>(event.instruction.slots[collective_members])[event.lane]
            : 0;
    latest_ = threads[thread] = {latest_.serial + 1,
                                 event.kind,
                                 event.location,
                                 block.number(),
                                 thread,
                                 members,
                                 warp.source_of(event.instruction, event.lane),
                                 is_overread};
  }

  Explanation explain_use(const UndefinedEvent& use) const {
    const Warp& warp = use.warp;
    const unsigned resident_id = warp.block().resident_id();
    if (resident_id < sources_.size() && !sources_[resident_id].empty()) {
      const std::span block(sources_[resident_id]);
      const auto own = block.subspan(warp.index() * warp_size, warp_size);
      for (const auto group : {own.subspan(use.lane, 1), own, block}) {
        const Source& source = *std::ranges::max_element(group, {}, &Source::serial);
        if (source.serial != 0) return explain(source, warp.launch());
      }
    }
    if (latest_.serial != 0) return explain(latest_, warp.launch());
    if (earlier_.line.line == 0 && !warp.launch().program().unset_registers.empty())
      return {.text = "a local variable that was never set"};
    return earlier_;
  }

  Finding finding(const UndefinedEvent& use, std::string_view action) const {
    const Explanation source = explain_use(use);
    Finding found = source.overread.value_or(use.warp.finding(
        use.instruction, use.lane, source.kind,
        fmt::format("{} {} {}", use.warp.thread_name(use.lane), action, source.text), source.line));
    found.spoils_values = true;
    return found;
  }

  std::vector<std::vector<Source>> sources_;  // by resident id and thread
  Source latest_;
  Explanation earlier_;  // of earlier launches
  std::optional<Finding> stored_;
  std::set<uint64_t> tainted_;  // the watched spans that garbage has been stored in
  bool reported_ = false;
};

}  // namespace

std::unique_ptr<Observer> make_uninitialised_checker() {
  return std::make_unique<UninitialisedChecker>();
}

}  // namespace opsweep::sim
