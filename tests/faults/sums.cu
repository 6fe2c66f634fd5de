// Gradients under broadcasting, summed with atomics.

#include "common.cuh"

namespace faults {
namespace {

// For each of dy's axes, from the last: its size, and a's and b's strides along it.
struct Axes {
  int rank;
  std::int64_t size[8], a[8], b[8];
};

Axes axes_of(const opsweep::Call& call) {
  Axes axes{};
  for (; axes.rank < call.input(0).rank(); ++axes.rank) {
    const int axis = -1 - axes.rank;
    const auto stride = [&](const opsweep::Tensor& t) {
      return axes.rank < t.rank() && t.dim(axis) != 1 ? t.stride(axis) : 0;
    };
    axes.size[axes.rank] = call.input(0).dim(axis);
    axes.a[axes.rank] = stride(call.input(1));
    axes.b[axes.rank] = stride(call.input(2));
  }
  return axes;
}

enum class Way { sum, first_term, sum_without_clearing };

template <class T, Pair<T> (*function)(T, T, T), Way way>
__global__ void summing_kernel(const T* dy, const T* a, const T* b, T* da, T* db, Axes axes,
                               std::int64_t n) {
  const std::int64_t i = thread_index();
  if (i >= n) return;
  std::int64_t in_a = 0;
  std::int64_t in_b = 0;
  std::int64_t rest = i;
  bool is_first = true;
  for (int axis = 0; axis < axes.rank; rest /= axes.size[axis++]) {
    is_first = is_first && (axes.a[axis] != 0 || rest % axes.size[axis] == 0);
    in_a += rest % axes.size[axis] * axes.a[axis];
    in_b += rest % axes.size[axis] * axes.b[axis];
  }
  const Pair<T> term = function(dy[i], a[in_a], b[in_b]);
  if (way != Way::first_term || is_first) atomicAdd(&da[in_a], term.da);
  atomicAdd(&db[in_b], term.db);
}

template <class T, Pair<T> (*function)(T, T, T), Way way = Way::sum>
void summing(opsweep::Call& call) {
  for (int i = 0; i < 2 && way != Way::sum_without_clearing; ++i) {
    cudaMemsetAsync(call.output(i).raw(), 0, call.output(i).size() * sizeof(T), call.stream());
  }
  const std::int64_t n = call.input(0).size();
  if (n == 0) return;
  summing_kernel<T, function, way><<<blocks(n), block, 0, call.stream()>>>(
      call.input(0).data<T>(), call.input(1).data<T>(), call.input(2).data<T>(),
      call.output(0).data<T>(), call.output(1).data<T>(), axes_of(call), n);
}

__device__ Pair<float> fmod_terms(float dy, float a, float b) {
  return {dy, -dy * rintf((a - fmodf(a, b)) / b)};
}

__device__ Pair<float> rounded_terms(float dy, float a, float b) {
  return {dy, -dy * truncf(a / b)};
}

template <class T>
__device__ Pair<T> mul_terms(T dy, T a, T b) {
  return {dy * b, dy * a};
}

__device__ Pair<double> div_terms(double dy, double a, double b) {
  return {dy / b, -dy * a / (b * b)};
}

}  // namespace

OPSWEEP_KERNEL("oneflow_8769", "fmod_grad", "f32", summing<float, fmod_terms, Way::first_term>)
    .broadcast();
OPSWEEP_KERNEL("oneflow_8769_ok", "fmod_grad", "f32", summing<float, fmod_terms>).broadcast();

OPSWEEP_KERNEL("summed_steps", "fmod_grad", "f32", summing<float, rounded_terms>).broadcast();
OPSWEEP_KERNEL("summed_steps_ok", "fmod_grad", "f32", summing<float, rounded_terms>)
    .broadcast()
    .either_step();

OPSWEEP_KERNEL("half_sum", "mul_grad", "f16", summing<__half, mul_terms<__half>>).broadcast();
OPSWEEP_KERNEL("half_sum_ok", "mul_grad", "f16", summing<__half, mul_terms<__half>>)
    .broadcast()
    .accumulates("f16");

OPSWEEP_KERNEL("stale_output", "mul_grad", "f32",
               summing<float, mul_terms<float>, Way::sum_without_clearing>)
    .broadcast();
OPSWEEP_KERNEL("stale_output_ok", "mul_grad", "f32",
               summing<float, mul_terms<float>, Way::sum_without_clearing>)
    .broadcast()
    .zeroed_outputs();

OPSWEEP_KERNEL("only_bias_ok", "mul_grad", "f32", summing<float, mul_terms<float>>)
    .broadcast()
    .accepts([](const opsweep::Call& c) {
      return c.input(1).rank() == 2 && c.input(2).rank() == 1;
    });
OPSWEEP_KERNEL("atomic_div_grad_ok", "div_grad", "f64", summing<double, div_terms>).broadcast();

}  // namespace faults
