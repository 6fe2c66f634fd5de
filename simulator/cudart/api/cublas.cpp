// cuBLAS holds its own runtime and machine code, so it cannot be simulated. These stubs replace it,
// so that a launcher which calls it is reported and one which only imports it still runs.
#include <fmt/core.h>

#include "simulator/cudart/device.hpp"

using namespace opsweep::sim;

namespace {

int refuse(std::string_view function) {
  constexpr int status_not_initialized = 1;
  LockedDevice()->engine.report(
      {FindingKind::unsimulated, fmt::format("cuBLAS ({}), which has no PTX to run", function)});
  return status_not_initialized;
}

int refuse_handle(std::string_view function, void** handle) {
  set_output(handle, nullptr);
  return refuse(function);
}

}  // namespace

extern "C" {

int cublasCreate_v2(void** handle) { return refuse_handle("cublasCreate", handle); }
int cublasLtCreate(void** handle) { return refuse_handle("cublasLtCreate", handle); }

// A launcher may keep the handle from an earlier case, and these are what it calls next. They read
// no arguments, so they declare none.
int cublasSetStream_v2() { return refuse("cublasSetStream"); }
int cublasSgemm_v2() { return refuse("cublasSgemm"); }
int cublasGemmEx() { return refuse("cublasGemmEx"); }
int cublasLtMatmul() { return refuse("cublasLtMatmul"); }
}
