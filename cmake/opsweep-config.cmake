# What find_package(opsweep) reads. Every path is relative to this file, so the tree can be moved.

if(CMAKE_VERSION VERSION_LESS 3.25)
  set(opsweep_FOUND FALSE)
  set(opsweep_NOT_FOUND_MESSAGE "opsweep needs CMake 3.25 or later, and this is ${CMAKE_VERSION}.")
  return()
endif()
cmake_policy(VERSION 3.25)

include(${CMAKE_CURRENT_LIST_DIR}/interface.cmake)
if(NOT TARGET opsweep::opsweep)
  get_filename_component(_opsweep_root "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_opsweep_root "${_opsweep_root}/../../.." ABSOLUTE)
  add_executable(opsweep::program IMPORTED GLOBAL)
  set_property(TARGET opsweep::program PROPERTY IMPORTED_LOCATION "${_opsweep_root}/bin/opsweep")
  add_library(opsweep::opsweep INTERFACE IMPORTED GLOBAL)
  _opsweep_describe_headers(opsweep::opsweep "${_opsweep_root}/include")
  unset(_opsweep_root)
endif()
