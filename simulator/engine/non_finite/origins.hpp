// The instructions that made a NaN or an infinity, and the bytes that hold what they made.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "simulator/engine/machine/finding.hpp"
#include "simulator/engine/ptx/type.hpp"

namespace opsweep::sim {

// Numbers an origin from 1. It is 0 for a value that no instruction made non-finite.
using Tag = uint32_t;

struct TaggedValue {
  double value = 0;  // 0 for what is not known to be a float
  Tag tag = 0;
};

// Of one element of `type`, which is not a pair.
double value_at(const std::byte* place, Type type);
// "inf", or the shortest digits that give the value in f32 or, if `type` is wide, in f64.
std::string value_text(double value, Type type);

// Registers and every kind of memory are all bytes on the host, so a tag goes by that address.
class Origins {
 public:
  // An instruction that makes a NaN of a constant says more than the one that set the constant.
  enum class Kind : uint8_t { computed, constant };

  Tag add(Finding finding, Kind kind);
  const Finding& finding(Tag tag) const { return origins_[tag - 1].finding; }
  bool is_computed(Tag tag) const { return tag != 0 && origins_[tag - 1].kind == Kind::computed; }
  // The one that should be named, of two that lead to the same value.
  Tag earlier(Tag a, Tag b) const;

  // The tag of a result that is not finite. It is an operand's, unless this instruction made the
  // result from finite operands, or made a NaN from infinities that nothing computed.
  Tag derive(double result, std::span<const TaggedValue> operands,
             const std::function<Finding()>& describe);

  Tag at(const std::byte* place) const;
  // A float goes by its last byte, which has its exponent.
  TaggedValue read(const std::byte* place, Type type) const {
    return {value_at(place, type), at(place + size_of(type) - 1)};
  }
  void set(const std::byte* place, size_t bytes, Tag tag);
  // With no `from`, the bytes lose their tags.
  void copy(const std::byte* to, const std::byte* from, size_t bytes);

 private:
  struct Origin {
    Finding finding;
    Kind kind;
  };

  std::vector<Origin> origins_;
  std::map<const std::byte*, Tag> tags_;
};

}  // namespace opsweep::sim
