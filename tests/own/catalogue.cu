// Built-in operators written as a user would write them. They take the built-in ones' places, so
// the kernels of tests/faults/ can try the bounds that the number type works out by itself.

#include <opsweep/operator.hpp>

using opsweep::Input;
using opsweep::Output;
using opsweep::Real;

OPSWEEP_OPERATOR("gelu(x) -> y", [](Real x) { return x * (1 + erf(x / sqrt(Real(2)))) / 2; });

OPSWEEP_OPERATOR("gelu_tanh(x) -> y", [](Real x) {
  return x * (1 + tanh(sqrt(2 / Real(M_PI)) * (x + 0.044715 * x * x * x))) / 2;
});

OPSWEEP_OPERATOR("silu(x) -> y", [](Real x) { return x / (1 + exp(-x)); });

OPSWEEP_OPERATOR("row_sum(x[...,N]) -> y[...]", [](Input x) {
  Real total = 0;
  for (int64_t i = 0; i < x.size(); ++i) total += x[i];
  return total;
});

OPSWEEP_OPERATOR("row_softmax(x[...,N]) -> y[...,N]", [](Input x, Output y) {
  Real top = x[0];
  for (int64_t i = 1; i < x.size(); ++i) top = max(top, x[i]);
  Real total = 0;
  for (int64_t i = 0; i < x.size(); ++i) total += exp(x[i] - top);
  for (int64_t i = 0; i < x.size(); ++i) y[i] = exp(x[i] - top) / total;
});

OPSWEEP_OPERATOR("rms_norm(x[...,N], weight[N]; eps = 1e-5 or 1e-6) -> y[...,N]",
                 [](Input x, Input weight, Real eps, Output y) {
                   Real squares = 0;
                   for (int64_t i = 0; i < x.size(); ++i) squares += x[i] * x[i];
                   const Real scale = rsqrt(squares / x.size() + eps);
                   for (int64_t i = 0; i < x.size(); ++i) y[i] = stored(x[i] * scale) * weight[i];
                 });

OPSWEEP_OPERATOR("layer_norm(x[...,N], weight[N], bias[N]; eps = 1e-5 or 1e-6) -> y[...,N]",
                 [](Input x, Input weight, Input bias, Real eps, Output y) {
                   Real total = 0;
                   for (int64_t i = 0; i < x.size(); ++i) total += x[i];
                   const Real mean = total / x.size();
                   Real squares = 0;
                   for (int64_t i = 0; i < x.size(); ++i) squares += (x[i] - mean) * (x[i] - mean);
                   const Real scale = rsqrt(squares / x.size() + eps);
                   for (int64_t i = 0; i < x.size(); ++i)
                     y[i] = stored((x[i] - mean) * scale) * weight[i] + bias[i];
                 });

OPSWEEP_OPERATOR("matmul(a[M,K], b[K,N]) -> y[M,N]", [](Input a, Input b, Output y) {
  for (int64_t m = 0; m < y.dim(0); ++m) {
    for (int64_t n = 0; n < y.dim(1); ++n) {
      for (int64_t k = 0; k < a.dim(1); ++k) y(m, n) += a(m, k) * b(k, n);
    }
  }
});

// The launchers of sum and softmax in tests/faults/ ask for an axis, so these two have their own.
namespace {

__global__ void kahan_sum(const float* x, float* y, int64_t n) {
  float total = 0;
  float lost = 0;
  for (int64_t i = 0; i < n; ++i) {
    const float term = x[blockIdx.x * n + i] - lost;
    const float next = total + term;
    lost = next - total - term;
    total = next;
  }
  y[blockIdx.x] = total;
}

// Without the guard, a row that starts with -inf gives NaN.
template <bool Guarded>
__global__ void online_softmax(const float* x, float* y, int64_t n) {
  x += blockIdx.x * n;
  float top = -INFINITY;
  float total = 0;
  for (int64_t i = 0; i < n; ++i) {
    if (Guarded && x[i] == -INFINITY) continue;
    const float next = fmaxf(top, x[i]);
    total = total * __expf(top - next) + __expf(x[i] - next);
    top = next;
  }
  for (int64_t i = 0; i < n; ++i) y[blockIdx.x * n + i] = __expf(x[i] - top) * (1 / total);
}

template <void (*Kernel)(const float*, float*, int64_t)>
void by_rows(opsweep::Call& call) {
  const auto x = call.input(0);
  if (x.size() == 0) return;
  Kernel<<<x.size() / x.dim(-1), 1, 0, call.stream()>>>(x.data<float>(),
                                                        call.output(0).data<float>(), x.dim(-1));
}

}  // namespace

OPSWEEP_KERNEL("kahan_ok", "row_sum", "f32", by_rows<kahan_sum>);
OPSWEEP_KERNEL("online_ok", "row_softmax", "f32", by_rows<online_softmax<true>>);
OPSWEEP_KERNEL("unguarded", "row_softmax", "f32", by_rows<online_softmax<false>>);
