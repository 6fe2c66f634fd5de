# A project that fetches opsweep, and checks its row sum from CTest and from GoogleTest.
#
#   cmake -B build -DOPSWEEP_URL=<opsweep's git URL> && cmake --build build -j
#   ctest --test-dir build --output-on-failure
#
# The tests fail on the simulator, which sees the race. They pass with -DFIXED=ON.
cmake_minimum_required(VERSION 3.25)
project(row_sum LANGUAGES CXX CUDA)

add_library(row_sum OBJECT row_sum.cu)
option(FIXED "Take out the planted fault" OFF)
target_compile_definitions(row_sum PRIVATE WAIT_FOR_ALL_WARPS=$<BOOL:${FIXED}>)

set(OPSWEEP_URL "" CACHE STRING "Where to clone opsweep from")
set(OPSWEEP_TAG main CACHE STRING "Its branch, tag or commit")
if(NOT OPSWEEP_URL)
  message(FATAL_ERROR "Say where opsweep is, with -DOPSWEEP_URL=<its git URL>.")
endif()
include(FetchContent)
FetchContent_Declare(opsweep GIT_REPOSITORY ${OPSWEEP_URL} GIT_TAG ${OPSWEEP_TAG})
FetchContent_MakeAvailable(opsweep)

# This is all that CTest needs. Failures are saved in seeds/, beside this file.
opsweep_add_plugin(kernels launchers.cu LIBRARIES row_sum)
opsweep_add_test(kernels ARGS --device sim)

# The same from GoogleTest.
find_package(GTest REQUIRED)
add_executable(row_sum_test row_sum_test.cpp)
target_link_libraries(row_sum_test PRIVATE opsweep::opsweep GTest::gtest_main)
target_compile_definitions(row_sum_test PRIVATE KERNELS="$<TARGET_FILE:kernels>")
add_dependencies(row_sum_test kernels)
add_test(NAME row_sum_test COMMAND row_sum_test)
