// An operator's attributes: the numbers after the semicolon in its signature.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace opsweep {

using Attributes = std::map<std::string, double>;

struct Attribute {
  std::string name;
  bool integer = false;
  double least = 0;
  double most = 0;
  std::optional<double> usual = {};  // what it is where `compare` is not told

  // Throws BadInput with the rule that the value breaks.
  void check(double value) const;
};

// A finite decimal or hex number; true and false are 1 and 0. Throws BadInput.
double parse_attribute(std::string_view name, std::string_view text);

// "axis = 0, eps = 1e-05"
std::string attributes_text(const Attributes& attributes);

}  // namespace opsweep
