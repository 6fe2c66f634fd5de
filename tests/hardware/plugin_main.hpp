// For a plugin that run-plugin runs as a program.
#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>

// Gets the arguments after the plugin's path. An exception is printed, and is exit code 2.
extern "C" [[gnu::visibility("default")]] int plugin_main(int count, char** arguments);

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorName(error));
}
