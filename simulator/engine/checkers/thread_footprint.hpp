// What one of a launch's threads touched in global memory, and how to undo what they all wrote.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "simulator/engine/checkers/byte_set.hpp"
#include "simulator/engine/machine/observer.hpp"

namespace opsweep::sim {

// A span, and the number of one of ByteSet's pages.
using SpanPage = std::pair<const Span*, uint64_t>;

class UndoLog {
 public:
  // Keeps the page's contents, unless it has them already. Any thread may call it.
  void save(SpanPage page);
  void restore() const;

 private:
  struct Saved {
    std::once_flag once;
    std::vector<std::byte> host;
    std::vector<std::byte> shadow;
  };

  std::mutex mutex_;
  std::map<SpanPage, Saved> pages_;
};

class ThreadFootprint final : public Observer {
 public:
  explicit ThreadFootprint(UndoLog& undo) : undo_(undo) {}

  void on_access(const Access& access) override;

  // Whether one of them wrote a byte that another touched.
  static bool any_overlap(std::span<const ThreadFootprint* const> footprints);

 private:
  struct Touched {
    ByteSet::Page read;
    ByteSet::Page written;
    bool is_saved = false;
  };
  struct Cached {
    SpanPage page{};
    Touched* touched = nullptr;
  };

  void touch(const Span& span, uint64_t begin, uint64_t end, bool writes);

  UndoLog& undo_;
  std::map<SpanPage, Touched> pages_;
  std::array<Cached, 61> cache_;  // a hash table by page number; the size is a prime
};

}  // namespace opsweep::sim
