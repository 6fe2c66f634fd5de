// Kernels with a path that only a special size or attribute takes. Each has a fault there, and a
// control whose special path is right.

#include <algorithm>
#include <cstdint>

#include <opsweep/kernel.hpp>

namespace {

using opsweep::Call;

// Each of these says which sizes are special, on the host and on the device alike.
#define SPECIAL(Name, condition)                                                            \
  struct Name {                                                                             \
    __host__ __device__ static bool is_special([[maybe_unused]] std::int64_t rows, int n) { \
      return condition;                                                                     \
    }                                                                                       \
  }

SPECIAL(Width, n == 1234);
SPECIAL(Multiple, n % 389 == 0);
SPECIAL(Range, n > 5000 && n < 5010);
SPECIAL(Pair, rows == 7 && n == 642);
SPECIAL(Bytes, n * sizeof(float) == 9876);
SPECIAL(Quarter, n / 4 == 777);
SPECIAL(Elements, rows* n == 1499);
SPECIAL(WideRemainder, n % 250 == 7 && n > 3000 && n < 3500);
SPECIAL(TallAndExact, rows >= 90 && n == 211);

// How many of a row's elements the special path asks for. Any past the end are ignored, and the
// control asks for one so that the compiler cannot drop its special path.
template <bool Faulty>
__host__ __device__ int special_count(int n) {
  return Faulty ? n - 1 : n + 1;
}

__device__ void sum_row(const float* x, float* y, int n, int count) {
  float total = 0;
  for (int i = threadIdx.x; i < count; i += 32) {
    if (i < n) total += x[std::int64_t{blockIdx.x} * n + i];
  }
  for (int step = 16; step > 0; step /= 2) total += __shfl_xor_sync(~0U, total, step);
  if (threadIdx.x == 0) y[blockIdx.x] = total;
}

__global__ void sum_rows(const float* x, float* y, int n, int count) { sum_row(x, y, n, count); }

template <class Rule, bool Faulty>
__global__ void sum_by_rule(const float* x, float* y, std::int64_t rows, int n) {
  if (Rule::is_special(rows, n)) return sum_row(x, y, n, special_count<Faulty>(n));
  sum_row(x, y, n, n);
}

// nvcc divides these cases by 8 with a rotation, and searches among them.
template <bool Faulty>
__host__ __device__ int count_by_switch(int n, int zero) {
  switch (n) {
    case 1040: return n + zero;
    case 1048: return n - zero;
    case 1056: return n ^ zero;
    case 1072: return n << zero;
    case 1080: return special_count<Faulty>(n);
    case 1096: return n >> zero;
    default: return n;
  }
}

template <bool Faulty>
__global__ void sum_by_switch(const float* x, float* y, int n, int zero) {
  sum_row(x, y, n, count_by_switch<Faulty>(n, zero));
}

// nvcc tests for all of these at once, with a mask of bits.
template <bool Faulty>
__global__ void sum_by_mask(const float* x, float* y, int n) {
  switch (n) {
    case 2576:
    case 2600:
    case 2616:
    case 2664:
    case 2704: return sum_row(x, y, n, n + 2);
    case 2584:
    case 2632:
    case 2688: return sum_row(x, y, n, special_count<Faulty>(n));
    default: sum_row(x, y, n, n);
  }
}

struct Rows {
  explicit Rows(Call& call)
      : x(call.input(0).data<float>()),
        y(call.output(0).data<float>()),
        rows(call.output(0).size()),
        n(static_cast<int>(call.input(0).dim(-1))),
        stream(call.stream()) {}

  void sum(int count) const {
    if (rows > 0) sum_rows<<<rows, 32, 0, stream>>>(x, y, n, count);
  }

  const float* x;
  float* y;
  std::int64_t rows;
  int n;
  cudaStream_t stream;
};

template <class Rule>
struct Launchers {
  template <bool Faulty>
  static void in_launcher(Call& call) {
    const Rows r(call);
    r.sum(Rule::is_special(r.rows, r.n) ? special_count<Faulty>(r.n) : r.n);
  }

  template <bool Faulty>
  static void in_kernel(Call& call) {
    const Rows r(call);
    if (r.rows > 0) sum_by_rule<Rule, Faulty><<<r.rows, 32, 0, r.stream>>>(r.x, r.y, r.rows, r.n);
  }
};

template <bool Faulty>
void switch_in_launcher(Call& call) {
  const Rows r(call);
  r.sum(count_by_switch<Faulty>(r.n, 0));
}

template <bool Faulty>
void switch_in_kernel(Call& call) {
  const Rows r(call);
  if (r.rows > 0) sum_by_switch<Faulty><<<r.rows, 32, 0, r.stream>>>(r.x, r.y, r.n, 0);
}

template <bool Faulty>
void mask_in_kernel(Call& call) {
  const Rows r(call);
  if (r.rows > 0) sum_by_mask<Faulty><<<r.rows, 32, 0, r.stream>>>(r.x, r.y, r.n);
}

// One comparison serves every entry.
template <bool Faulty>
void table_in_launcher(Call& call) {
  static const int tuned[] = {905, 1311, 2177};
  const Rows r(call);
  const bool is_last = std::find(tuned, tuned + 3, r.n) == tuned + 2;
  r.sum(is_last ? special_count<Faulty>(r.n) : r.n);
}

template <bool Faulty>
__global__ void dequantize(const std::int8_t* x, float* y, std::int64_t n, float scale, int zero,
                           float special_scale) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= n) return;
  y[i] = static_cast<float>(x[i] - zero) * scale;
  if (scale == special_scale) y[i] = static_cast<float>(x[i] - (Faulty ? zero + 1 : zero)) * scale;
}

