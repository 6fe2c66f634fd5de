#include "core/format.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "core/containers.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace opsweep {

std::vector<std::string> dtype_names() {
  return map_to_vector(formats,
                       [](const Format& format) { return std::string(name_of(format.dtype)); });
}

DType parse_dtype(std::string_view name) {
  const std::string typed = lower(trim(name));
  for (const Format& format : formats) {
    if (typed == name_of(format.dtype)) return format.dtype;
  }
  // Other libraries' names are too many edits from ours for `unknown` to see the likeness.
  std::map<std::string, DType> others{
      {"half", DType::f16}, {"float", DType::f32}, {"double", DType::f64}, {"int", DType::i32}};
  for (const Format& format : formats) others[format.long_name] = format.dtype;
  if (const auto other = others.find(typed); other != others.end())
    throw BadInput(
        fmt::format("unknown dtype '{}'; did you mean '{}'?", name, name_of(other->second)));
  throw BadInput(unknown("dtype", name, dtype_names()));
}

DTypes parse_dtypes(std::string_view name) {
  const std::size_t dash = name.find('-');
  const DType input = parse_dtype(name.substr(0, dash));
  return {input, dash == std::string_view::npos ? input : parse_dtype(name.substr(dash + 1))};
}

std::string name_of(DTypes dtypes) {
  const std::string input = name_of(dtypes.input);
  return dtypes.input == dtypes.output ? input : input + "-" + name_of(dtypes.output);
}

std::string decimal(DType dtype, Bits bits) {
  const Format& format = format_of(dtype);
  if (!format.is_float()) return std::to_string(format.to_integer(bits));
  const double value = format.to_double(bits);
  if (std::isnan(value)) return "nan";
  // An integer of modest magnitude reads best in full: 65504 and not 65500.
  if (std::abs(value) < 1e10 && value == std::trunc(value)) return fmt::format("{}", value);
  for (int digits = 1;; ++digits) {
    const double read = std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
    if (format.from_double(read) == bits) return fmt::format("{}", read);
  }
}

std::string hex(DType dtype, Bits bits) {
  const Format& format = format_of(dtype);
  if (!format.is_float() || !format.is_finite(bits)) {
    return fmt::format("0x{:0{}x}", bits, 2 * format.bytes);
  }
  char text[32];
  std::snprintf(text, sizeof text, "%a", format.to_double(bits));
  return text;
}

}  // namespace opsweep
