// Operators with steps, with unusual signatures, and with references that go wrong.

#include <opsweep/operator.hpp>

using opsweep::Input;
using opsweep::Output;
using opsweep::Real;

namespace {

template <class Body>
__global__ void each(int64_t size, Body body) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < size) body(i);
}

template <class Body>
void over_output(opsweep::Call& call, Body body) {
  const int64_t size = call.output(0).size();
  if (size > 0) each<<<(size + 255) / 256, 256, 0, call.stream()>>>(size, body);
}

enum class Way { rounded, corrected, halfway };

template <Way How>
struct Bucket {
  const float *scale, *a, *b;
  float* y;
  __device__ void operator()(int64_t i) const {
    float whole = floorf(a[i] / b[i]);
    const float rest = isinf(b[i]) ? 0 : fmaf(-whole, b[i], a[i]);
    const bool past = rest != 0 && (rest < 0) != (b[i] < 0);
    if (past && How != Way::rounded) whole -= How == Way::halfway ? 0.5F : 1;
    y[i] = scale[i] * whole;
  }
};

template <Way How>
void bucket(opsweep::Call& call) {
  over_output(call, Bucket<How>{call.input(0).data<float>(), call.input(1).data<float>(),
                                call.input(2).data<float>(), call.output(0).data<float>()});
}

template <bool Truncates>
struct Quantise {
  const float *x, *scale;
  int8_t* y;
  __device__ void operator()(int64_t i) const {
    const float scaled = fminf(fmaxf(tanhf(x[i]) * scale[0] * 100, -127), 127);
    y[i] = static_cast<int8_t>(Truncates ? scaled : rintf(scaled));
  }
};

template <bool Truncates>
void quantise(opsweep::Call& call) {
  over_output(call, Quantise<Truncates>{call.input(0).data<float>(), call.input(1).data<float>(),
                                        call.output(0).data<int8_t>()});
}

struct ColumnSum {
  const double* x;
  double* y;
  int64_t rows, width;
  __device__ void operator()(int64_t i) const {
    double total = 0;
    for (int64_t row = rows - 1; row >= 0; --row) total += x[row * width + i];
    y[i] = total;
  }
};

template <int Skipped>
void column_sum(opsweep::Call& call) {
  const auto x = call.input(0);
  over_output(call, ColumnSum{x.data<double>(), call.output(0).data<double>(),
                              x.size() / x.dim(-1) - Skipped, x.dim(-1)});
}

struct Window {
  const float* table;
  const int64_t* ids;
  float* y;
  int64_t width, places, size, stride;
  __device__ void operator()(int64_t i) const {
    const float* from = table + ids[i / places] * width + i % places * stride;
    y[i] = 0;
    for (int64_t k = 0; k < size; ++k) y[i] += from[k];
  }
};

void window(opsweep::Call& call) {
  over_output(call, Window{call.input(0).data<float>(), call.input(1).data<int64_t>(),
                           call.output(0).data<float>(), call.input(0).dim(1),
                           call.output(0).dim(-1), call.attr<int>("k"), call.attr<int>("stride")});
}

void copy(opsweep::Call& call) {
  cudaMemcpyAsync(call.output(0).raw(), call.input(0).raw(), call.input(0).size() * sizeof(float),
                  cudaMemcpyDeviceToDevice, call.stream());
}

}  // namespace

OPSWEEP_OPERATOR("bucket(scale, a, b) -> y",
                 [](Real scale, Real a, Real b) { return scale * floor(a / b); });
OPSWEEP_KERNEL("bucket_ok", "bucket", "f32", bucket<Way::corrected>).finite_inputs();
OPSWEEP_KERNEL("bucket_either_ok", "bucket", "f32", bucket<Way::rounded>).either_step();
OPSWEEP_KERNEL("bucket_rounded", "bucket", "f32", bucket<Way::rounded>);
OPSWEEP_KERNEL("bucket_halfway", "bucket", "f32", bucket<Way::halfway>).either_step();

OPSWEEP_OPERATOR("quantise(x, scale[]) -> y i8", [](Real x, Real scale) {
  return rint(min(max(tanh(x) * scale * 100, -127), 127));
});
OPSWEEP_KERNEL("quantise_ok", "quantise", "f32", quantise<false>);
OPSWEEP_KERNEL("quantise_truncated", "quantise", "f32", quantise<true>);

OPSWEEP_OPERATOR("column_sum(x[...,N]) -> y[N]", [](Input x, Output y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] += x[i];
});
OPSWEEP_KERNEL("column_sum_ok", "column_sum", "f64", column_sum<0>).depth([](int64_t n) {
  return n;
});
OPSWEEP_KERNEL("column_sum_short", "column_sum", "f64", column_sum<1>);

OPSWEEP_OPERATOR("total(x[...,1]) -> y[]", [](Input x) { return x[0]; });
OPSWEEP_KERNEL("total_ok", "total", "f64", column_sum<0>);

OPSWEEP_OPERATOR(
    "window(table[V,W], id[...] i64 < V; k = 3 or 5, stride = 1 or 2) -> y[..., (W-k)/stride + 1]",
    [](Input table, Real id, int k, int stride, Output y) {
      for (int64_t i = 0; i < y.size(); ++i) {
        for (int j = 0; j < k; ++j) y[i] += table(id.whole(), i * stride + j);
      }
    });
OPSWEEP_KERNEL("window_ok", "window", "f32", window);

OPSWEEP_OPERATOR("throws(x[...,N]) -> y[...,N]", [](Input x, Output y) {
  for (int64_t i = 0; i <= x.size(); ++i) y[i] = x[i];
});
OPSWEEP_OPERATOR("crashes(x) -> y", [](Real) -> Real { std::abort(); });
OPSWEEP_OPERATOR("hangs(x) -> y", [](Real x) {
  for (volatile bool ever = true; ever;) continue;
  return x;
});
OPSWEEP_OPERATOR("forgets(x[...,N]) -> y[...,N]", [](Input x, Output y) { y[0] = x[0]; });
OPSWEEP_OPERATOR("idles(x[...,N]) -> y[N]", [](Input, Output) {});
OPSWEEP_KERNEL("copy", "idles", "f64", column_sum<0>);
OPSWEEP_OPERATOR("remembers(x) -> y", [](Real x) {
  static const Real nothing = exp(Real(1)) * 0;
  return x + nothing;
});
// Each element is found by a search of its row, so the work is quadratic in N.
OPSWEEP_OPERATOR("searches(x[...,N]) -> y[...,N]", [](Input x, Output y) {
  for (int64_t i = 0; i < x.size(); ++i) {
    for (int64_t j = 0; j < x.size(); ++j) {
      const Real element = x[j];
      if (j == i) y[i] = element;
    }
  }
});
OPSWEEP_KERNEL("copy", "searches", "f32", copy);
OPSWEEP_KERNEL("copy", "throws", "f32", copy);
OPSWEEP_KERNEL("copy", "crashes", "f32", copy);
OPSWEEP_KERNEL("copy", "hangs", "f32", copy);
OPSWEEP_KERNEL("copy", "forgets", "f32", copy);
OPSWEEP_KERNEL("copy", "remembers", "f32", copy);
