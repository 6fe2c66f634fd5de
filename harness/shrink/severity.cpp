#include "harness/shrink/severity.hpp"

#include <algorithm>
#include <cmath>

#include "core/operator.hpp"

namespace opsweep {
namespace {

constexpr std::int64_t most_scaled_elements = 8;

// The format of the failing element, where that is a finite float which is off by some distance.
const Format* measured_format(const Failure& failure) {
  const auto& [c, fault] = failure;
  if (fault.cause != Cause::wrong_value || !fault.mismatch || !fault.mismatch->error)
    return nullptr;
  return &format_of(c.op->dtype_of(c.inputs.size() + fault.mismatch->output, c.dtype));
}

// Off by an eighth or more, so that not even its first decimal digit holds. A tiny result does not
// count, since an underflow or a cancellation within the bound can do that to it.
bool is_gross(const Failure& failure) {
  const Format* format = measured_format(failure);
  if (format == nullptr || failure.fault.severity < plain_severity) return false;
  const Mismatch& at = failure.fault.mismatch.value();
  const double expected = format->to_double(at.expected);
  return !format->is_subnormal(expected) && at.error.value().absolute >= std::abs(expected) / 8;
}

// Nothing if a value would leave the normal numbers, where another fault may lie.
std::optional<Case> with_operands_scaled(Case c, int exponent) {
  for (std::size_t input = c.op->first_operand; input < c.inputs.size(); ++input) {
    Array& array = c.inputs[input];
    const Format& format = array.format();
    if (!format.is_float()) return std::nullopt;
    for (std::int64_t i = 0; i < array.size(); ++i) {
      const double value = std::ldexp(format.to_double(array[i]), exponent);
      if (format.is_subnormal(value) || !(std::abs(value) <= format.max())) return std::nullopt;
      array.set(i, format.from_double(value));
    }
  }
  return c;
}

}  // namespace

bool keeps_error(const Failure& simpler, const Failure& source) {
  return measured_format(source) == nullptr ||
         simpler.fault.severity >= source.fault.severity / 4 || is_gross(simpler);
}

std::optional<Failure> with_gross_error(const Failure& failure, const Attempt& attempt) {
  const Format* format = measured_format(failure);
  if (format == nullptr || is_gross(failure) || !failure.c.op->is_pointwise() ||
      failure.c.spec().on_device().largest_tensor() > most_scaled_elements) {
    return std::nullopt;
  }
  // A cancellation loses about one bit for each halving or doubling of its operand.
  for (int shift = 4; shift < format->precision + 12; shift += 4) {
    for (const int exponent : {-shift, shift}) {
      std::optional<Case> scaled = with_operands_scaled(failure.c, exponent);
      std::optional<Fault> fault = scaled ? attempt(*scaled) : std::nullopt;
      if (!fault) continue;
      Failure worse{std::move(*scaled), std::move(*fault)};
      if (is_gross(worse)) return worse;
    }
  }
  return std::nullopt;
}

}  // namespace opsweep
