// What CUDA C++ offers beyond arithmetic.
#undef NDEBUG
#include <cassert>
#include <cstdio>

#include "launchers.hpp"

__constant__ int factors[4] = {2, 3, 0, 0};
__device__ int offset = 100;
__device__ int* offset_address = &offset;
__managed__ int bonus;

namespace {

__global__ void gather_kernel(const int8_t* from, Strides strides, int64_t* to, int size) {
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x) {
    int64_t rest = i;
    int64_t position = 0;
    for (int axis = strides.rank - 1; axis >= 0; --axis) {
      position += rest % strides.extents[axis] * strides.steps[axis];
      rest /= strides.extents[axis];
    }
    to[i] = from[position];  // NOLINT(bugprone-signed-char-misuse): these are numbers
  }
}

__global__ void sum_kernel(const float* values, int size, float* total) {
  extern __shared__ float warp_sums[];
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  const int i = blockIdx.x * blockDim.x * blockDim.y + thread;
  float sum = i < size ? values[i] : 0;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (thread % 32 == 0) warp_sums[thread / 32] = sum;
  __syncthreads();
  if (thread < 4) atomicAdd(total, warp_sums[thread]);
}

struct Triple {
  char tag;
  short small;
  double large;
};

__device__ __noinline__ Triple doubled(Triple in) { return {in.tag, in.small, 2 * in.large}; }
__device__ __noinline__ Triple negated(Triple in) { return {in.tag, short(-in.small), -in.large}; }
__device__ Triple (*transforms[])(Triple) = {doubled, negated};

__global__ void table_kernel(int* values) {
  const Triple out = transforms[threadIdx.x % 2]({1, 10, double(values[threadIdx.x])});
  values[threadIdx.x] = out.tag + out.small + int(out.large);
}

__global__ void scale_kernel(int* values) {
  values[threadIdx.x] = values[threadIdx.x] * factors[threadIdx.x % 4] + *offset_address + bonus;
}

__global__ void print_kernel(int value) {
  printf("%d|%5.2f|%s|%lld|%c%%\n", value, 1.5F, "text", -(1LL << 40), 'x');
}

__global__ void assert_kernel(int value) { assert(value > 0); }

constexpr int store_line = __LINE__ + 1;
__device__ void store(float* values, int index) { values[index] = 1; }

template <int copies>
__global__ void store_kernel(float* values, int index) {
  store(values, index);
}

constexpr int atomic_line = __LINE__ + 1;
__global__ void atomic_kernel(float* values, int index) { atomicAdd(values + index, 1.0F); }

}  // namespace

static __global__ void store_constant(int* value) { *value = 2; }

void store_two(int* value) { store_constant<<<1, 1>>>(value); }

void gather(const int8_t* from, Strides strides, int64_t* to, int size) {
  gather_kernel<<<2, 48>>>(from, strides, to, size);
}

void sum_into(const float* values, int size, float* total) {
  sum_kernel<<<(size + 127) / 128, dim3(16, 8), 4 * sizeof(float)>>>(values, size, total);
}

void call_through_table(int* values, int size) { table_kernel<<<1, size>>>(values); }

void scale_by_symbols(int* values, int size) {
  const int five = 5;
  cudaMemcpyToSymbol(factors, &five, sizeof five, 2 * sizeof(int));
  bonus = 1000;
  scale_kernel<<<1, size>>>(values);
}

void print_thread(int value) { print_kernel<<<1, 1>>>(value); }
void assert_positive(int value) { assert_kernel<<<1, 1>>>(value); }

int store_at(float* values, int index) {
  store_kernel<1><<<1, 1>>>(values, index);
  return store_line;
}

int add_atomically_at(float* values, int index) {
  atomic_kernel<<<1, 1>>>(values, index);
  return atomic_line;
}
