// How each dtype stores a number. An element is handled as its bits, in the low end of a uint64_t.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include <opsweep/dtype.hpp>

namespace opsweep {

using Bits = std::uint64_t;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// 2^exponent, for exponents from -1074 to 1023.
constexpr double two_to(int exponent) {
  return std::bit_cast<double>(exponent >= -1022 ? Bits(exponent + 1023) << 52
                                                 : Bits{1} << (exponent + 1074));
}

// floor(log2(|x|)) for a normal double; -1023 for zero and subnormals.
constexpr int exponent_of(double x) {
  return static_cast<int>(std::bit_cast<Bits>(x) >> 52 & 0x7ff) - 1023;
}

// A row of the dtype table, with the arithmetic that follows from it.
struct Format : detail::DTypeInfo {
  constexpr bool is_float() const { return precision != 0; }
  constexpr Bits sign_bit() const { return Bits{1} << (8 * bytes - 1); }
  constexpr Bits mask() const { return sign_bit() | (sign_bit() - 1); }

  Bits from_int64(std::int64_t value) const {
    return is_float() ? from_double(static_cast<double>(value)) : from_integer(value);
  }

  // Integers only.
  constexpr std::int64_t to_integer(Bits bits) const {
    return static_cast<std::int64_t>((bits ^ sign_bit()) - sign_bit());
  }
  constexpr Bits from_integer(std::int64_t value) const {
    return static_cast<Bits>(value) & mask();
  }

  // Floats only, from here to the end.
  constexpr int min_exponent() const { return 1 - max_exponent; }
  constexpr Bits infinity_bits() const { return Bits(2 * max_exponent + 1) << (precision - 1); }
  constexpr Bits magnitude(Bits bits) const { return bits & (sign_bit() - 1); }
  constexpr bool is_finite(Bits bits) const { return magnitude(bits) < infinity_bits(); }
  constexpr double roundoff() const { return two_to(-precision); }  // the u of error analysis
  constexpr double min_normal() const { return two_to(min_exponent()); }
  constexpr double max() const { return two_to(max_exponent) * (2 - 2 * roundoff()); }
  bool is_subnormal(double x) const { return x != 0 && std::abs(x) < min_normal(); }

  // The spacing of numbers at x, on the side away from zero.
  constexpr double ulp(double x) const {
    return two_to(std::clamp(exponent_of(x), min_exponent(), max_exponent) - precision + 1);
  }

  // Exact.
  double to_double(Bits bits) const {
    if (dtype == DType::f64) return std::bit_cast<double>(bits);
    if (dtype == DType::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    if (max_exponent == 127)
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits << (24 - precision)));
    // With its fields moved to a double's places, it is out by the difference of the biases.
    const Bits sign = (bits & sign_bit()) << (64 - 8 * bytes);
    const Bits fields = magnitude(bits) << (53 - precision);
    if (!is_finite(bits)) return std::bit_cast<double>(sign | fields | Bits{0x7ff} << 52);
    return std::bit_cast<double>(sign | fields) * two_to(1023 - max_exponent);
  }

  // To nearest, ties to even. Every NaN becomes the positive quiet one.
  Bits from_double(double x) const {
    if (std::isnan(x)) return infinity_bits() | Bits{1} << (precision - 2);
    if (dtype == DType::f64) return std::bit_cast<Bits>(x);
    const Bits sign = std::signbit(x) ? sign_bit() : 0;
    const int exponent = std::max(exponent_of(x), min_exponent());
    if (exponent > max_exponent) return sign | infinity_bits();
    // Adding 2^52 ULPs leaves the rounded count of ULPs in the low bits. A count that rounded up
    // to a power of two carries into the exponent, as far as infinity.
    const double shifted = std::abs(x) + two_to(exponent - precision + 1 + 52);
    const Bits count = std::bit_cast<Bits>(shifted) & 0xffffffff;
    return sign | ((Bits(exponent - min_exponent()) << (precision - 1)) + count);
  }

  // Of an integer too, which is rounded past 2^53.
  double value(Bits bits) const {
    return is_float() ? to_double(bits) : static_cast<double>(to_integer(bits));
  }

  double round(double x) const { return to_double(from_double(x)); }

  // The number's place in order, with both zeros at 0.
  constexpr std::int64_t ordinal(Bits bits) const {
    const auto place = static_cast<std::int64_t>(magnitude(bits));
    return (bits & sign_bit()) != 0 ? -place : place;
  }
};

inline constexpr auto formats = [] {
  std::array<Format, std::size(detail::dtype_table)> all{};
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = {detail::dtype_table[i]};
  return all;
}();

constexpr const Format& format_of(DType dtype) { return formats[static_cast<int>(dtype)]; }

// The dtype that a .npy file of ours holds this one's values in.
constexpr DType npy_dtype(const Format& format) {
  return format.in_numpy ? format.dtype : format.compute;
}

// "f16", "bf16" and so on.
std::vector<std::string> dtype_names();

// A case's dtype, such as f32; or f32-f16 where that of its inputs and of its outputs differ.
struct DTypes {
  constexpr DTypes(DType both = DType::f32) : input(both), output(both) {}
  constexpr DTypes(DType in, DType out) : input(in), output(out) {}
  bool operator==(const DTypes&) const = default;
  bool operator<(const DTypes& other) const {
    return input != other.input ? input < other.input : output < other.output;
  }

  DType input, output;
};

std::string name_of(DTypes dtypes);

// In any letter case. These throw BadInput.
DType parse_dtype(std::string_view name);
DTypes parse_dtypes(std::string_view name);

// The shortest decimal that reads back as the same element.
std::string decimal(DType dtype, Bits bits);

// A hex float, or an integer's bits.
std::string hex(DType dtype, Bits bits);

}  // namespace opsweep
