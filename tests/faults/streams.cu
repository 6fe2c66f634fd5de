// Launchers that put work on a stream other than the caller's.

#include "common.cuh"

namespace faults {
namespace {

// Adds the elements from `begin` up to `end`.
void add_on(cudaStream_t stream, opsweep::Call& call, std::int64_t begin, std::int64_t end) {
  if (begin == end) return;
  binary_kernel<float, plus<float>><<<blocks(end - begin), block, 0, stream>>>(
      call.input(0).data<float>() + begin, call.input(1).data<float>() + begin,
      call.output(0).data<float>() + begin, end - begin);
}

void on_default_stream(opsweep::Call& call) { add_on(nullptr, call, 0, call.output(0).size()); }

void order(cudaStream_t earlier, cudaStream_t later) {
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event, earlier);
  cudaStreamWaitEvent(later, event);
  cudaEventDestroy(event);
}

template <bool joins>
void in_two_halves(opsweep::Call& call) {
  const std::int64_t n = call.output(0).size();
  cudaStream_t side = nullptr;
  cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  order(call.stream(), side);
  add_on(call.stream(), call, 0, n / 2);
  add_on(side, call, n / 2, n);
  if (joins) order(side, call.stream());
  cudaStreamDestroy(side);
}

template <bool on_callers>
void through_scratch(opsweep::Call& call) {
  const std::int64_t n = call.output(0).size();
  if (n == 0) return;
  auto* const b = static_cast<float*>(call.scratch(n * sizeof(float)));
  cudaMemsetAsync(b, 0, n * sizeof(float), on_callers ? call.stream() : nullptr);
  cudaMemcpyAsync(b, call.input(1).raw(), n * sizeof(float), cudaMemcpyDefault, call.stream());
  binary_kernel<float, plus<float>><<<blocks(n), block, 0, call.stream()>>>(
      call.input(0).data<float>(), b, call.output(0).data<float>(), n);
}

}  // namespace

OPSWEEP_KERNEL("cudnn_frontend_483", "add", "f32", on_default_stream).any_stream();
OPSWEEP_KERNEL("cudnn_frontend_483_ok", "add", "f32", binary<float, plus<float>>).any_stream();
OPSWEEP_KERNEL("default_stream_ok", "add", "f32", on_default_stream);
OPSWEEP_KERNEL("unjoined_stream", "add", "f32", in_two_halves<false>);
OPSWEEP_KERNEL("unjoined_stream_ok", "add", "f32", in_two_halves<true>).any_stream();
OPSWEEP_KERNEL("stray_fill", "add", "f32", through_scratch<false>).any_stream();
OPSWEEP_KERNEL("stray_fill_ok", "add", "f32", through_scratch<true>).any_stream();

}  // namespace faults
