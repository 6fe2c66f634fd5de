// The plain launchers that the kernels in this folder share. A kernel named X has a fault, and X_ok
// is its correct twin.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

#include <opsweep/kernel.hpp>

namespace faults {

constexpr int block = 128;

inline unsigned blocks(std::int64_t n) { return static_cast<unsigned>((n + block - 1) / block); }

__device__ inline std::int64_t thread_index() {
  return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

template <class T, T (*function)(T)>
__global__ void unary_kernel(const T* x, T* y, std::int64_t n) {
  if (const std::int64_t i = thread_index(); i < n) y[i] = function(x[i]);
}

template <class T, T (*function)(T)>
void unary(opsweep::Call& call) {
  const std::int64_t n = call.output(0).size();
  if (n == 0) return;
  unary_kernel<T, function><<<blocks(n), block, 0, call.stream()>>>(call.input(0).data<T>(),
                                                                    call.output(0).data<T>(), n);
}

template <class T, T (*function)(T, T)>
__global__ void binary_kernel(const T* a, const T* b, T* y, std::int64_t n) {
  if (const std::int64_t i = thread_index(); i < n) y[i] = function(a[i], b[i]);
}

template <class T, T (*function)(T, T)>
void binary(opsweep::Call& call) {
  const std::int64_t n = call.output(0).size();
  if (n == 0) return;
  binary_kernel<T, function><<<blocks(n), block, 0, call.stream()>>>(
      call.input(0).data<T>(), call.input(1).data<T>(), call.output(0).data<T>(), n);
}

template <class T>
struct Pair {
  T da, db;
};

template <class T, Pair<T> (*function)(T, T, T)>
__global__ void gradient_kernel(const T* dy, const T* a, const T* b, T* da, T* db, std::int64_t n) {
  if (const std::int64_t i = thread_index(); i < n) {
    const Pair<T> pair = function(dy[i], a[i], b[i]);
    da[i] = pair.da;
    db[i] = pair.db;
  }
}

template <class T, Pair<T> (*function)(T, T, T)>
void gradient(opsweep::Call& call) {
  const std::int64_t n = call.input(0).size();
  if (n == 0) return;
  gradient_kernel<T, function><<<blocks(n), block, 0, call.stream()>>>(
      call.input(0).data<T>(), call.input(1).data<T>(), call.input(2).data<T>(),
      call.output(0).data<T>(), call.output(1).data<T>(), n);
}

template <class T>
__device__ T plus(T a, T b) {
  return a + b;
}

// floor(a / b) by way of the exact remainder, as NumPy and CPython do it.
template <class T>
__device__ T floor_by_remainder(T a, T b) {
  if (b == 0) return a / b;
  const T rest = fmod(a, b);
  const T whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  if (whole == 0) return copysign(T(0), a / b);
  return whole - floor(whole) > T(0.5) ? floor(whole) + 1 : floor(whole);
}

}  // namespace faults
