#include "harness/execute/device_buffer.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace opsweep {
namespace {

constexpr std::size_t alignment = 256;
constexpr std::size_t guard_bytes = 512;

void fill(std::span<std::byte> memory, int bytes, Bits bits) {
  for (int width = bytes; width < 8; width *= 2) bits |= bits << 8 * width;
  std::array<Bits, 8> line;
  line.fill(bits);
  std::size_t at = 0;
  for (; at + sizeof line <= memory.size(); at += sizeof line)
    std::memcpy(&memory[at], line.data(), sizeof line);
  std::memcpy(memory.data() + at, line.data(), memory.size() - at);
}

template <std::size_t bytes>
void copy_row(std::byte* to, std::int64_t to_step, const std::byte* from, std::int64_t from_step,
              std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_step * bytes, from + i * from_step * bytes, bytes);
}

// Copies a tensor's elements. Each side has them at the place's strides, or else row-major.
void copy_strided(const protocol::TensorPlace& place, std::byte* to, bool to_strided,
                  const std::byte* from, bool from_strided) {
  if (place.bytes == 0) return;
  const std::size_t bytes = place.element_size;
  const auto copy = bytes == 1   ? copy_row<1>
                    : bytes == 2 ? copy_row<2>
                    : bytes == 4 ? copy_row<4>
                                 : copy_row<8>;
  Shape rows = place.dims;
  const std::int64_t columns = rows.empty() ? 1 : std::exchange(rows.back(), 1);
  const std::int64_t step = rows.empty() ? 1 : place.strides.back();
  const std::int64_t count = element_count(place.dims);
  Walk walk(rows, place.strides);
  for (std::int64_t i = 0; i < count; i += columns, walk.next()) {
    copy(to + (to_strided ? walk.offset() : i) * bytes, to_strided ? step : 1,
         from + (from_strided ? walk.offset() : i) * bytes, from_strided ? step : 1, columns);
  }
}

Fault changed_input(const std::string& name, const Array& before, const Array& after) {
  Fault fault;
  fault.cause = Cause::input_modified;
  for (std::int64_t i = 0; i < before.size(); ++i) {
    if (before[i] == after[i] || fault.elements++ > 0) continue;
    fault.message =
        Message(Phrase::the_kernel) + fmt::format(" changed {} at {} from {} to {}", name,
                                                  bracketed(coordinates(before.shape(), i)),
                                                  decimal(before.dtype(), before[i]),
                                                  decimal(after.dtype(), after[i]));
  }
  return fault;
}

}  // namespace

Bits poison_bits(const Format& format, int pattern) {
  constexpr Bits patterns[poison_patterns] = {0x7ffa5a5a5a5a5a5a, 0x7a5a5a5a5a5a5a5a,
                                              0xc5a5a5a5a5a5a5a5};
  return patterns[pattern] >> (64 - 8 * format.bytes);
}

DeviceBuffer::DeviceBuffer(const CaseSpec& spec, bool zeroed_outputs)
    : spec_(spec), zeroed_outputs_(zeroed_outputs) {
  const std::size_t inputs = spec_.inputs.size();
  const std::optional<InPlace>& in_place = spec_.setup.in_place;
  places_.reserve(spec_.setup.layouts.size());
  slots_.reserve(spec_.setup.layouts.size());
  std::size_t begin = 0;
  for (std::size_t tensor = 0; tensor < spec_.setup.layouts.size(); ++tensor) {
    if (in_place && tensor == inputs + in_place->output) {
      places_[in_place->input].read_only = 0;
      places_.push_back(places_[in_place->input]);
      places_.back().name.clear();
      places_.back().dtype = static_cast<int>(spec_.format(tensor).dtype);
      continue;
    }
    const Format& format = spec_.format(tensor);
    const std::size_t element = format.bytes;
    const Layout& layout = spec_.setup.layouts[tensor];
    const Shape& shape = spec_.shape(tensor);
    Shape strides = layout.strides(shape);
    std::int64_t span = 1;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      span += (shape[axis] - 1) * strides[axis];
    if (element_count(shape) == 0) span = 0;
    const std::size_t offset = begin + guard_bytes + layout.offset * element;
    places_.push_back({spec_.tensor_name(tensor), static_cast<int>(format.dtype), shape,
                       std::move(strides), offset, span * element, element, tensor < inputs ? 1 : 0,
                       tensor >= inputs && !zeroed_outputs ? 1 : 0});
    const std::size_t end = (offset + span * element + guard_bytes + alignment - 1) & -alignment;
    slots_.push_back({tensor, begin, end});
    begin = end;
  }
}

