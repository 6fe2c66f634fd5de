// Faults of indexing, alignment and launching. All of these kernels add.

#include <algorithm>

#include "common.cuh"

namespace faults {
namespace {

struct Operands {
  explicit Operands(const opsweep::Call& call)
      : a(call.input(0).data<float>()),
        b(call.input(1).data<float>()),
        y(call.output(0).data<float>()),
        n(call.output(0).size()) {}
  float *a, *b, *y;
  std::int64_t n;
};

__global__ void guarded(Operands o) {
  if (const std::int64_t i = thread_index(); i < o.n) o.y[i] = o.a[i] + o.b[i];
}

__global__ void one_too_many(Operands o) {
  const std::int64_t i = thread_index();
  if (i < o.n) o.y[i] = o.a[i] + o.b[i];
  if (i == o.n) o.y[i] = 0;  // the stray store
}

__global__ void loads_first(Operands o) {
  const std::int64_t i = thread_index();
  const float a = *static_cast<volatile float*>(&o.a[i]);  // the stray load
  if (i < o.n) o.y[i] = a + o.b[i];
}

__global__ void adds_into_input(Operands o) {
  if (const std::int64_t i = thread_index(); i < o.n) o.y[i] = o.a[i] += o.b[i];  // the store to a
}

__global__ void in_fours(Operands o, bool with_tail) {
  const std::int64_t i = thread_index();
  if (i < o.n / 4) {
    const float4 a = reinterpret_cast<float4*>(o.a)[i];
    const float4 b = reinterpret_cast<float4*>(o.b)[i];
    const float4 sum{a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
    reinterpret_cast<float4*>(o.y)[i] = sum;  // the wide store
  }
  if (const std::int64_t k = o.n / 4 * 4 + i; with_tail && k < o.n) o.y[k] = o.a[k] + o.b[k];
}

__global__ void in_two_stores(Operands o) {
  if (const std::int64_t i = thread_index(); i < o.n) {
    volatile float* y = &o.y[i];
    *y = o.b[i];
    *y = *y + static_cast<volatile float*>(o.a)[i];
  }
}

template <void (*kernel)(Operands)>
void launch(opsweep::Call& call) {
  const Operands o(call);
  if (o.n > 0) kernel<<<blocks(o.n), block, 0, call.stream()>>>(o);
}

void launch_even_if_empty(opsweep::Call& call) {
  const Operands o(call);
  guarded<<<blocks(o.n), block, 0, call.stream()>>>(o);
}

void launch_capped(opsweep::Call& call) {
  const Operands o(call);
  if (o.n > 0) guarded<<<std::min(blocks(o.n), 2048U), block, 0, call.stream()>>>(o);
}

template <bool checks_output, bool with_tail>
void launch_wide(opsweep::Call& call) {
  const Operands o(call);
  const auto aligned = [](const float* p) { return reinterpret_cast<std::uintptr_t>(p) % 16 == 0; };
  if (!aligned(o.a) || !aligned(o.b) || (checks_output && !aligned(o.y)))
    return launch<guarded>(call);
  in_fours<<<blocks(o.n / 4 + 1), block, 0, call.stream()>>>(o, with_tail);
}

void launch_with_first_grid(opsweep::Call& call) {
  const Operands o(call);
  if (o.n == 0) return;
  static const unsigned grid = blocks(o.n);
  guarded<<<grid, block, 0, call.stream()>>>(o);
}

void launch_through_scratch(opsweep::Call& call) {
  Operands o(call);
  const std::size_t bytes = o.n * sizeof(float);
  o.y = static_cast<float*>(call.scratch(bytes));
  if (o.n == 0) return;
  guarded<<<blocks(o.n), block, 0, call.stream()>>>(o);
  cudaMemcpyAsync(call.output(0).raw(), o.y, bytes, cudaMemcpyDeviceToDevice, call.stream());
}

}  // namespace

OPSWEEP_KERNEL("paddle_47111", "add", "f32", launch_even_if_empty);
OPSWEEP_KERNEL("paddle_47111_ok", "add", "f32", launch<guarded>);
OPSWEEP_KERNEL("vllm_45466", "add", "f32", launch_wide<false, true>).unaligned();
OPSWEEP_KERNEL("vllm_45466_ok", "add", "f32", launch_wide<true, true>).unaligned();
OPSWEEP_KERNEL("fbgemm_5754", "add", "f32", launch_wide<true, false>);
OPSWEEP_KERNEL("fbgemm_5754_ok", "add", "f32", launch_wide<true, true>);

OPSWEEP_KERNEL("store_past_end", "add", "f32", launch<one_too_many>);
OPSWEEP_KERNEL("load_past_end", "add", "f32", launch<loads_first>);
OPSWEEP_KERNEL("capped_grid", "add", "f32", launch_capped);
OPSWEEP_KERNEL("keeps_first_grid", "add", "f32", launch_with_first_grid);
OPSWEEP_KERNEL("changes_input", "add", "f32", launch<adds_into_input>);
OPSWEEP_KERNEL("ignores_strides", "add", "f32", launch<guarded>).strided();
OPSWEEP_KERNEL("ignores_aliasing", "add", "f32", launch<in_two_stores>).in_place(0, 0);
OPSWEEP_KERNEL("ignores_aliasing_ok", "add", "f32", launch<in_two_stores>).in_place(0, 1);
OPSWEEP_KERNEL("scratch_ok", "add", "f32", launch_through_scratch).deterministic();

// The faulty kernels again, given only the cases that they can do.
OPSWEEP_KERNEL("multiple_of_ok", "add", "f32", launch_wide<true, false>).multiple_of(0, -1, 4);
OPSWEEP_KERNEL("dim_ok", "add", "f32", launch<loads_first>).dim(0, -1, {768, 1024});
OPSWEEP_KERNEL("accepts_ok", "add", "f32", launch_even_if_empty)
    .accepts([](const opsweep::Call& c) { return c.input(0).size() > 0; });

}  // namespace faults
