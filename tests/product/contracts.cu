// Kernels that are right only within a contract which they do not declare, and faulty ones that no
// declaration should be offered for.

#undef NDEBUG
#include <cassert>
#include <cmath>

#include <opsweep/operator.hpp>

#include "../faults/common.cuh"

namespace faults {
namespace {

using opsweep::Call;
using opsweep::Real;

__device__ float fast_exp(float x) { return __expf(x); }
__device__ float fast_sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }
__device__ float fast_pow(float a, float b) { return __powf(a, b); }
__device__ float unsigned_pow(float a, float b) { return __powf(fabsf(a), b); }
__device__ float scaled_exp(float x) { return 1.001F * __expf(x); }

// The difference cancels as x nears 0.
__device__ float cancelling_tanh(float x) {
  if (!(fabsf(x) < 9) || x == 0) return tanhf(x);
  const float t = expf(2 * x);
  return copysignf((t - 1) / (t + 1), x);
}

// It ignores its output, and has no check for an empty tensor.
void add_in_place(Call& call) {
  float* x = call.input(0).data<float>();
  const std::int64_t n = call.input(0).size();
  binary_kernel<float, plus<float>>
      <<<blocks(n), block, 0, call.stream()>>>(x, call.input(1).data<float>(), x, n);
}

void asserts_width(Call& call) {
  assert(call.input(0).size() % 2048 == 0);
  binary<float, plus<float>>(call);
}

__global__ void copy_row(const float* x, float* y) {
  const std::int64_t i = thread_index();
  y[i] = x[i];
}

// One thread for each column.
void copy_rows(Call& call) {
  const opsweep::Tensor x = call.input(0);
  if (x.size() == 0) return;
  copy_row<<<x.size() / x.dim(-1), x.dim(-1), 0, call.stream()>>>(x.data<float>(),
                                                                  call.output(0).data<float>());
}

// It reads with a step, and writes as if the output had none.
__global__ void gather(const float* x, float* y, std::int64_t n, std::int64_t step) {
  if (const std::int64_t i = thread_index(); i < n) y[i] = x[i * step];
}

void writes_densely(Call& call) {
  const opsweep::Tensor x = call.input(0);
  if (x.size() == 0) return;
  gather<<<blocks(x.size()), block, 0, call.stream()>>>(
      x.data<float>(), call.output(0).data<float>(), x.size(), x.stride(0));
}

// exp(a - top) underflows, and the loss becomes infinite.
template <class T>
__global__ void pair_loss(const T* x, float* y, std::int64_t n) {
  const std::int64_t i = thread_index();
  if (i >= n) return;
  const float a = x[2 * i], b = x[2 * i + 1], top = fmaxf(a, b);
  y[i] = -logf(__expf(a - top) / (__expf(a - top) + __expf(b - top)));
}

template <class T>
void underflows(Call& call) {
  if (const std::int64_t n = call.output(0).size()) {
    pair_loss<<<blocks(n), block, 0, call.stream()>>>(call.input(0).data<T>(),
                                                      call.output(0).data<float>(), n);
  }
}

// Of equal elements it takes the last, which may be meant. Leaving out the last column is not.
__global__ void short_argmax(const float* x, std::int64_t* y, std::int64_t width) {
  x += blockIdx.x * width;
  std::int64_t best = 0;
  for (std::int64_t i = 1; i < width - 1; ++i) best = x[i] >= x[best] ? i : best;
  y[blockIdx.x] = best;
}

void skips_last(Call& call) {
  if (const std::int64_t rows = call.output(0).size()) {
    short_argmax<<<rows, 1, 0, call.stream()>>>(
        call.input(0).data<float>(), call.output(0).data<std::int64_t>(), call.input(0).dim(-1));
  }
}

// It takes whole groups of four, and has no check for an empty grid.
void add_by_fours(Call& call) {
  const std::int64_t n = call.input(0).size() / 4 * 4;
  binary_kernel<float, plus<float>><<<blocks(n), block, 0, call.stream()>>>(
      call.input(0).data<float>(), call.input(1).data<float>(), call.output(0).data<float>(), n);
}

// After an empty tensor it skips wide ones. In a sweep, harmless calls come between the two.
void spoils_later_calls(Call& call) {
  static bool spoiled = false;
  const opsweep::Tensor a = call.input(0);
  const std::int64_t width = a.rank() == 0 ? 1 : a.dim(-1);
  if (spoiled && width > 1024) return;
  spoiled = spoiled || a.size() == 0;
  binary<float, plus<float>>(call);
}

}  // namespace

OPSWEEP_OPERATOR("copy_rows(x[...,N]) -> y[...,N]", [](opsweep::Input x, opsweep::Output y) {
  for (std::int64_t i = 0; i < x.size(); ++i) y[i] = x[i];
});
OPSWEEP_OPERATOR("copy(x) -> y", [](Real x) { return x; });
OPSWEEP_OPERATOR("pair_loss(x[...,2]) -> loss[...] f32", [](opsweep::Input x) {
  const Real top = max(x[0], x[1]);
  return log(exp(x[0] - top) + exp(x[1] - top)) - (x[0] - top);
});

OPSWEEP_KERNEL("fast_exp", "exp", "f32", unary<float, fast_exp>);
OPSWEEP_KERNEL("fast_sigmoid", "sigmoid", "f32", unary<float, fast_sigmoid>).fast_math();
OPSWEEP_KERNEL("fast_pow", "pow", "f32", binary<float, fast_pow>).fast_math();
OPSWEEP_KERNEL("scaled_exp", "exp", "f32", unary<float, scaled_exp>).fast_math();
OPSWEEP_KERNEL("unsigned_pow", "pow", "f32", binary<float, unsigned_pow>);
OPSWEEP_KERNEL("skips_last", "argmax", "f32", skips_last).finite_inputs();
OPSWEEP_KERNEL("add_by_fours", "add", "f32", add_by_fours);
OPSWEEP_KERNEL("cancelling_tanh", "tanh", "f32", unary<float, cancelling_tanh>);
OPSWEEP_KERNEL("add_in_place", "add", "f32", add_in_place);
OPSWEEP_KERNEL("asserts_width", "add", "f32", asserts_width);
OPSWEEP_KERNEL("thread_per_column", "copy_rows", "f32", copy_rows);
OPSWEEP_KERNEL("writes_densely", "copy", "f32", writes_densely)
    .strided()
    .accepts([](const Call& call) { return call.input(0).rank() == 1; });
OPSWEEP_KERNEL("underflows_bf16", "pair_loss", "bf16", underflows<__nv_bfloat16>).finite_inputs();
OPSWEEP_KERNEL("underflows_f16", "pair_loss", "f16", underflows<__half>).finite_inputs();
OPSWEEP_KERNEL("spoils_later_calls", "add", "f32", spoils_later_calls);
OPSWEEP_KERNEL("declares_all", "add", "f32", add_in_place)
    .always_in_place(0, 0)
    .not_empty()
    .min_dim(0, -1, 2)
    .max_dim(0, -1, 64)
    .same_dim(0, -1, 0, -2)
    .any_tie_order()
    .output_ulps(0, 1)
    .stochastic_rounding(0);
OPSWEEP_KERNEL("declares_rest", "softmax", "f32", copy_rows)
    .fixed_attr("axis", -1)
    .output_tolerance(0, 0.5, 0);

}  // namespace faults
