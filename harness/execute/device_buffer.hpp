// A case as one block of device memory: each tensor in its layout, amid poison.
#pragma once

#include "core/case.hpp"
#include "core/fault.hpp"
#include "harness/worker/protocol.hpp"

namespace opsweep {

// What fills an output before the kernel runs: a NaN, a large number or a negative one, since
// fmaxf swallows a NaN and a comparison may swallow the others.
Bits poison_bits(const Format& format, int pattern);

class DeviceBuffer {
 public:
  // It borrows the spec.
  explicit DeviceBuffer(const CaseSpec& spec, bool zeroed_outputs = false);
  explicit DeviceBuffer(CaseSpec&& spec, bool zeroed_outputs = false) = delete;

  std::size_t bytes() const { return slots_.back().end; }
  const std::vector<protocol::TensorPlace>& places() const { return places_; }

  // Where each piece of this buffer goes in `repeated`, the buffer of the same case on the device.
  std::vector<protocol::Tiling> tilings(const DeviceBuffer& repeated) const;

  void write(const Case& c, std::span<std::byte> memory) const;

  // Takes the outputs from `after`, which it may overwrite, and adds a fault for a changed input or
  // for any other byte that is not as it was `before`.
  Arrays read(std::span<const std::byte> before, std::span<std::byte> after, Faults& faults) const;

 private:
  // A tensor with its guard zones.
  struct Slot {
    std::size_t tensor, begin, end;
  };

  Array gather(std::size_t tensor, std::span<const std::byte> memory) const;
  void scatter(const Array& array, std::size_t tensor, std::span<std::byte> memory) const;
  bool is_intact(const Slot& slot, std::span<const std::byte> before,
                 std::span<std::byte> after) const;
  Fault stray_write(const Slot& slot, std::size_t byte) const;

  const CaseSpec& spec_;
  bool zeroed_outputs_;
  std::vector<protocol::TensorPlace> places_;
  std::vector<Slot> slots_;  // an output that is written in place has none
};

}  // namespace opsweep
