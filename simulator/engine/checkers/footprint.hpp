// Which bytes of global memory a piece of work touched, and whether other work conflicts with that.
#pragma once

#include <array>
#include <list>
#include <string>
#include <vector>

#include "simulator/engine/checkers/byte_set.hpp"
#include "simulator/engine/machine/observer.hpp"

namespace opsweep::sim {

// One line of a kernel, or one API call, and how it accesses memory.
struct Accessor {
  std::string name;
  AccessKind kind = AccessKind::read;
  SourceLine source{};
  bool is_atomic = false;

  bool writes() const { return kind != AccessKind::read; }
  bool is_same(const Accessor& other) const;
  bool conflicts_with(const Accessor& other) const {
    return (writes() || other.writes()) && !(is_atomic && other.is_atomic);
  }
};

struct Footprint {
  Accessor accessor;
  std::string stream;
  ByteSet bytes{};
};

using Footprints = std::list<Footprint>;

// Follows the accesses of one piece of work at a time.
class FootprintTracker {
 public:
  struct Conflict {
    const Footprint* unordered = nullptr;  // null for none
    uint64_t address = 0;
    unsigned lane = 0;
  };

  // The work adds to `record`, unless that is null, and is compared with `unordered`.
  void start(Footprints* record, std::vector<const Footprint*> unordered, std::string stream = {});
  void stop() { start(nullptr, {}); }
  bool is_active() const { return record_ != nullptr || !unordered_.empty(); }

  // Some lanes of a kernel's access.
  Conflict touch(const Access& access, LaneMask lanes);
  // An API call, such as cudaMemcpy.
  Conflict touch(std::string_view call, AccessKind kind, uint64_t address, uint64_t bytes);

 private:
  // A cache, for one instruction, of the bitmaps for the page that it last touched.
  struct Cursor {
    const Instruction* instruction = nullptr;
    Accessor accessor;
    Footprint* footprint = nullptr;  // null unless the work is recorded
    uint64_t page_number = ~uint64_t{0};
    ByteSet::Page* page = nullptr;
    std::vector<std::pair<const Footprint*, const ByteSet::Page*>> unordered_pages;
  };

  void bind_cursor(Cursor& cursor, const Instruction* instruction, Accessor accessor);
  void load_page(Cursor& cursor, uint64_t number) const;
  Conflict touch_range(Cursor& cursor, uint64_t begin, uint64_t end) const;
  Conflict touch_lanes(Cursor& cursor, const Access& access, LaneMask lanes) const;

  Footprints* record_ = nullptr;
  std::vector<const Footprint*> unordered_;
  std::string stream_;
  std::array<Cursor, 61> cursors_;  // a hash table by instruction address; the size is a prime
};

}  // namespace opsweep::sim
