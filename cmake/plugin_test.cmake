# opsweep_add_test(<plugin> [NAME <prefix>] [SEEDS <folder>] [ARGS <flag of opsweep run>...]
#                  [PROPERTIES <name> <value>...])
#
# Adds a test <prefix>.<kernel> for each kernel of the plugin. CTest asks the plugin for them as it
# starts, so a new kernel needs no change here.
function(opsweep_add_test plugin)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NAME;SEEDS" "ARGS;PROPERTIES")
  set(type "")
  if(TARGET ${plugin})
    get_property(type TARGET ${plugin} PROPERTY TYPE)
  endif()
  if(NOT type MATCHES "^(MODULE|SHARED)_LIBRARY$")
    message(FATAL_ERROR "opsweep_add_test: '${plugin}' is not a plugin. Make one first, with "
                        "opsweep_add_plugin(<target> <launchers.cu> LIBRARIES <your library>).")
  elseif(DEFINED arg_UNPARSED_ARGUMENTS)
    list(JOIN arg_UNPARSED_ARGUMENTS " " words)
    message(FATAL_ERROR "opsweep_add_test(${plugin}): unknown arguments '${words}'. It takes NAME, "
                        "SEEDS, ARGS and PROPERTIES; flags for `opsweep run` follow ARGS.")
  endif()
  if(NOT arg_NAME)
    set(arg_NAME ${plugin})
  endif()
  if(NOT arg_SEEDS)
    set(arg_SEEDS seeds)
  endif()
  get_filename_component(seeds "${arg_SEEDS}" ABSOLUTE)
  set(out "${CMAKE_CURRENT_BINARY_DIR}/opsweep-out")
  set(script "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/opsweep_tests_${arg_NAME}")
  get_directory_property(scripts TEST_INCLUDE_FILES)
  if("${script}.cmake" IN_LIST scripts)
    message(FATAL_ERROR "opsweep_add_test(${plugin}): there are already tests named "
                        "'${arg_NAME}'; give these another NAME.")
  endif()

  # Without this in each folder up to the project's, ctest would find nothing, and succeed.
  set(folder "${CMAKE_CURRENT_SOURCE_DIR}")
  cmake_language(DEFER CALL enable_testing)
  get_directory_property(parent PARENT_DIRECTORY)
  while(parent AND NOT folder STREQUAL PROJECT_SOURCE_DIR)
    set(folder "${parent}")
    cmake_language(DEFER DIRECTORY "${folder}" CALL enable_testing)
    get_directory_property(parent DIRECTORY "${folder}" PARENT_DIRECTORY)
  endwhile()
  add_dependencies(${plugin} opsweep::opsweep)

  get_property(several GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  set(generated "${script}.cmake")
  if(several)
    set(generated "${script}-$<LOWER_CASE:$<CONFIG>>.cmake")
    file(WRITE "${script}.cmake" "\
string(TOLOWER \"\${CTEST_CONFIGURATION_TYPE}\" configuration)
include(\"${script}-\${configuration}.cmake\" OPTIONAL RESULT_VARIABLE found)
if(NOT found)
  add_test([==[${arg_NAME}]==] NOT_AVAILABLE)
endif()
")
  endif()
  file(GENERATE OUTPUT "${generated}" CONTENT "\
include([==[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/discover_kernels.cmake]==])
opsweep_discover_kernels([==[${arg_NAME}]==] [==[$<TARGET_FILE:opsweep::program>]==]
  [==[$<TARGET_FILE:${plugin}>]==] [==[${seeds}]==] [==[${out}]==]
  [==[${arg_ARGS}]==] [==[${arg_PROPERTIES}]==])
")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${script}.cmake")
endfunction()
