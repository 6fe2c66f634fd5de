#include "core/attribute.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/error.hpp"
#include "core/format.hpp"
#include "core/text.hpp"

namespace opsweep {

void Attribute::check(double value) const {
  if (value >= least && value <= most && (!integer || value == std::trunc(value))) return;
  throw BadInput(fmt::format("{} must be a {}number from {} to {}, not {}", name,
                             integer ? "whole " : "", least, most, value));
}

double parse_attribute(std::string_view name, std::string_view text) {
  const std::string word = lower(trim(text));
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  const auto number = leading_number(word);
  if (number && number->rest.empty() && std::isfinite(number->value)) return number->value;
  throw BadInput(fmt::format("{} must be a finite number, not '{}'", name, text));
}

std::string attributes_text(const Attributes& attributes) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : attributes) {
    const Format& single = format_of(DType::f32);
    const bool is_single = single.round(value) == value;
    parts.push_back(
        name + " = " +
        (is_single ? decimal(DType::f32, single.from_double(value)) : fmt::format("{}", value)));
  }
  return join(parts, ", ");
}

}  // namespace opsweep
