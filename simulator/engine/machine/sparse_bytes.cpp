#include "simulator/engine/machine/sparse_bytes.hpp"

#include <algorithm>
#include <cstring>

#include "simulator/engine/machine/memory.hpp"

namespace opsweep::sim {

void SparseBytes::Pattern::read(uint64_t offset, uint64_t bytes, std::byte* to) const {
  while (bytes != 0) {
    const uint64_t run = offset < pitch ? 0 : offset / pitch;
    const uint64_t first = offset % run_bytes;
    const uint64_t count = std::min(bytes, run_bytes - first);
    std::memcpy(to, &runs[run * run_bytes + first], count);
    offset += count;
    to += count;
    bytes -= count;
  }
}

SparseBytes::SparseBytes(uint64_t size) : size_(size), pitch_(size) {
  forget_background();
  fill(0, size, poison_byte);
}

void SparseBytes::repeat(std::span<const std::byte> runs, uint64_t run_bytes, uint64_t repeats) {
  pitch_ = run_bytes * repeats;
  period_ = repeats > 1 ? run_bytes : 0;
  tensor_ = std::make_shared<Pattern>(Pattern{{runs.begin(), runs.end()}, run_bytes, pitch_});
  lines_.resize(1);
  positions_.clear();
  assign(0, {size_, tensor_, 0});
  last_repeat_is_set_ = false;
}

void SparseBytes::fill(uint64_t offset, uint64_t bytes, int value) {
  constexpr uint64_t run = 256;
  Pattern pattern{std::vector(run, std::byte(value)), run, UINT64_MAX};
  assign(offset, {offset + bytes, std::make_shared<Pattern>(std::move(pattern)), 0});
}

void SparseBytes::write(uint64_t offset, std::span<const std::byte> data) {
  Pattern pattern{{data.begin(), data.end()}, data.size(), UINT64_MAX};
  assign(offset, {offset + data.size(), std::make_shared<Pattern>(std::move(pattern)), -offset});
}

void SparseBytes::copy(uint64_t offset, const SparseBytes& from, uint64_t from_offset,
                       uint64_t bytes) {
  const uint64_t from_end = from_offset + bytes;
  const uint64_t distance = offset - from_offset;
  // All is read before any is written, since `from` may be this.
  const std::vector<std::pair<uint64_t, Extent>> extents(
      std::prev(from.extents_.upper_bound(from_offset)), from.extents_.lower_bound(from_end));
  std::vector<Line> lines;
  for (const uint32_t at : from.lines_in(from_offset, from_end)) lines.push_back(from.lines_[at]);

  for (const auto& [begin, extent] : extents) {
    assign(std::max(begin, from_offset) + distance,
           {std::min(extent.end, from_end) + distance, extent.pattern, extent.shift - distance});
  }
  for (const Line& source : lines) {
    const uint64_t end = std::min((source.number + 1) * line_bytes, from_end);
    for (uint64_t at = std::max(source.number * line_bytes, from_offset); at < end;) {
      const uint64_t first = (at + distance) % line_bytes;
      const uint64_t count = std::min(end - at, line_bytes - first);
      const uint32_t position = make_line((at + distance) / line_bytes);
      Line& line = lines_[position];
      std::memcpy(&line.bytes[first], &source.bytes[at % line_bytes], count);
      for (uint64_t i = 0; i < count; ++i)
        line.sites[(first + i) / 2] = source.sites[(at + i) % line_bytes / 2];
      const uint64_t mask = Line::mask(first, count);
      line.known = (line.known & ~mask) | (source.known >> at % line_bytes << first & mask);
      at += count;
    }
  }
}

void SparseBytes::split_at(uint64_t offset) {
  Extent& holder = std::prev(extents_.upper_bound(offset))->second;
  if (offset < size_ && extents_.emplace(offset, holder).second) holder.end = offset;
}

void SparseBytes::assign(uint64_t offset, Extent extent) {
  const uint64_t end = extent.end;
  if (offset == end) return;
  last_repeat_is_set_ |= offset <= last_repeat() && last_repeat() < end;
  split_at(offset);
  split_at(end);
  extents_.erase(extents_.find(offset), extents_.lower_bound(end));
  extents_.emplace(offset, std::move(extent));
  for (const uint32_t at : lines_in(offset, end)) load_background(lines_[at], offset, end);
}

std::vector<uint32_t> SparseBytes::lines_in(uint64_t begin, uint64_t end) const {
  const uint64_t first = begin / line_bytes;
  const uint64_t last = (end - 1) / line_bytes;
  std::vector<uint32_t> found;
  if (last - first < lines_.size()) {
    for (uint64_t number = first; number <= last; ++number) {
      if (const uint32_t at = find_line(number)) found.push_back(at);
    }
    return found;
  }
  for (uint32_t at = 1; at < lines_.size(); ++at) {
    if (lines_[at].number >= first && lines_[at].number <= last) found.push_back(at);
  }
  return found;
}

bool SparseBytes::read_background(uint64_t offset, uint64_t bytes, std::byte* to) const {
  bool is_known = true;
  for (auto next = std::prev(extents_.upper_bound(offset)); bytes != 0; ++next) {
    const Extent& extent = next->second;
    const uint64_t count = std::min(bytes, extent.end - offset);
    if (extent.pattern) {
      extent.pattern->read(offset + extent.shift, count, to);
    } else {
      std::memset(to, 0, count);
      is_known = false;
    }
    offset += count;
    to += count;
    bytes -= count;
  }
  return is_known;
}

// Sets the part of the line that is in the range.
void SparseBytes::load_background(Line& line, uint64_t begin, uint64_t end) const {
  begin = std::max(begin, line.number * line_bytes);
  end = std::min(end, (line.number + 1) * line_bytes);
  for (auto next = std::prev(extents_.upper_bound(begin)); begin < end; ++next) {
    const uint64_t first = begin % line_bytes;
    const uint64_t count = std::min(end, next->second.end) - begin;
    const uint64_t mask = Line::mask(first, count);
    const bool is_known = read_background(begin, count, &line.bytes[first]);
    line.known = is_known ? line.known | mask : line.known & ~mask;
    std::fill(line.sites.begin() + first / 2, line.sites.begin() + (first + count + 1) / 2, 0);
    begin += count;
  }
}

bool SparseBytes::read(uint64_t offset, uint64_t bytes, std::byte* to) const {
  if (positions_.empty()) return read_background(offset, bytes, to);
  bool is_known = true;
  while (bytes != 0) {
    const uint64_t first = offset % line_bytes;
    const uint64_t count = std::min(bytes, line_bytes - first);
    if (const uint32_t at = find_line(offset / line_bytes)) {
      std::memcpy(to, &lines_[at].bytes[first], count);
      is_known &= (Line::mask(first, count) & ~lines_[at].known) == 0;
    } else {
      is_known &= read_background(offset, count, to);
    }
    offset += count;
    to += count;
    bytes -= count;
  }
  return is_known;
}

uint32_t SparseBytes::find_line(uint64_t number) const {
  const auto found = positions_.find(number);
  return found != positions_.end() ? found->second : 0;
}

uint32_t SparseBytes::make_line(uint64_t number) {
  const auto [found, is_new] = positions_.try_emplace(number, lines_.size());
  if (is_new) load_background(lines_.emplace_back(Line{.number = number}), 0, size_);
  return found->second;
}

void SparseBytes::forget_background() { extents_ = {{0, {size_, nullptr, 0}}}; }

void SparseBytes::end_launch(bool is_complete) {
  for (Line& line : lines_) {
    if (!is_complete) line.known &= line.fresh;
    line.fresh = 0;
  }
  if (is_complete) return;
  forget_background();
  const auto is_unknown = [](const Line& line) { return line.known == 0; };
  const auto end = std::remove_if(lines_.begin() + 1, lines_.end(), is_unknown);
  if (end == lines_.end()) return;
  lines_.erase(end, lines_.end());
  lines_.shrink_to_fit();
  positions_.clear();
  for (uint32_t at = 1; at < lines_.size(); ++at) positions_.emplace(lines_[at].number, at);
}

void SparseBytes::restore(uint64_t offset, uint64_t bytes, uint8_t site) {
  assign(offset, {offset + bytes, tensor_, 0});
  const uint32_t at = make_line(offset / line_bytes);
  std::fill_n(&lines_[at].sites[offset % line_bytes / 2], (bytes + 1) / 2, site);
}

// Visits what lies between the lines.
void SparseBytes::visit_background(uint64_t begin, uint64_t end, const Visit& visit) const {
  std::vector<std::byte> data(end - begin);
  read_background(begin, data.size(), data.data());
  const auto visit_gap = [&](uint64_t from, uint64_t to) {
    if (from < to) visit(from, std::span(data).subspan(from - begin, to - from), 0);
  };
  uint64_t from = begin;
  for (uint64_t number = begin / line_bytes; number * line_bytes < end; ++number) {
    if (find_line(number) == 0) continue;
    visit_gap(from, number * line_bytes);
    from = (number + 1) * line_bytes;
  }
  visit_gap(from, end);
}

void SparseBytes::visit_known(const Visit& visit) const {
  for (const Line& line : std::span(lines_).subspan(1)) {
    const auto is_known = [&](uint64_t i) { return (line.known >> i & 1) != 0; };
    for (uint64_t first = 0, end = 1; first < line_bytes; first = end++) {
      if (!is_known(first)) continue;
      const uint8_t site = line.sites[first / 2];
      while (end < line_bytes && is_known(end) && line.sites[end / 2] == site) ++end;
      visit(line.number * line_bytes + first, std::span(line.bytes).subspan(first, end - first),
            site);
    }
  }
  const uint64_t sample = tensor_ ? tensor_->runs.size() : line_bytes;
  for (const auto& [begin, extent] : extents_) {
    if (!extent.pattern) continue;
    const uint64_t head_end = std::min(extent.end, begin + sample);
    visit_background(begin, head_end, visit);
    if (head_end < extent.end)
      visit_background(std::max(head_end, extent.end - sample), extent.end, visit);
  }
}

}  // namespace opsweep::sim
