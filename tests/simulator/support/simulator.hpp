// Drives the stand-in runtime as a worker does: loaded by path, and called through dlsym.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <string>
#include <vector>

#include "simulator/opsweep_sim.h"

void* runtime_symbol(const char* name);

// The header may rename a function, as CUDA 12's does cudaGetDeviceProperties.
#define NAME_OF(function) #function
#define RUNTIME(function) reinterpret_cast<decltype(&function)>(runtime_symbol(NAME_OF(function)))

// Throws unless `error` is cudaSuccess.
void expect_success(cudaError_t error);

struct Report {
  std::string kind;
  std::string message;
  std::string kernel;
  std::string file;
  int line;
  std::string other_file;
  int other_line;
};

// Makes the runtime another device while it lives. It must outlive each Case on it.
class OnDevice {
 public:
  explicit OnDevice(const OpsweepSimDevice& device);
  explicit OnDevice(int architecture) : OnDevice({architecture, nullptr, nullptr, nullptr}) {}
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() { configure_(nullptr); }

 private:
  decltype(&opsweep_sim_configure) configure_ = RUNTIME(opsweep_sim_configure);
};

// Brackets one case, collects its findings, and resets the device at its end.
class Case {
 public:
  struct Options {
    std::vector<OpsweepSimRegion> regions{};
    uint64_t step_budget = 50'000'000;
    bool fuse = true;
    uint64_t schedule = 0;
    int garbage = 0;
    cudaStream_t stream = nullptr;
    unsigned threads = 1;
    bool traces_non_finite = false;
  };

  Case() : Case(Options{}) {}
  explicit Case(const Options& options);
  Case(const Case&) = delete;
  Case& operator=(const Case&) = delete;
  ~Case();

  std::vector<Report> reports(const std::string& kind) const;
  // All but "fused" and "approximate", as "kind: message" lines.
  std::string faults() const;

 private:
  std::vector<Report> reports_;
};

// Device memory that lasts until the end of a Case.
template <class T>
class Buffer {
 public:
  explicit Buffer(size_t size) : Buffer(std::vector<T>(size)) {}
  explicit Buffer(const std::vector<T>& values) : size_(values.size()) {
    expect_success(RUNTIME(cudaGetLastError)());
    expect_success(allocate(reinterpret_cast<void**>(&data_), size_ * sizeof(T)));
    expect_success(
        RUNTIME(cudaMemcpy)(data_, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
  }

  T* data() const { return data_; }
  std::vector<T> read() const {
    std::vector<T> values(size_);
    expect_success(
        RUNTIME(cudaMemcpy)(values.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  static cudaError_t allocate(void** pointer, size_t bytes) {
    return RUNTIME(cudaMalloc)(pointer, bytes);
  }

  T* data_ = nullptr;
  size_t size_;
};

// A function that one of the builds of kernels/ exports: "optimised", "fast_math" or "debug".
void* plugin_symbol(const std::string& build, const char* name);
#define LAUNCHER(build, function) \
  reinterpret_cast<decltype(&function)>(plugin_symbol(build, #function))
