// Kernels whose faults are in how they are launched. Each computes y = a + b, and X_ok is correct.

#include "../faults/common.cuh"

namespace faults {
namespace {

constexpr auto add = binary_kernel<float, plus<float>>;

struct Operands {
  explicit Operands(opsweep::Call& call)
      : a(call.input(0).data<float>()),
        b(call.input(1).data<float>()),
        y(call.output(0).data<float>()),
        n(call.output(0).size()) {}

  const float* a;
  const float* b;
  float* y;
  std::int64_t n;
};

// The barrier keeps all of a thread's values in registers at once.
constexpr int held = 72;
__device__ void add_held(const Operands& t) {
  constexpr int threads = 1024;
  const std::int64_t first = std::int64_t{blockIdx.x} * threads * held + threadIdx.x;
  float values[held];
#pragma unroll
  for (int j = 0; j < held; ++j)
    values[j] = first + j * threads < t.n ? t.a[first + j * threads] : 0;
  __syncthreads();
#pragma unroll
  for (int j = 0; j < held; ++j) {
    if (const std::int64_t i = first + j * threads; i < t.n) t.y[i] = values[j] + t.b[i];
  }
}
__global__ void unbounded(Operands t) { add_held(t); }
__global__ void __launch_bounds__(1024) bounded(Operands t) { add_held(t); }

template <void (*kernel)(Operands)>
void in_large_blocks(opsweep::Call& call) {
  const Operands t(call);
  if (t.n > 0) kernel<<<(t.n - 1) / (1024 * held) + 1, 1024, 0, call.stream()>>>(t);
}

__global__ void stage(const float* from, float* to, std::int64_t n) {
  if (const std::int64_t i = thread_index(); i < n) to[i] = from[i];
}

// It loads b early, as real kernels do their weights.
template <bool waits>
__global__ void finish(const float* staged, Operands t) {
  const std::int64_t i = thread_index();
  const float b = i < t.n ? t.b[i] : 0;
#if __CUDA_ARCH__ >= 900
  if (waits) cudaGridDependencySynchronize();
#endif
  if (i < t.n) t.y[i] = staged[i] + b;
}

template <bool waits>
void in_two_launches(opsweep::Call& call) {
  const Operands t(call);
  if (t.n == 0) return;
  auto* const staged = static_cast<float*>(call.scratch(t.n * sizeof(float)));
  stage<<<blocks(t.n), block, 0, call.stream()>>>(t.a, staged, t.n);
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{blocks(t.n), block, 0, call.stream(), &early, 1};
  cudaLaunchKernelEx(&config, finish<waits>, staged, t);
}

// The host numbers its calls, and a block skips work that is marked as done for this call.
__global__ void add_once(Operands t, int* done, int call) {
  const bool is_done = done[blockIdx.x] == call;
  __syncthreads();
  if (threadIdx.x == 0) done[blockIdx.x] = call;
  if (const std::int64_t i = thread_index(); i < t.n && !is_done) t.y[i] = t.a[i] + t.b[i];
}

template <bool clears>
void with_call_numbers(opsweep::Call& call) {
  static int calls = 0;
  static int* const done = [] {
    int* marks = nullptr;
    cudaMalloc(&marks, 1 << 20);
    cudaMemset(marks, 0, 1 << 20);
    return marks;
  }();
  const Operands t(call);
  if (t.n == 0) return;
  if (clears) cudaMemsetAsync(done, 0, blocks(t.n) * sizeof(int), call.stream());
  add_once<<<blocks(t.n), block, 0, call.stream()>>>(t, done, ++calls);
}

template <bool in_stream_order>
void with_own_memory(opsweep::Call& call) {
  const Operands t(call);
  if (t.n == 0) return;
  float* staged = nullptr;
  const std::size_t bytes = t.n * sizeof(float);
  in_stream_order ? cudaMallocAsync(&staged, bytes, call.stream()) : cudaMalloc(&staged, bytes);
  stage<<<blocks(t.n), block, 0, call.stream()>>>(t.a, staged, t.n);
  add<<<blocks(t.n), block, 0, call.stream()>>>(staged, t.b, t.y, t.n);
  in_stream_order ? cudaFreeAsync(staged, call.stream()) : cudaFree(staged);
}

// The host says which ticket is next, which it cannot do for a replay.
__device__ int next_ticket;
__global__ void take_turn(int ticket) {
  while (atomicCAS(&next_ticket, ticket, ticket + 1) != ticket) continue;
}

void with_tickets(opsweep::Call& call) {
  static int tickets = 0;
  take_turn<<<1, 1, 0, call.stream()>>>(tickets++);
  binary<float, plus<float>>(call);
}

}  // namespace

OPSWEEP_KERNEL("many_registers", "add", "f32", in_large_blocks<unbounded>);
OPSWEEP_KERNEL("many_registers_ok", "add", "f32", in_large_blocks<bounded>);
OPSWEEP_KERNEL("early_launch", "add", "f32", in_two_launches<false>);
OPSWEEP_KERNEL("early_launch_ok", "add", "f32", in_two_launches<true>).graph_safe();
OPSWEEP_KERNEL("frozen_argument", "add", "f32", with_call_numbers<false>).graph_safe();
OPSWEEP_KERNEL("frozen_argument_ok", "add", "f32", with_call_numbers<true>).graph_safe();
OPSWEEP_KERNEL("uncapturable", "add", "f32", with_own_memory<false>).graph_safe();
OPSWEEP_KERNEL("uncapturable_ok", "add", "f32", with_own_memory<true>).graph_safe().any_stream();
OPSWEEP_KERNEL("replay_hangs", "add", "f32", with_tickets).graph_safe();

}  // namespace faults
