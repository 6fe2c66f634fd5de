cmake_minimum_required(VERSION 3.25)

# PTX for Turing runs on every later GPU, and on the simulator. scripts/build adds machine code for
# the GPUs that it finds.
if(NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual CACHE STRING "Architectures of the built-in kernels")
endif()
set(CMAKE_CXX_FLAGS_RELEASE -O2 CACHE STRING "Flags of a release build")

project(opsweep VERSION 0.1.0 LANGUAGES CXX CUDA)

option(OPSWEEP_SIMULATOR "Build the simulator" ON)
option(OPSWEEP_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(cmake/build_options.cmake)
include(cmake/plugin.cmake)

find_package(CUDAToolkit 12 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(OPSWEEP_MPFR mpfr REQUIRED)
find_library(OPSWEEP_XXHASH xxhash REQUIRED)
find_path(OPSWEEP_RANDOM123 Random123/philox.h REQUIRED)

add_subdirectory(core)
add_subdirectory(reference)
add_subdirectory(reports)
add_subdirectory(harness)
add_subdirectory(ops)

# The Python module is made of the same objects as the program.
set_target_properties(opsweep_core opsweep_reference opsweep_reports opsweep_system opsweep_generate
                      opsweep_harness opsweep_cli PROPERTIES POSITION_INDEPENDENT_CODE ON
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# All that bin/opsweep needs to run.
add_custom_target(product)
add_dependencies(product opsweep opsweep_worker opsweep_ops)
if(TARGET opsweep_cublas)
  add_dependencies(product opsweep_cublas)
endif()
if(OPSWEEP_SIMULATOR)
  add_subdirectory(simulator)
  add_dependencies(product opsweep_sim_runtime)
endif()

add_subdirectory(examples/alexnet)

if(OPSWEEP_TESTS)
  include(cmake/testing.cmake)
  add_subdirectory(tests)
  if(OPSWEEP_SIMULATOR)
    add_subdirectory(bench)
  endif()
endif()
