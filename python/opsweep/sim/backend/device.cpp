// Makes the simulator PyTorch's cuda device, in a CPU build or in place of a CUDA build's own.
// _torch_device.py compiles this against the PyTorch that is installed.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/native/transformers/attention.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <chrono>
#include <new>

#include "host_call.hpp"

namespace opsweep::backend {
namespace {

using Clock = std::chrono::steady_clock;

// There is one stream, so every event has happened by the time that it is recorded.
struct Guard final : c10::impl::NoOpDeviceGuardImpl<c10::kCUDA> {
  c10::Device getDevice() const override { return device; }
  c10::Device exchangeDevice(c10::Device wanted) const override {
    check_device(wanted);
    return device;
  }

  c10::Stream getStream(c10::Device /*device*/) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, device);
  }
  c10::Stream getDefaultStream(c10::Device) const override { return getStream(device); }
  c10::Stream getNewStream(c10::Device, int) const override { return getStream(device); }
  c10::Stream getStreamFromGlobalPool(c10::Device, bool) const override {
    return getStream(device);
  }
  c10::Stream exchangeStream(c10::Stream) const noexcept override { return getStream(device); }
  void synchronizeStream(const c10::Stream& /*stream*/) const override { finish(); }
  void synchronizeDevice(c10::DeviceIndex /*index*/) const override { finish(); }

  void record(void** event, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {
    finish();
    destroyEvent(std::exchange(*event, new Clock::time_point(Clock::now())), 0);
  }
  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Clock::time_point*>(event);
  }
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  bool queryEvent(void* /*event*/) const override { return true; }
  void synchronizeEvent(void* /*event*/) const override {}
  double elapsedTime(void* start, void* end, c10::DeviceIndex /*index*/) const override {
    return std::chrono::duration<double, std::milli>(*static_cast<Clock::time_point*>(end) -
                                                     *static_cast<Clock::time_point*>(start))
        .count();
  }
};

// Random numbers are drawn on the CPU, by its generators.
struct Hooks final : at::CUDAHooksInterface {
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasCUDA() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  int getNumGPUs() const override { return 1; }
  c10::DeviceIndex deviceCount() const override { return 1; }
  c10::DeviceIndex current_device() const override { return 0; }
  c10::DeviceIndex getCurrentDevice() const override { return 0; }
  c10::Device getDeviceFromPtr(void* /*data*/) const override { return device; }
  void deviceSynchronize(c10::DeviceIndex /*index*/) const override { finish(); }
  c10::Allocator* getCUDADeviceAllocator() const override { return allocator; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex /*index*/) const override {
    return at::detail::getDefaultCPUGenerator();
  }
  at::Generator getNewGenerator(c10::DeviceIndex /*index*/) const override {
    return at::detail::createCPUGenerator();
  }
};

// PyTorch makes its hooks once, as it is imported, and has no call to change them. The object
// holds nothing but its virtual table, so another can be made in its place.
void replace_hooks() {
  static_assert(sizeof(Hooks) == sizeof(void*));
  new (const_cast<at::CUDAHooksInterface*>(&at::detail::getCUDAHooks())) Hooks;
}

// The others are written in terms of these. Convolution is too, but it chooses them by the device.
bool runs_on_host(const c10::OperatorHandle& op) {
  const std::string& name = op.operator_name().name;
  if (name == "aten::empty" || name == "aten::empty_strided") return false;
  return name == "aten::copy_" || name == "aten::convolution" ||
         name == "aten::convolution_backward" ||
         op.hasKernelForDispatchKey(c10::DispatchKey::CPU) ||
         op.hasKernelForDispatchKey(c10::DispatchKey::CUDA) ||
         !op.hasComputedKernelForDispatchKey(c10::DispatchKey::CUDA);
}

void record_stream(at::Tensor& /*tensor*/, c10::Stream /*stream*/) {}

void replace_kernels() {
  struct Quiet final : c10::WarningHandler {
    void process(const c10::Warning& /*that a kernel is overridden*/) override {}
  } quiet;
  const c10::WarningUtils::WarningHandlerGuard guard(&quiet);

  static auto* const library =
      new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, __LINE__);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
    if (op && name.getNamespace() == "aten" && runs_on_host(*op)) {
      library->impl(c10::toString(name).c_str(),
                    torch::CppFunction::makeFromBoxedFunction<&run_on_host>());
    }
  }
  library->impl("empty.memory_format", TORCH_FN(empty));
  library->impl("empty_strided", TORCH_FN(empty_strided));
  library->impl("record_stream", TORCH_FN(record_stream));
}

}  // namespace
}  // namespace opsweep::backend

extern "C" void opsweep_install_device() {
  using namespace opsweep::backend;
  c10::SetAllocator(c10::kCUDA, allocator, UINT8_MAX);
  c10::impl::registerDeviceGuard(c10::kCUDA, new Guard);
  replace_hooks();
  replace_kernels();
  // With nothing to choose a fused kernel, attention is computed from its formula.
  at::native::_fused_sdp_choice_stub.set_cuda_dispatch_ptr(nullptr);
}
