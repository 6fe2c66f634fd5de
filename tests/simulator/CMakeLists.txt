find_library(OPSWEEP_MPFR_LIBRARY mpfr REQUIRED)

opsweep_add_tests(simulator_tests
  checkers_test.cpp
  instructions_test.cpp
  kernels_test.cpp
  malformed_test.cpp
  rounding_test.cpp
  runtime_test.cpp
  threads_test.cpp
  support/exact.cpp
  support/ptx.cpp
  support/simulator.cpp)
target_include_directories(simulator_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(simulator_tests PRIVATE ${OPSWEEP_MPFR_LIBRARY} ${CMAKE_DL_LIBS})
target_compile_definitions(simulator_tests PRIVATE
  OPSWEEP_SIM_RUNTIME="$<TARGET_FILE:opsweep_sim_runtime>"
  OPSWEEP_SIM_PLUGINS="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(simulator_tests opsweep_sim_runtime)

# The same kernels, built in the ways that give the most different PTX.
function(add_simulator_kernels build architecture)
  set(target simulator_kernels_${build})
  opsweep_add_plugin(${target} kernels/math.cu kernels/language.cu)
  target_compile_options(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES
    CUDA_ARCHITECTURES ${architecture}-virtual
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND ${CMAKE_OBJCOPY} --dump-section .opsweep_ptx=${CMAKE_CURRENT_BINARY_DIR}/${target}.ptx
            $<TARGET_FILE:${target}>)
  add_dependencies(simulator_tests ${target})
endfunction()

add_simulator_kernels(optimised 75)
add_simulator_kernels(fast_math 90 --use_fast_math)
add_simulator_kernels(debug 80 -G)
# nvcc warns that -G supersedes -lineinfo.
get_target_property(debug_options simulator_kernels_debug COMPILE_OPTIONS)
string(REPLACE "-lineinfo;" "" debug_options "${debug_options}")
set_target_properties(simulator_kernels_debug PROPERTIES COMPILE_OPTIONS "${debug_options}")
