// Names a value of one of CUDA's enums as a user writes it. The compiler spells the names, so they
// are those of whichever toolkit this is built with.
#pragma once

#include <array>
#include <bit>
#include <string_view>
#include <utility>

namespace opsweep::sim {

// The signature ends in "value = cudaLimitStackSize]", or else in "value = (cudaLimit)9]".
template <auto value>
constexpr const char* signature_naming() {
  return __PRETTY_FUNCTION__;
}

// Empty for a number that is no value of the enum. All of its values must be below `count`.
template <unsigned count, class Enum>
std::string_view enum_name(Enum value) {
  static constexpr auto signatures = []<unsigned... i>(std::integer_sequence<unsigned, i...>) {
    return std::array{signature_naming<std::bit_cast<Enum>(i)>()...};
  }
  (std::make_integer_sequence<unsigned, count>());
  const auto number = std::bit_cast<unsigned>(value);
  if (number >= count) return {};
  std::string_view name = signatures[number];
  name.remove_prefix(name.rfind(' ') + 1);
  name.remove_suffix(1);
  return name.starts_with("cuda") ? name : std::string_view();
}

}  // namespace opsweep::sim
