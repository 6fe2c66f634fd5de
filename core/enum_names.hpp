// Enums whose values have names in files and messages. Such an enum comes with a function
// `enum_names(Enum)`, which gives the names in the order of the values.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opsweep {

template <class Enum>
concept NamedEnum = requires(Enum value) {
  enum_names(value);
};

template <NamedEnum Enum>
constexpr const char* name_of(Enum value) {
  return enum_names(value)[static_cast<std::size_t>(value)];
}

template <NamedEnum Enum>
std::vector<std::string> names_of() {
  const auto names = enum_names(Enum());
  return {names.begin(), names.end()};
}

template <NamedEnum Enum>
std::optional<Enum> find_named(std::string_view name) {
  const auto names = enum_names(Enum());
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (name == names[i]) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace opsweep
