// An input family: a named way to fill an operator's inputs. A released family never changes.
#pragma once

#include <string>
#include <vector>

#include "core/format.hpp"
#include "core/random.hpp"

namespace opsweep {

// What one element of one input is made from.
struct Draw {
  const Format& format;
  Random random;
  std::uint64_t place;  // the element's index, plus an offset that the case's inputs share
  Bits partner;         // an element of the partner input that this one meets
};

struct Source {
  Bits (*draw)(Draw&);
  int partner = -1;  // an input with no partner of its own, whose values these are chosen to suit
};

struct Family {
  std::string name;
  std::vector<Source> sources;  // one for each input
  bool has_integers = true;
  int weight = 1;  // its share of a sweep

  bool applies_to(DType dtype) const { return has_integers || format_of(dtype).is_float(); }
};

}  // namespace opsweep
