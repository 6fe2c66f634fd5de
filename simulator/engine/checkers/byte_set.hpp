// A set of addresses, as a bitmap in pages.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <unordered_map>

namespace opsweep::sim {

class ByteSet {
 public:
  static constexpr uint64_t page_bytes = 32 << 10;

  // Its ranges are offsets into the page, and are not empty.
  class Page {
   public:
    void insert(uint64_t begin, uint64_t end) {
      for (uint64_t word = begin / 64; word * 64 < end; ++word)
        words_[word] |= mask(word, begin, end);
    }
    // The first member in the range, or `end`.
    uint64_t first_in(uint64_t begin, uint64_t end) const {
      for (uint64_t word = begin / 64; word * 64 < end; ++word) {
        if (const uint64_t members = words_[word] & mask(word, begin, end))
          return word * 64 + std::countr_zero(members);
      }
      return end;
    }
    bool intersects(const Page& other) const {
      uint64_t common = 0;
      for (size_t i = 0; i < words_.size(); ++i) common |= words_[i] & other.words_[i];
      return common != 0;
    }

   private:
    static uint64_t mask(uint64_t word, uint64_t begin, uint64_t end) {
      const uint64_t below = std::max(begin, word * 64) - word * 64;
      const uint64_t above = word * 64 + 64 - std::min(end, word * 64 + 64);
      return ~uint64_t{0} << below & ~uint64_t{0} >> above;
    }

    std::array<uint64_t, page_bytes / 64> words_{};
  };

  // The reference stays valid as other pages are added.
  Page& page(uint64_t number) { return pages_[number]; }
  const Page* find_page(uint64_t number) const {
    const auto found = pages_.find(number);
    return found == pages_.end() ? nullptr : &found->second;
  }

  void insert(uint64_t address) {
    page(address / page_bytes).insert(address % page_bytes, address % page_bytes + 1);
  }
  bool contains(uint64_t address) const {
    const Page* found = find_page(address / page_bytes);
    const uint64_t offset = address % page_bytes;
    return found != nullptr && found->first_in(offset, offset + 1) == offset;
  }

 private:
  std::unordered_map<uint64_t, Page> pages_;
};

}  // namespace opsweep::sim
