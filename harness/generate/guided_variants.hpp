// The cases that keep a point's sizes, and differ in their values, layouts or attributes.
#pragma once

#include "harness/generate/guided_space.hpp"

namespace opsweep::guided {

// The arguments of Space::place, which may still turn it down.
struct Variant {
  Point point;
  std::string family;
  Space::Change change = {};
};

// The one for a case that is there for its layout or its attributes.
const std::string& plain_family(const std::vector<std::string>& families);

// The three kinds take turns, so that the first few have some of each.
std::vector<Variant> variants_of(const Space& space, const Point& point,
                                 const std::vector<std::string>& families);

// Each family again, under another seed.
std::vector<Variant> redrawn(const Point& point, const std::vector<std::string>& families);

}  // namespace opsweep::guided
