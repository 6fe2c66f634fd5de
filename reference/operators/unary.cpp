// The functions of CUDA's math library, each with the error that CUDA documents for it.

#include <fmt/core.h>

#include "reference/bound/fast_math.hpp"
#include "reference/elementwise.hpp"

namespace opsweep::reference::unary_op {
namespace {

// For the functions that fast math leaves as they are.
double no_error(double /*x*/, double /*y*/) { return 0; }

// `Function` is a lambda on any of the number types.
template <int in_float, int in_double, auto fast_error = no_error, class Function>
Registration library(const char* name, const char* meaning, const std::vector<Family>& families,
                     Function /*function*/, simd::Elementwise simd_rule = {}) {
  return define(Unary{
      .name = name,
      .description = {meaning,
                      fmt::format("CUDA's: {} ULP in float and {} in double", in_float, in_double),
                      "The special values are C's"},
      .families = families,
      .y =
          [](const auto& p) {
            return p.with_fast_math(p.within(p.library_ulps(in_float, in_double), Function()(p.a)),
                                    fast_error);
          },
      .simd_rule = simd_rule,
  });
}

const Registration all[] = {
    library<2, 1, fast_math::exp_error>(
        "exp", "e^x", exponential_families(), [](const auto& x) { return exp(x); },
        simd::Elementwise::exp),
    library<1, 1>("expm1", "e^x - 1", exponential_families(),
                  [](const auto& x) { return expm1(x); }),
    library<1, 1, fast_math::log_error>("log", "the natural logarithm of x", logarithm_families(),
                                        [](const auto& x) { return log(x); }),
    library<1, 1>("log1p", "log(1 + x)", logarithm_families(),
                  [](const auto& x) { return log1p(x); }),
    library<0, 0, fast_math::sqrt_error>("sqrt", "the square root of x", logarithm_families(),
                                         [](const auto& x) { return sqrt(x); }),
    // 1 / sqrt(x), with its two roundings, is within 1.5 ULP of the exact result and so passes too.
    library<2, 1, fast_math::rsqrt_error>("rsqrt", "1 / sqrt(x)", logarithm_families(),
                                          [](const auto& x) { return 1 / sqrt(x); }),
    library<2, 2, fast_math::sine_error>("sin", "the sine of x", periodic_families(),
                                         [](const auto& x) { return sin(x); }),
    library<2, 2, fast_math::sine_error>("cos", "the cosine of x", periodic_families(),
                                         [](const auto& x) { return cos(x); }),
    library<2, 2>("erf", "the error function of x", exponential_families(),
                  [](const auto& x) { return erf(x); }),
    library<2, 1, fast_math::tanh_error>("tanh", "the hyperbolic tangent of x",
                                         exponential_families(),
                                         [](const auto& x) { return tanh(x); })};

}  // namespace
}  // namespace opsweep::reference::unary_op
