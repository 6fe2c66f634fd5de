// Thrust's algorithms, with the allocations and copies that they make for themselves.
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include "libraries.hpp"

namespace {

struct Negate {
  __device__ int operator()(int value) const { return -value; }
};

struct Before {
  __device__ bool operator()(int a, int b) const { return a < b; }
};

}  // namespace

void thrust_negate(const int* in, int* out, int size) {
  thrust::transform(thrust::device, in, in + size, out, Negate{});
}

void thrust_sum(const int* in, int* out, int size) {
  const int sum = thrust::reduce(thrust::device, in, in + size);
  cudaMemcpy(out, &sum, sizeof sum, cudaMemcpyHostToDevice);
}

void thrust_scan(const int* in, int* out, int size) {
  thrust::inclusive_scan(thrust::device, in, in + size, out);
}

void thrust_sort(const int* in, int* out, int size) {
  thrust::copy(thrust::device, in, in + size, out);
  thrust::sort(thrust::device, out, out + size, Before{});
}
