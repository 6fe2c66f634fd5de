// Enums whose values have names in files and messages. Such an enum comes with a function
// `enum_names(Enum)`, which gives the names in the order of the values. OPSWEEP_NAMED_ENUM defines
// both.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/text.hpp"

#define OPSWEEP_NAMED_ENUM(Enum, ...)                                                   \
  enum class Enum { __VA_ARGS__ };                                                      \
  inline const std::vector<std::string>& enum_names(Enum /*any*/) {                     \
    static const std::vector<std::string> names = ::opsweep::split_names(#__VA_ARGS__); \
    return names;                                                                       \
  }                                                                                     \
  static_assert(true, "a semicolon follows")

namespace opsweep {

inline std::vector<std::string> split_names(std::string_view list) {
  std::vector<std::string> names = split(list, ',');
  for (std::string& name : names) name = std::string(trim(name));
  return names;
}

template <class Enum>
concept NamedEnum = requires(Enum value) {
  enum_names(value);
};

template <NamedEnum Enum>
const char* name_of(Enum value) {
  return std::string_view(enum_names(value)[static_cast<std::size_t>(value)]).data();
}

template <NamedEnum Enum>
std::vector<std::string> names_of() {
  const auto& names = enum_names(Enum());
  return {names.begin(), names.end()};
}

template <NamedEnum Enum>
std::optional<Enum> find_named(std::string_view name) {
  const auto& names = enum_names(Enum());
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (name == names[i]) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace opsweep