std::vector<protocol::Tiling> DeviceBuffer::tilings(const DeviceBuffer& repeated) const {
  const IterationSpace& space = spec_.space;
  std::vector<protocol::Tiling> all;
  for (std::size_t tensor = 0; tensor < places_.size(); ++tensor) {
    const protocol::TensorPlace& here = places_[tensor];
    const protocol::TensorPlace& there = repeated.places_[tensor];
    all.push_back({here.offset - guard_bytes, there.offset - guard_bytes, guard_bytes});
    all.push_back({here.offset + here.bytes, there.offset + there.bytes, guard_bytes});
    if (here.bytes == 0) continue;
    const std::size_t inputs = space.inputs.size();
    const int axis = IterationSpace::find(
        tensor < inputs ? space.inputs[tensor] : space.outputs[tensor - inputs], space.batch);
    const std::uint64_t runs =
        element_count({here.dims.begin(), here.dims.begin() + std::max(axis, 0)});
    all.push_back({here.offset, there.offset, here.bytes / runs, runs, there.bytes / here.bytes});
  }
  return all;
}

Array DeviceBuffer::gather(std::size_t tensor, std::span<const std::byte> memory) const {
  const protocol::TensorPlace& place = places_[tensor];
  Array array = Array::unfilled(spec_.format(tensor).dtype, place.dims);
  if (spec_.setup.layouts[tensor].is_strided()) {
    copy_strided(place, array.bytes().data(), false, &memory[place.offset], true);
  } else {
    std::copy_n(&memory[place.offset], place.bytes, array.bytes().data());
  }
  return array;
}

void DeviceBuffer::scatter(const Array& array, std::size_t tensor,
                           std::span<std::byte> memory) const {
  const protocol::TensorPlace& place = places_[tensor];
  if (spec_.setup.layouts[tensor].is_strided()) {
    copy_strided(place, &memory[place.offset], true, array.bytes().data(), false);
  } else {
    std::copy_n(array.bytes().data(), place.bytes, &memory[place.offset]);
  }
}

void DeviceBuffer::write(const Case& c, std::span<std::byte> memory) const {
  for (const Slot& slot : slots_) {
    const Format& format = spec_.format(slot.tensor);
    // An input's poison differs a little, so that copying it past an output's end shows.
    const bool input = slot.tensor < c.inputs.size();
    const Bits poison = poison_bits(format, c.setup.poison) ^ (input ? 3 : 0);
    const protocol::TensorPlace& place = places_[slot.tensor];
    const bool covered = input && !spec_.setup.layouts[slot.tensor].is_strided();
    const std::size_t resume = place.offset + (covered ? place.bytes : 0);
    fill(memory.subspan(slot.begin, place.offset - slot.begin), format.bytes, poison);
    fill(memory.subspan(resume, slot.end - resume), format.bytes, poison);
    if (input) {
      scatter(c.inputs[slot.tensor], slot.tensor, memory);
    } else if (zeroed_outputs_) {
      scatter(Array(format.dtype, places_[slot.tensor].dims), slot.tensor, memory);
    }
  }
}

Fault DeviceBuffer::stray_write(const Slot& slot, std::size_t byte) const {
  const protocol::TensorPlace& place = places_[slot.tensor];
  const auto distance = [&](std::size_t bytes) {
    return counted(static_cast<std::int64_t>(bytes / place.element_size) + 1, "element");
  };
  std::string where = "between the strided elements of";
  if (byte < place.offset) where = distance(place.offset - byte - 1) + " before the start of";
  if (byte >= place.offset + place.bytes) {
    where = distance(byte - place.offset - place.bytes) + " past the end of";
  }
  return make_fault(Cause::out_of_bounds,
                    Message(Phrase::the_kernel) + fmt::format(" wrote {} {}", where, place.name));
}

// Whether only an output's elements changed. It may restore those in `after`, to compare the rest.
bool DeviceBuffer::is_intact(const Slot& slot, std::span<const std::byte> before,
                             std::span<std::byte> after) const {
  const auto same = [&](std::size_t begin, std::size_t end) {
    return std::memcmp(&before[begin], &after[begin], end - begin) == 0;
  };
  const protocol::TensorPlace& place = places_[slot.tensor];
  if (place.read_only != 0) return same(slot.begin, slot.end);
  if (spec_.setup.layouts[slot.tensor].is_strided()) {
    copy_strided(place, &after[place.offset], true, &before[place.offset], true);
    return same(slot.begin, slot.end);
  }
  if (same(slot.begin, place.offset) && same(place.offset + place.bytes, slot.end)) return true;
  std::copy_n(&before[place.offset], place.bytes, &after[place.offset]);
  return false;
}

Arrays DeviceBuffer::read(std::span<const std::byte> before, std::span<std::byte> after,
                          Faults& faults) const {
  Arrays outputs;
  for (std::size_t tensor = spec_.inputs.size(); tensor < places_.size(); ++tensor)
    outputs.push_back(gather(tensor, after));
  const auto add = [&](Fault fault) {
    if (find_fault(faults, fault) == nullptr) faults.push_back(std::move(fault));
  };
  for (const Slot& slot : slots_) {
    if (is_intact(slot, before, after)) continue;
    const Array original = gather(slot.tensor, before);
    if (const Array now = gather(slot.tensor, after); now != original) {
      add(changed_input(places_[slot.tensor].name, original, now));
      scatter(original, slot.tensor, after);
    }
    std::size_t byte = slot.begin;
    while (byte < slot.end && before[byte] == after[byte]) ++byte;
    if (byte < slot.end) add(stray_write(slot, byte));
  }
  return outputs;
}

}  // namespace opsweep