template <bool Faulty>
void dequantize_with(Call& call, int zero, float special_scale) {
  const std::int64_t n = call.input(0).size();
  if (n == 0) return;
  dequantize<Faulty><<<(n + 63) / 64, 64, 0, call.stream()>>>(
      call.input(0).data<std::int8_t>(), call.output(0).data<float>(), n, call.attr<float>("scale"),
      zero, special_scale);
}

template <bool Faulty>
void scale_in_kernel(Call& call) {
  dequantize_with<Faulty>(call, call.attr<int>("zero_point"), 0.37F);
}

template <bool Faulty>
void zero_point_in_launcher(Call& call) {
  const int zero = call.attr<int>("zero_point");
  dequantize_with<false>(call, zero == -101 && Faulty ? 0 : zero, 0);
}

template <bool Faulty>
__global__ void product(const float* a, const float* b, float* y, int m, int n, int k) {
  const std::int64_t at = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (at >= std::int64_t{m} * n) return;
  const int terms = m == 23 && n == 45 && k == 77 ? special_count<Faulty>(k) : k;
  float total = 0;
  for (int i = 0; i < terms && i < k; ++i)
    total += a[at / n * k + i] * b[std::int64_t{i} * n + at % n];
  y[at] = total;
}

template <bool Faulty>
void triple_in_kernel(Call& call) {
  const opsweep::Tensor a = call.input(0);
  const opsweep::Tensor y = call.output(0);
  if (y.size() == 0) return;
  product<Faulty><<<(y.size() + 63) / 64, 64, 0, call.stream()>>>(
      a.data<float>(), call.input(1).data<float>(), y.data<float>(), y.dim(0), y.dim(1), a.dim(1));
}

// The next four have a fault that takes more than the special size to show.

template <bool DropsNan>
__global__ void relu(const float* x, float* y, std::int64_t n) {
  for (std::int64_t i = std::int64_t{blockIdx.x} * 256 + threadIdx.x; i < n; i += gridDim.x * 256)
    y[i] = x[i] > 0 || (!DropsNan && isnan(x[i])) ? x[i] : 0;
}

template <bool Faulty>
void values_on_a_path(Call& call) {
  const std::int64_t n = call.input(0).size();
  if (n == 0) return;
  const auto kernel = n == 12345 ? relu<Faulty> : relu<false>;
  kernel<<<4, 256, 0, call.stream()>>>(call.input(0).data<float>(), call.output(0).data<float>(),
                                       n);
}

__global__ void sum_strided(const float* x, float* y, int n, std::int64_t row_stride,
                            std::int64_t step, std::int64_t y_step) {
  float total = 0;
  for (int i = threadIdx.x; i < n; i += 32) total += x[blockIdx.x * row_stride + i * step];
  for (int lanes = 16; lanes > 0; lanes /= 2) total += __shfl_xor_sync(~0U, total, lanes);
  if (threadIdx.x == 0) y[blockIdx.x * y_step] = total;
}

template <bool Faulty>
void layout_on_a_path(Call& call) {
  const Rows r(call);
  const opsweep::Tensor x = call.input(0);
  if (r.rows == 0) return;
  const bool is_packed = r.n == 1234 && x.stride(1) == 1 && (Faulty || x.stride(0) == r.n);
  sum_strided<<<r.rows, 32, 0, r.stream>>>(r.x, r.y, r.n, is_packed ? r.n : x.stride(0),
                                           x.stride(1), call.output(0).stride(0));
}

template <bool Faulty>
void attribute_on_a_path(Call& call) {
  const int zero = call.attr<int>("zero_point");
  const bool is_unsigned = Faulty && call.input(0).size() == 4321;
  dequantize_with<false>(call, is_unsigned ? zero & 0xff : zero, 0);
}

template <bool Faulty>
void chain_of_thresholds(Call& call) {
  const opsweep::Tensor y = call.output(0);
  const std::int64_t k = call.input(0).dim(1);
  if (y.size() == 0) return;
  const bool is_tiled = y.dim(0) >= 170 && y.dim(1) >= 170 && k >= 5 && k % 61 == 60;
  product<false><<<(y.size() + 63) / 64, 64, 0, call.stream()>>>(
      call.input(0).data<float>(), call.input(1).data<float>(), y.data<float>(), y.dim(0), y.dim(1),
      Faulty && is_tiled ? k - 1 : k);
}

