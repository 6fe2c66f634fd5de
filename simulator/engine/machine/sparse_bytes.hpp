// The contents of an allocation that is too large for the host to hold.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

namespace opsweep::sim {

// A background of repeating patterns, under the lines that kernels have stored to. A byte is
// "unknown" if a block that was skipped may have written it.
class SparseBytes {
 public:
  static constexpr uint64_t line_bytes = 64;

  // Each mask has a bit for each byte.
  struct Line {
    std::array<std::byte, line_bytes> bytes{};
    std::array<uint8_t, line_bytes / 2> sites{};  // of the last store to each two bytes, or 0
    uint64_t number = 0;
    uint64_t known = 0;
    uint64_t fresh = 0;    // the current launch stored it, and not atomically
    uint64_t visitor = 0;  // for the launch's use

    static uint64_t mask(uint64_t first, uint64_t count) {
      return ~uint64_t{0} >> (line_bytes - count) << first;
    }
  };

  // Poisoned, like any fresh memory.
  explicit SparseBytes(uint64_t size);

  // Makes it a repeated tensor: each run of `run_bytes` in `runs` is followed by its repeats.
  void repeat(std::span<const std::byte> runs, uint64_t run_bytes, uint64_t repeats);

  // What a launcher's fills and copies do.
  void fill(uint64_t offset, uint64_t bytes, int value);
  void write(uint64_t offset, std::span<const std::byte> data);
  void copy(uint64_t offset, const SparseBytes& from, uint64_t from_offset, uint64_t bytes);
  void forget(uint64_t offset, uint64_t bytes) { assign(offset, {offset + bytes, nullptr, 0}); }

  // Returns whether every byte is known.
  bool read(uint64_t offset, uint64_t bytes, std::byte* to) const;

  // Positions in lines(). The line at 0 is no part of the memory, and takes stores that are
  // dropped.
  uint32_t find_line(uint64_t number) const;
  uint32_t make_line(uint64_t number);
  std::span<Line> lines() { return lines_; }

  // Makes all that is not in a line unknown.
  void forget_background();
  // If some of the launch was skipped, only what it stored stays known.
  void end_launch(bool is_complete);

  // Visits the known bytes in lines, and one repeat's worth at each end of each known pattern.
  using Visit = std::function<void(uint64_t offset, std::span<const std::byte>, uint8_t site)>;
  void visit_known(const Visit& visit) const;

  // How far along the repeated axis an offset is, in bytes, and where that ends. In memory that is
  // no tensor, these are the offset and the size.
  uint64_t position_of(uint64_t offset) const { return offset < pitch_ ? offset : offset % pitch_; }
  uint64_t end_position() const { return pitch_; }
  // The bytes of one repeat along that axis; 0 if there are no repeats.
  uint64_t period() const { return period_; }
  bool has_one_run() const { return pitch_ == size_; }
  // Where the last repeat starts, or else the last byte.
  uint64_t last_repeat() const { return pitch_ - (period_ != 0 ? period_ : 1); }

  // Whether a fill or a copy has reached last_repeat() since repeat().
  bool last_repeat_is_set() const { return last_repeat_is_set_; }
  // Gives these bytes of one line what repeat() did, and blames them on a site.
  void restore(uint64_t offset, uint64_t bytes, uint8_t site);

 private:
  struct Pattern {
    std::vector<std::byte> runs;
    uint64_t run_bytes;
    uint64_t pitch;  // from one run to the next, once repeated

    void read(uint64_t offset, uint64_t bytes, std::byte* to) const;
  };
  struct Extent {
    uint64_t end;
    std::shared_ptr<const Pattern> pattern;  // null if unknown
    uint64_t shift;                          // adds to an offset to give the pattern's
  };

  void assign(uint64_t offset, Extent extent);
  void split_at(uint64_t offset);
  bool read_background(uint64_t offset, uint64_t bytes, std::byte* to) const;
  void load_background(Line& line, uint64_t begin, uint64_t end) const;
  // The positions of the lines that overlap the range.
  std::vector<uint32_t> lines_in(uint64_t begin, uint64_t end) const;
  void visit_background(uint64_t begin, uint64_t end, const Visit& visit) const;

  uint64_t size_;
  uint64_t pitch_;
  uint64_t period_ = 0;
  bool last_repeat_is_set_ = false;
  std::shared_ptr<const Pattern> tensor_;
  std::map<uint64_t, Extent> extents_;  // by where they begin, with no gaps
  std::vector<Line> lines_{1};
  std::unordered_map<uint64_t, uint32_t> positions_;  // by the line's number
};

}  // namespace opsweep::sim
