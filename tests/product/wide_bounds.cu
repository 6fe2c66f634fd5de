// Faults that a worst-case bound, or mild inputs, would let through. X_ok is the correct X.

#include <cuda_fp16.h>

#include <opsweep/operator.hpp>

namespace {

using opsweep::Call;
using opsweep::Input;
using opsweep::Real;

__device__ float across_warp(float x) {
  for (int distance = 16; distance > 0; distance /= 2) x += __shfl_xor_sync(~0U, x, distance);
  return x;
}

unsigned rows_of(const opsweep::Tensor& tensor) { return tensor.size() / tensor.dim(-1); }

// The variance divides by the width less `missing`.
template <class T>
__global__ void rms_rows(const T* x, const T* weight, T* y, int width, int missing, float eps) {
  const std::int64_t first = std::int64_t{blockIdx.x} * width;
  float squares = 0;
  for (int i = threadIdx.x; i < width; i += 32)
    squares += float(x[first + i]) * float(x[first + i]);
  const float scale = rsqrtf(across_warp(squares) / float(width - missing) + eps);
  for (int i = threadIdx.x; i < width; i += 32)
    y[first + i] = float(x[first + i]) * scale * float(weight[i]);
}

template <class T, int missing>
void rms_norm(Call& call) {
  const auto y = call.output(0);
  if (y.size() == 0) return;
  rms_rows<<<rows_of(y), 32, 0, call.stream()>>>(call.input(0).data<T>(), call.input(1).data<T>(),
                                                 y.data<T>(), y.dim(-1), missing,
                                                 call.attr<float>("eps"));
}

enum class Attention { right, keeps_old_total, sums_in_half };

// An online softmax, with a thread for each element of the result.
template <Attention kind>
__global__ void attend(const __half* q, const __half* k, const __half* v, __half* y, int queries,
                       int keys, float scale) {
  const int depth = blockDim.x, first_key = blockIdx.x / queries * keys;
  float top = -INFINITY, total = 0, sum = 0;
  for (int key = first_key; key < first_key + keys; ++key) {
    float score = 0;
    for (int d = 0; d < depth; ++d)
      score += float(q[blockIdx.x * depth + d]) * float(k[key * depth + d]);
    const float next = fmaxf(top, score * scale);
    const float kept = expf(top - next), weight = expf(score * scale - next);
    total =
        total * (kind == Attention::keeps_old_total && key - first_key >= 32 ? 1 : kept) + weight;
    sum = sum * kept + weight * float(v[key * depth + threadIdx.x]);
    if (kind == Attention::sums_in_half) sum = __half(sum);
    top = next;
  }
  y[blockIdx.x * depth + threadIdx.x] = sum / total;
}

template <Attention kind>
void attention(Call& call) {
  const auto y = call.output(0);
  if (y.size() == 0) return;
  attend<kind><<<rows_of(y), y.dim(-1), 0, call.stream()>>>(
      call.input(0).data<__half>(), call.input(1).data<__half>(), call.input(2).data<__half>(),
      y.data<__half>(), y.dim(2), call.input(1).dim(2), call.attr<float>("scale"));
}

template <bool rounds_the_sum>
__global__ void log_softmax_rows(const float* x, float* y, int width) {
  x += std::int64_t{blockIdx.x} * width;
  y += std::int64_t{blockIdx.x} * width;
  float top = -INFINITY, total = 0;
  for (int i = 0; i < width; ++i) top = fmaxf(top, x[i]);
  for (int i = threadIdx.x; i < width; i += 32) total += expf(x[i] - top);
  const float logarithm = logf(across_warp(total));
  for (int i = threadIdx.x; i < width; i += 32)
    y[i] = rounds_the_sum ? x[i] - (top + logarithm) : x[i] - top - logarithm;
}

template <bool rounds_the_sum>
void log_softmax(Call& call) {
  const auto y = call.output(0);
  if (y.size() == 0) return;
  log_softmax_rows<rounds_the_sum><<<rows_of(y), 32, 0, call.stream()>>>(
      call.input(0).data<float>(), y.data<float>(), y.dim(-1));
}

// A slot that is masked out may hold anything.
template <bool multiplies_by_mask>
__global__ void masked_dots(const float* weight, const float* x, const std::int8_t* mask, float* y,
                            int width) {
  const std::int64_t first = std::int64_t{blockIdx.x} * width;
  float sum = 0;
  for (int i = threadIdx.x; i < width; i += 32) {
    const float term = weight[i] * x[first + i];
    sum += multiplies_by_mask ? float(mask[first + i]) * term : mask[first + i] != 0 ? term : 0;
  }
  sum = across_warp(sum);
  if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

template <bool multiplies_by_mask>
void masked_dot(Call& call) {
  if (call.output(0).size() == 0) return;
  masked_dots<multiplies_by_mask><<<call.output(0).size(), 32, 0, call.stream()>>>(
      call.input(0).data<float>(), call.input(1).data<float>(), call.input(2).data<std::int8_t>(),
      call.output(0).data<float>(), call.input(0).size());
}

// Reads the seventh of a word's eight 4-bit values, or by mistake the sixth.
template <int shift>
__global__ void nibbles(const float* scale, const std::int32_t* packed, float* y, std::int64_t n) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) y[i] = scale[i] * float(packed[i] >> shift & 15);
}

