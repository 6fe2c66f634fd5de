# For the Python package, which needs CUDA's headers and no compiler or library. A toolkit comes
# first, so that the simulator stands in for the runtime that its nvcc links. Without one, the
# headers are from NVIDIA's pip packages, which pyproject.toml requires for the build.

find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  return()
endif()

find_path(OPSWEEP_CUDA_HEADERS cuda_runtime_api.h PATH_SUFFIXES nvidia/cu13/include
          NO_SYSTEM_ENVIRONMENT_PATH NO_CMAKE_SYSTEM_PATH NO_CACHE)
if(NOT OPSWEEP_CUDA_HEADERS OR NOT EXISTS "${OPSWEEP_CUDA_HEADERS}/crt/host_defines.h")
  message(FATAL_ERROR "opsweep needs CUDA's headers. Put a toolkit's nvcc in PATH, or run:\n"
                      "  pip install 'nvidia-cuda-runtime==13.0.*' 'nvidia-cuda-crt==13.0.*'")
endif()

set(CUDAToolkit_INCLUDE_DIRS "${OPSWEEP_CUDA_HEADERS}")
file(STRINGS "${OPSWEEP_CUDA_HEADERS}/cuda_runtime_api.h" line REGEX "^#define CUDART_VERSION ")
string(REGEX MATCH "[0-9]+" number "${line}")
math(EXPR CUDAToolkit_VERSION_MAJOR "${number} / 1000")
math(EXPR CUDAToolkit_VERSION_MINOR "${number} % 1000 / 10")
set(CUDAToolkit_VERSION ${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR})
