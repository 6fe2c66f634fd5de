# A project that checks its softmax with an installed opsweep, from CTest and from Catch2.
#
#   cmake -B build -DCMAKE_PREFIX_PATH=/opt/opsweep && cmake --build build
#   ctest --test-dir build --output-on-failure
#
# The tests fail. They pass with -DFIXED=ON.
cmake_minimum_required(VERSION 3.25)
project(softmax LANGUAGES CXX CUDA)

add_subdirectory(src)
add_subdirectory(tests)
