// What extensions import from libc10_cuda and libtorch_cuda, for one device with one stream.
#include <c10/core/Allocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>
#include <opsweep_sim.h>

// PyTorch's headers for these include those of cuBLAS, cuSPARSE and cuSOLVER.
struct cublasContext;
struct cublasLtContext;
struct cusparseContext;

namespace {

[[noreturn]] void refuse(const char* what) {
  opsweep_sim_refuse(what);
  C10_THROW_ERROR(NotImplementedError, c10::str("the opsweep simulator cannot run ", what));
}

}  // namespace

namespace c10::cuda {

DeviceIndex device_count() noexcept { return 1; }
DeviceIndex device_count_ensure_non_zero() { return 1; }
DeviceIndex current_device() { return 0; }
void set_device(DeviceIndex device, bool /*force*/) { C10_CUDA_CHECK(cudaSetDevice(device)); }
void device_synchronize() { C10_CUDA_CHECK(cudaDeviceSynchronize()); }
void warn_or_error_on_sync() {}

cudaError_t GetDeviceCount(int* count) { return cudaGetDeviceCount(count); }
cudaError_t GetDevice(DeviceIndex* device) {
  *device = 0;
  return cudaSuccess;
}
cudaError_t SetDevice(DeviceIndex device, bool /*force*/) { return cudaSetDevice(device); }
cudaError_t MaybeSetDevice(DeviceIndex /*device*/) { return cudaSuccess; }
DeviceIndex ExchangeDevice(DeviceIndex /*device*/) { return 0; }
DeviceIndex MaybeExchangeDevice(DeviceIndex /*device*/) { return 0; }

CUDAStream getDefaultCUDAStream(DeviceIndex /*device*/) {
  return CUDAStream(CUDAStream::UNCHECKED, Stream(Stream::DEFAULT, Device(kCUDA, 0)));
}
CUDAStream getCurrentCUDAStream(DeviceIndex device) { return getDefaultCUDAStream(device); }
CUDAStream getStreamFromPool(bool, DeviceIndex device) { return getDefaultCUDAStream(device); }
CUDAStream getStreamFromPool(int, DeviceIndex device) { return getDefaultCUDAStream(device); }
void setCurrentCUDAStream(CUDAStream /*stream*/) {}
cudaStream_t CUDAStream::stream() const { return nullptr; }

void c10_cuda_check_implementation(int32_t error, const char* file, const char* function,
                                   uint32_t line, bool /*with_device_assertions*/) {
  if (error == cudaSuccess) return;
  cudaGetLastError();
  throw Error({function, file, line},
              str("CUDA error: ", cudaGetErrorString(static_cast<cudaError_t>(error))));
}

// CUDAGuard's header refers to it, in a function that no guard calls.
namespace CUDACachingAllocator {
class CUDAAllocator;
std::atomic<CUDAAllocator*> allocator;
}  // namespace CUDACachingAllocator

}  // namespace c10::cuda

// NOLINTBEGIN(readability-identifier-naming): PyTorch chose these names.
namespace at::cuda {

cudaDeviceProp* getDeviceProperties(c10::DeviceIndex device) {
  static cudaDeviceProp properties;
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, std::max<int>(device, 0)));
  return &properties;
}
cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(0); }
int warp_size() { return getCurrentDeviceProperties()->warpSize; }
c10::Allocator* getCUDADeviceAllocator() { return c10::GetAllocator(c10::kCUDA); }

cublasContext* getCurrentCUDABlasHandle() { refuse("a call of cuBLAS"); }
cublasLtContext* getCurrentCUDABlasLtHandle() { refuse("a call of cuBLASLt"); }
cusparseContext* getCurrentCUDASparseHandle() { refuse("a call of cuSPARSE"); }

}  // namespace at::cuda
// NOLINTEND(readability-identifier-naming)
