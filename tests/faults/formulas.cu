// The other ways in which careful people write these operators, none of which may raise an alarm,
// and some near misses that must.

#include "common.cuh"

namespace faults {
namespace {

using bf16 = __nv_bfloat16;

template <class T>
__device__ T times(T a, T b) {
  return a * b;
}

template <class T>
__device__ T over(T a, T b) {
  return a / b;
}

template <class T>
__device__ T max_with_nan(T a, T b) {
  return isnan(a) || isnan(b) ? a + b : fmax(a, b);
}

__device__ float max_dropping_nan(float a, float b) { return fmaxf(a, b); }
__device__ float over_by_reciprocal(float a, float b) { return a * (1 / b); }
__device__ float round_away(float x) { return roundf(x); }

__device__ float three_ulps_large(float a, float b) {
  const float y = a * b;
  return fabsf(y) > 1e-30F && fabsf(y) < 1e30F ? __int_as_float(__float_as_int(y) + 3) : y;
}

__device__ float flushing_times(float a, float b) {
  float y = 0;
  asm("mul.rn.ftz.f32 %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b));
  return y;
}

__device__ float nan_for_subnormals(float a, float b) {
  return a != 0 && fabsf(a) < 0x1p-126F ? NAN : a * b;
}

__device__ Pair<float> mod_grad_truncating(float dy, float a, float b) {
  return {dy, -dy * rintf((a - fmodf(a, b)) / b)};
}

__device__ std::int64_t fmod_in_128_bits(std::int64_t a, std::int64_t b) {
  const volatile __int128 wide = a;
  return b == 0 ? 0 : static_cast<std::int64_t>(wide % b);
}

template <class T, class Wide>
__device__ T mod_in(T a, T b) {
  const auto divisor = static_cast<Wide>(b);
  const Wide rest = fmod(static_cast<Wide>(a), divisor);
  if (rest == 0) return static_cast<T>(copysign(rest, divisor));
  return static_cast<T>((rest < 0) != (divisor < 0) ? rest + divisor : rest);
}

template <class T, class Wide>
__device__ T floor_divide_in(T a, T b) {
  return static_cast<T>(floor_by_remainder(static_cast<Wide>(a), static_cast<Wide>(b)));
}

__device__ float floor_of_double(float a, float b) {
  return static_cast<float>(floor(double{a} / b));
}

template <class T, class Wide>
__device__ T power_in(T a, T b) {
  return static_cast<T>(pow(static_cast<Wide>(a), static_cast<Wide>(b)));
}

// Each step rounds to T, as in a framework that launches one kernel for each.
template <class T, class Wide>
__device__ Pair<T> mod_grad_stepwise(T dy, T a, T b) {
  return {dy, -dy * floor_divide_in<T, Wide>(a, b)};
}

template <class T>
__device__ Pair<T> div_grad_twice(T dy, T a, T b) {
  return {dy / b, -dy * (a / b / b)};
}

template <class T>
__device__ Pair<T> div_grad_by_square(T dy, T a, T b) {
  return {dy / b, -dy * a / (b * b)};
}

template <class T>
__device__ Pair<T> div_grad_by_reciprocal(T dy, T a, T b) {
  const T reciprocal = static_cast<T>(1.0F) / b;
  return {dy * reciprocal, -dy * a * reciprocal * reciprocal};
}

template <class T, class Wide, bool masked>
__device__ Pair<T> pow_grad_stepwise(T dy, T a, T b) {
  const auto zero = static_cast<T>(0.0F);
  const T by_base = b * power_in<T, Wide>(a, b - static_cast<T>(1.0F));
  const T by_exponent = power_in<T, Wide>(a, b) * static_cast<T>(log(static_cast<Wide>(a)));
  return {masked && b == zero ? zero : dy * by_base,
          masked && a == zero && b >= zero ? zero : dy * by_exponent};
}

}  // namespace

#define EACH_FLOAT(name, op, launcher, function)                              \
  OPSWEEP_KERNEL(name, op, "f16", launcher<__half, function(__half, float)>); \
  OPSWEEP_KERNEL(name, op, "bf16", launcher<bf16, function(bf16, float)>);    \
  OPSWEEP_KERNEL(name, op, "f32", launcher<float, function(float, float)>);   \
  OPSWEEP_KERNEL(name, op, "f64", launcher<double, function(double, double)>)

#define PLUS(T, Wide) plus<T>
#define TIMES(T, Wide) times<T>
#define OVER(T, Wide) over<T>
#define MOD(T, Wide) mod_in<T, Wide>
#define FLOOR_DIVIDE(T, Wide) floor_divide_in<T, Wide>
#define MOD_GRAD(T, Wide) mod_grad_stepwise<T, Wide>
#define TWICE(T, Wide) div_grad_twice<T>
#define BY_SQUARE(T, Wide) div_grad_by_square<T>
#define BY_RECIPROCAL(T, Wide) div_grad_by_reciprocal<T>
#define POW_GRAD(T, Wide) pow_grad_stepwise<T, Wide, true>
EACH_FLOAT("native_ok", "add", binary, PLUS);
EACH_FLOAT("native_ok", "mul", binary, TIMES);
EACH_FLOAT("native_ok", "div", binary, OVER);
EACH_FLOAT("by_remainder_ok", "mod", binary, MOD);
EACH_FLOAT("by_remainder_ok", "floor_divide", binary, FLOOR_DIVIDE);
EACH_FLOAT("stepwise_ok", "mod_grad", gradient, MOD_GRAD);
EACH_FLOAT("twice_ok", "div_grad", gradient, TWICE);
EACH_FLOAT("by_square_ok", "div_grad", gradient, BY_SQUARE);
EACH_FLOAT("by_reciprocal_ok", "div_grad", gradient, BY_RECIPROCAL);
EACH_FLOAT("stepwise_ok", "pow_grad", gradient, POW_GRAD);

OPSWEEP_KERNEL("in_double_ok", "mod", "f32", binary<float, mod_in<float, double>>);
OPSWEEP_KERNEL("in_double_ok", "floor_divide", "f32", binary<float, floor_of_double>);
OPSWEEP_KERNEL("in_double_ok", "pow", "f32", binary<float, power_in<float, double>>).ulps(1);

OPSWEEP_KERNEL("in_128_bits_ok", "fmod", "i64", binary<std::int64_t, fmod_in_128_bits>);

OPSWEEP_KERNEL("truncates", "mod_grad", "f32", gradient<float, mod_grad_truncating>);
OPSWEEP_KERNEL("spoils_subnormals", "mul", "f32", binary<float, nan_for_subnormals>)
    .flushes_subnormals();
OPSWEEP_KERNEL("drops_nan", "maximum", "f32", binary<float, max_dropping_nan>);
OPSWEEP_KERNEL("drops_nan_ok", "maximum", "f32", binary<float, max_with_nan<float>>);
OPSWEEP_KERNEL("finite_inputs_ok", "maximum", "f32", binary<float, max_dropping_nan>)
    .finite_inputs();
OPSWEEP_KERNEL("rounds_halves_away", "round", "f32", unary<float, round_away>);
OPSWEEP_KERNEL("by_reciprocal", "div", "f32", binary<float, over_by_reciprocal>);
OPSWEEP_KERNEL("unmasked", "pow_grad", "f32",
               gradient<float, pow_grad_stepwise<float, float, false>>);
OPSWEEP_KERNEL("three_ulps", "mul", "f32", binary<float, three_ulps_large>).ulps(2);
OPSWEEP_KERNEL("three_ulps_ok", "mul", "f32", binary<float, three_ulps_large>).ulps(3);
OPSWEEP_KERNEL("tolerance_ok", "mul", "f32", binary<float, three_ulps_large>).tolerance(1e-6, 0);
OPSWEEP_KERNEL("flushes", "mul", "f32", binary<float, flushing_times>);
OPSWEEP_KERNEL("flushes_ok", "mul", "f32", binary<float, flushing_times>).flushes_subnormals();

}  // namespace faults
