// Which work on streams is known to finish before which.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace opsweep::sim {

// Consecutive work on one stream that other streams and the host can only wait for as a unit.
struct Epoch {
  uint64_t stream = 0;
  uint64_t number = 0;  // from 1

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a 0 in the generated comparison.
  auto operator<=>(const Epoch&) const = default;
};

// A vector clock: the latest epoch of each stream that has been waited for.
class StreamClock {
 public:
  bool covers(const Epoch& epoch) const { return epoch.number <= latest_of(epoch.stream); }

  void add(const Epoch& epoch) {
    uint64_t& latest = latest_[epoch.stream];
    latest = std::max(latest, epoch.number);
  }
  void add(const StreamClock& other) {
    for (const auto& [stream, number] : other.latest_) add({stream, number});
  }
  void keep_common(const StreamClock& other) {
    for (auto& [stream, number] : latest_) number = std::min(number, other.latest_of(stream));
  }

 private:
  uint64_t latest_of(uint64_t stream) const {
    const auto found = latest_.find(stream);
    return found == latest_.end() ? 0 : found->second;
  }

  std::map<uint64_t, uint64_t> latest_;
};

enum class StreamKind : uint8_t { legacy, per_thread, blocking, non_blocking, graph_branch };

// Whether such a stream and the legacy stream wait for each other.
constexpr bool is_blocking(StreamKind kind) {
  return kind == StreamKind::per_thread || kind == StreamKind::blocking;
}

// The position of one kernel, copy or fill in the order of all stream work.
struct StreamPosition {
  StreamKind kind = StreamKind::legacy;
  Epoch epoch;
  StreamClock after;  // covers `epoch` too
};

}  // namespace opsweep::sim
