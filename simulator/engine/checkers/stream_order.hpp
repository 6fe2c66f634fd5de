// Which work on streams is known to finish before which.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace opsweep::sim {

// A run of one stream's work that no other stream, nor the host, can wait for a part of.
struct Epoch {
  uint64_t stream = 0;
  uint64_t number = 0;  // from 1

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a 0 in the generated comparison.
  auto operator<=>(const Epoch&) const = default;
};

// The latest epoch of each stream that something has waited for.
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

enum class StreamKind : uint8_t { legacy, per_thread, blocking, non_blocking };

// Where one kernel, copy or fill stands among the others.
struct StreamPosition {
  StreamKind kind = StreamKind::legacy;
  Epoch epoch;
  StreamClock after;  // covers `epoch` too
};

}  // namespace opsweep::sim
