# opsweep_add_tests(<target> <source>...): a Catch2 program, run by CTest with a fixed seed for its
# RapidCheck properties.

find_package(Catch2 REQUIRED)
enable_testing()

function(opsweep_add_tests target)
  add_executable(${target} ${ARGN})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/..)
  target_link_libraries(${target} PRIVATE Catch2::Catch2WithMain rapidcheck)
  # Catch2's macros take minutes to optimise and gain nothing from it.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  add_test(NAME ${target} COMMAND ${target})
  set_tests_properties(${target} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1138777814" TIMEOUT 1200)
endfunction()
