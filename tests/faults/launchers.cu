// Launchers that die, hang or misbehave on some cases, and are right on the others.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "common.cuh"

namespace faults {
namespace {

constexpr auto add = binary<float, plus<float>>;

bool is_matrix(const opsweep::Call& call) { return call.input(0).rank() == 2; }

void writes_through_null(opsweep::Call& call) {
  volatile int* volatile handle = nullptr;
  std::puts("about to use the handle");
  if (is_matrix(call)) *handle = 1;  // the null store
  add(call);
}

void frees_invalid_pointer(opsweep::Call& call) {
  char* const buffer = static_cast<char*>(std::calloc(256, 1));
  char* volatile freed = buffer + (is_matrix(call) ? 16 : 0);
  std::free(freed);
  add(call);
}

// Plain glibc would let this pass, and fail some later case or never.
void overruns_heap(opsweep::Call& call) {
  const volatile std::size_t size = 20;
  auto* const buffer = static_cast<volatile char*>(std::malloc(size));
  if (is_matrix(call)) buffer[size] = static_cast<char>(~buffer[size]);
  std::free(const_cast<char*>(buffer));
  add(call);
}

void reads_device_memory(opsweep::Call& call) {
  if (call.input(0).size() > 0 && *static_cast<volatile float*>(call.input(0).raw()) == 0) return;
  add(call);
}

void exits(opsweep::Call& call) {
  if (is_matrix(call)) std::exit(0);
  add(call);
}

template <bool guarded>
void mod_on_host(opsweep::Call& call) {
  const std::size_t n = call.output(0).size();
  std::vector<int> a(n);
  std::vector<int> b(n);
  if (n == 0) return;
  cudaMemcpy(a.data(), call.input(0).raw(), n * sizeof(int), cudaMemcpyDeviceToHost);
  cudaMemcpy(b.data(), call.input(1).raw(), n * sizeof(int), cudaMemcpyDeviceToHost);
  for (std::size_t i = 0; i < n; ++i) {
    const int rest = b[i] == 0 || (guarded && b[i] == -1) ? 0 : a[i] % b[i];
    a[i] = rest != 0 && (rest < 0) != (b[i] < 0) ? rest + b[i] : rest;
  }
  cudaMemcpy(call.output(0).raw(), a.data(), n * sizeof(int), cudaMemcpyHostToDevice);
}

void waits_for_ever(opsweep::Call& /*call*/) {
  while (true) pause();  // the endless wait
}

// It never ends once b is too small to change a.
__device__ float fmod_by_subtraction(float a, float b) {
  volatile float rest = fabsf(a);
  while (rest >= fabsf(b)) rest = rest - fabsf(b);
  return copysignf(rest, a);
}

__device__ float add_positive(float a, float b) {
  if (isnan(a)) __trap();
  return a + b;
}

__global__ void nudge(float* y) { *y = isinf(*y) || *y == 0 ? *y : nextafterf(*y, 0); }
__global__ void spoil(float* y) { *y = isnan(*y) ? 1 : NAN; }

void add_and_spoil(opsweep::Call& call, bool spoils) {
  add(call);
  if (spoils && call.output(0).size() > 0) {
    spoil<<<1, 1, 0, call.stream()>>>(call.output(0).data<float>());
  }
}

// As a race on a GPU looks from outside: no seed decides it. It needs more than 32 elements.
void fails_at_random(opsweep::Call& call) {
  add_and_spoil(call, call.output(0).size() > 32 && std::random_device()() % 4 == 0);
}

// As work on the wrong stream looks on a GPU, where no checker sees it.
void fails_if_nonblocking(opsweep::Call& call) {
  unsigned flags = 0;
  cudaStreamGetFlags(call.stream(), &flags);
  add_and_spoil(call, flags == cudaStreamNonBlocking);
}

// Every other call touches the first element.
template <void (*touch)(float*)>
void alternates(opsweep::Call& call) {
  static int calls = 0;
  add(call);
  if (++calls % 2 == 0 && call.output(0).size() > 0) {
    touch<<<1, 1, 0, call.stream()>>>(call.output(0).data<float>());
  }
}

__device__ float video_product(float a, float b) {
  int product = 0;
  asm("vmad.s32.s32.s32 %0, %1, %2, %0;"
      : "+r"(product)
      : "r"(__float_as_int(a)), "r"(__float_as_int(b)));
  return static_cast<float>(product);
}

}  // namespace

OPSWEEP_KERNEL("mxnet_17635", "add", "f32", writes_through_null);
OPSWEEP_KERNEL("mxnet_17635_ok", "add", "f32", add);
OPSWEEP_KERNEL("tensorrt_sample", "add", "f32", frees_invalid_pointer);
OPSWEEP_KERNEL("tensorrt_sample_ok", "add", "f32", [](opsweep::Call& call) {
  void* volatile buffer = std::malloc(256);
  std::free(buffer);
  add(call);
});
OPSWEEP_KERNEL("pytorch_124644", "mod", "i32", mod_on_host<false>);
OPSWEEP_KERNEL("pytorch_124644_ok", "mod", "i32", mod_on_host<true>);

OPSWEEP_KERNEL("overruns_heap", "add", "f32", overruns_heap);
OPSWEEP_KERNEL("reads_device_memory", "add", "f32", reads_device_memory);
OPSWEEP_KERNEL("exits", "add", "f32", exits);
OPSWEEP_KERNEL("throws", "add", "f16", add);
OPSWEEP_KERNEL("traps", "add", "f32", binary<float, add_positive>);
OPSWEEP_KERNEL("always_hangs", "add", "f32", waits_for_ever);
OPSWEEP_KERNEL("hangs_if_empty", "add", "f32", [](opsweep::Call& call) {
  if (call.input(0).size() == 0) waits_for_ever(call);
  add(call);
});
OPSWEEP_KERNEL("loops_on_device", "fmod", "f32", binary<float, fmod_by_subtraction>);

OPSWEEP_KERNEL("sometimes_wrong", "add", "f32", alternates<spoil>);
OPSWEEP_KERNEL("fails_at_random", "add", "f32", fails_at_random);
OPSWEEP_KERNEL("fails_if_nonblocking", "add", "f32", fails_if_nonblocking).any_stream();
OPSWEEP_KERNEL("varies", "add", "f32", alternates<nudge>).ulps(1).deterministic();
OPSWEEP_KERNEL("varies_ok", "add", "f32", alternates<nudge>).ulps(1);

OPSWEEP_KERNEL("unsimulated", "add", "f32", binary<float, video_product>);
OPSWEEP_KERNEL("takes_nothing", "add", "f32", add).accepts([](const opsweep::Call&) {
  return false;
});

}  // namespace faults
