# What a user's project gets, whether from find_package or from FetchContent.

include(${CMAKE_CURRENT_LIST_DIR}/plugin.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/plugin_test.cmake)

# Fills in opsweep::opsweep: the headers, and the path by which <opsweep/check.hpp> finds the program.
function(_opsweep_describe_headers target folder)
  set_property(GLOBAL PROPERTY _OPSWEEP_INCLUDE_DIR "${folder}")
  target_include_directories(${target} SYSTEM INTERFACE "${folder}")
  target_compile_definitions(${target} INTERFACE "OPSWEEP_PROGRAM=\"$<TARGET_FILE:opsweep::program>\"")
  target_compile_features(${target} INTERFACE cxx_std_17)
endfunction()
