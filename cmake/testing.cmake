# opsweep_add_tests(<target> <source>...): a Catch2 program, run by CTest with a fixed seed for its
# RapidCheck properties. Each *_test.cpp is a test of its own, so that they share the cores.

find_package(Catch2 REQUIRED)
enable_testing()

function(opsweep_add_tests target)
  add_executable(${target} ${ARGN})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/..)
  target_link_libraries(${target} PRIVATE Catch2::Catch2WithMain rapidcheck)
  # Catch2's macros take minutes to optimise and gain nothing from it.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  list(FILTER ARGN INCLUDE REGEX "_test\\.cpp$")
  list(LENGTH ARGN count)
  if(count GREATER 2)
    target_precompile_headers(${target} PRIVATE ${OPSWEEP_USUAL_HEADERS})
    # They share most of their headers and templates, so eight are compiled as one unit. Each has a
    # namespace of its own.
    get_target_property(others ${target} SOURCES)
    list(REMOVE_ITEM others ${ARGN})
    set_source_files_properties(${others} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${OPSWEEP_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 8)
  endif()
  foreach(source IN LISTS ARGN)
    get_filename_component(stem ${source} NAME_WE)
    add_test(NAME ${target}.${stem} COMMAND ${target} --warn NoAssertions "-#" "[#${stem}]")
    set_tests_properties(${target}.${stem} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1138777814"
                         FAIL_REGULAR_EXPRESSION "No tests? (ran|cases matched)" TIMEOUT 1200
                         SKIP_REGULAR_EXPRESSION "SKIPPED: .*All tests passed" LABELS ${target})
  endforeach()
endfunction()
