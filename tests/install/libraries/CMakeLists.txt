# Kernels in the kinds of library that real projects have. Each adds two arrays, and is right only
# if its library's own flags reach the plugin's copy.
cmake_minimum_required(VERSION 3.25)
project(libraries LANGUAGES CXX CUDA)

# Before the libraries exist.
add_subdirectory(checks)
add_subdirectory(kernels "my kernels")

target_link_libraries(plugin PRIVATE my::facade from_objects shared)
target_sources(plugin PRIVATE checks/launchers.cpp)
target_link_libraries(linked_plugin PRIVATE separable)

get_target_property(independent archive POSITION_INDEPENDENT_CODE)
get_target_property(launcher archive CUDA_COMPILER_LAUNCHER)
if(independent OR launcher)
  message(FATAL_ERROR "a library has been changed")
endif()