template <int shift>
void unpack(Call& call) {
  const std::int64_t n = call.output(0).size();
  if (n == 0) return;
  nibbles<shift><<<(n + 127) / 128, 128, 0, call.stream()>>>(call.input(0).data<float>(),
                                                             call.input(1).data<std::int32_t>(),
                                                             call.output(0).data<float>(), n);
}

}  // namespace

OPSWEEP_OPERATOR("masked_dot(weight[N], x[...,N], mask[...,N] i8 < 2) -> y[...]",
                 [](Input weight, Input x, Input mask) {
                   Real sum = 0;
                   for (std::int64_t i = 0; i < x.size(); ++i) {
                     if (mask[i].whole() != 0) sum += weight[i] * x[i];
                   }
                   return sum;
                 });

OPSWEEP_OPERATOR("unpack(scale, packed i32) -> y", [](Real scale, Real packed) {
  return scale * static_cast<double>(packed.whole() >> 24 & 15);
});

OPSWEEP_KERNEL("sample_variance", "rms_norm", "f32", rms_norm<float, 1>).dim(0, -1, {4096});
OPSWEEP_KERNEL("sample_variance_ok", "rms_norm", "f32", rms_norm<float, 0>).dim(0, -1, {4096});
OPSWEEP_KERNEL("half_sample_variance", "rms_norm", "f16", rms_norm<__half, 1>).dim(0, -1, {4096});
OPSWEEP_KERNEL("half_sample_variance_ok", "rms_norm", "f16", rms_norm<__half, 0>)
    .dim(0, -1, {4096});
OPSWEEP_KERNEL("keeps_old_total", "attention", "f16", attention<Attention::keeps_old_total>)
    .dim(0, 3, {8})
    .dim(1, 2, {32, 200})
    .fixed_attr("causal", 0)
    .accumulates("f16");
OPSWEEP_KERNEL("sums_in_half", "attention", "f16", attention<Attention::sums_in_half>)
    .dim(0, 3, {8})
    .dim(1, 2, {32, 200})
    .fixed_attr("causal", 0)
    .accumulates("f16");
OPSWEEP_KERNEL("online_attention_ok", "attention", "f16", attention<Attention::right>)
    .dim(0, 3, {8})
    .dim(1, 2, {32, 200})
    .fixed_attr("causal", 0)
    .accumulates("f16");
OPSWEEP_KERNEL("rounds_the_sum", "log_softmax", "f32", log_softmax<true>).max_dim(0, -1, 4096);
OPSWEEP_KERNEL("rounds_the_sum_ok", "log_softmax", "f32", log_softmax<false>).max_dim(0, -1, 4096);
OPSWEEP_KERNEL("multiplies_by_mask", "masked_dot", "f32", masked_dot<true>);
OPSWEEP_KERNEL("multiplies_by_mask_ok", "masked_dot", "f32", masked_dot<false>);
OPSWEEP_KERNEL("wrong_nibble", "unpack", "f32", unpack<20>);
OPSWEEP_KERNEL("wrong_nibble_ok", "unpack", "f32", unpack<24>);