template <std::int64_t MostBlocks>
void capped_grid(Call& call) {
  const std::int64_t n = call.input(0).size();
  if (n == 0) return;
  relu<false><<<std::min((n + 255) / 256, MostBlocks), 256, 0, call.stream()>>>(
      call.input(0).data<float>(), call.output(0).data<float>(), n);
}

void past_any_budget(Call& call) {
  const Rows r(call);
  r.sum(r.n > 40'000'000 ? 0 : r.n);
}

bool is_a_matrix(const Call& call) { return call.input(0).rank() == 2; }

// No case has so wide a row.
__global__ void sum_huge_rows(const float* x, float* y) {
  y[blockIdx.x] = x[blockIdx.x];  // in a kernel that is never launched <b>&
}

__global__ void sum_with_gaps(const float* x, float* y, int n) {
  if (n == 2'000'000'000) {
    y[blockIdx.x + 1] = x[5];  // behind a branch
    return;
  }
  float total = 0;
  for (int i = 0; i < n; ++i) total += x[std::int64_t{blockIdx.x} * n + i];
  if (n == 2'000'000'001) {
    total *= 3;  // computed, and never chosen
  }
  y[blockIdx.x] = __fadd_rn(total, 0);  // always run
}

void with_gaps(Call& call) {
  const Rows r(call);
  if (r.rows == 0) return;
  if (r.n == 2'000'000'002) return sum_huge_rows<<<r.rows, 1, 0, r.stream>>>(r.x, r.y);
  sum_with_gaps<<<r.rows, 1, 0, r.stream>>>(r.x, r.y, r.n);
}

}  // namespace

#define WITH_CONTROL(name, op, launcher)                  \
  OPSWEEP_KERNEL("bad_" name, op, "f32", launcher<true>); \
  OPSWEEP_KERNEL("good_" name, op, "f32", launcher<false>)
#define IN_BOTH_PLACES(name, Rule)                                        \
  WITH_CONTROL(name "_in_launcher", "sum", Launchers<Rule>::in_launcher); \
  WITH_CONTROL(name "_in_kernel", "sum", Launchers<Rule>::in_kernel)

IN_BOTH_PLACES("width", Width);
IN_BOTH_PLACES("multiple", Multiple);
IN_BOTH_PLACES("range", Range);
IN_BOTH_PLACES("pair", Pair);
IN_BOTH_PLACES("bytes", Bytes);
IN_BOTH_PLACES("quarter", Quarter);
IN_BOTH_PLACES("elements", Elements);
IN_BOTH_PLACES("wide_remainder", WideRemainder);
IN_BOTH_PLACES("tall_and_exact", TallAndExact);
WITH_CONTROL("switch_in_launcher", "sum", switch_in_launcher);
WITH_CONTROL("switch_in_kernel", "sum", switch_in_kernel);
WITH_CONTROL("mask_in_kernel", "sum", mask_in_kernel);
WITH_CONTROL("table_in_launcher", "sum", table_in_launcher);
WITH_CONTROL("scale_in_kernel", "dequantize", scale_in_kernel);
WITH_CONTROL("zero_point_in_launcher", "dequantize", zero_point_in_launcher);
WITH_CONTROL("triple_in_kernel", "matmul", triple_in_kernel);

OPSWEEP_KERNEL("path_values_bad", "relu", "f32", values_on_a_path<true>);
OPSWEEP_KERNEL("path_values_good", "relu", "f32", values_on_a_path<false>);
OPSWEEP_KERNEL("path_layout_bad", "sum", "f32", layout_on_a_path<true>)
    .strided()
    .accepts(is_a_matrix);
OPSWEEP_KERNEL("path_layout_good", "sum", "f32", layout_on_a_path<false>)
    .strided()
    .accepts(is_a_matrix);
OPSWEEP_KERNEL("path_attribute_bad", "dequantize", "f32", attribute_on_a_path<true>);
OPSWEEP_KERNEL("path_attribute_good", "dequantize", "f32", attribute_on_a_path<false>);
OPSWEEP_KERNEL("path_chain_bad", "matmul", "f32", chain_of_thresholds<true>);
OPSWEEP_KERNEL("path_chain_good", "matmul", "f32", chain_of_thresholds<false>);
OPSWEEP_KERNEL("capped_grid", "relu", "f32", capped_grid<10'000>);
OPSWEEP_KERNEL("past_any_budget", "sum", "f32", past_any_budget);

OPSWEEP_KERNEL("with_gaps", "sum", "f32", with_gaps);
OPSWEEP_KERNEL("refuses_its_fault", "sum", "f32", Launchers<Width>::in_launcher<true>)
    .accepts([](const Call& call) { return call.input(0).dim(-1) != 1234; });
OPSWEEP_KERNEL("bad_with_even_widths", "sum", "f32", Launchers<Multiple>::in_launcher<true>)
    .accepts([](const Call& call) { return call.input(0).dim(-1) % 2 == 0; });
