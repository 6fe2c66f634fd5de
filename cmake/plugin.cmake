# opsweep_add_plugin(<target> [SOURCES] <source>... [LIBRARIES <library>...] [OPTIONS <nvcc flag>...])
#
# Builds a plugin: a shared object with hidden visibility, linked to the shared CUDA runtime, that
# carries its own PTX in the section .opsweep_ptx for the simulator, and a list of its device code
# in .opsweep_code for `opsweep doctor`. Every target_* command works on it afterwards.

include(${CMAKE_CURRENT_LIST_DIR}/library_copies.cmake)

function(opsweep_add_plugin target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;OPTIONS")
  if(NOT CMAKE_CUDA_COMPILER_LOADED)
    message(FATAL_ERROR "opsweep_add_plugin(${target}) needs the CUDA language: add CUDA to "
                        "project(), or call enable_language(CUDA) before it.")
  elseif(NOT CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA")
    message(FATAL_ERROR "opsweep_add_plugin(${target}) needs nvcc, and the CUDA compiler is "
                        "${CMAKE_CUDA_COMPILER}: configure with -DCMAKE_CUDA_COMPILER=nvcc.")
  endif()
  find_library(_opsweep_cudart cudart NO_CACHE
               HINTS ${CUDAToolkit_LIBRARY_DIR} ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES})
  if(NOT _opsweep_cudart MATCHES "\\.so")
    message(FATAL_ERROR "opsweep_add_plugin(${target}) needs the shared CUDA runtime, and the "
                        "toolkit of ${CMAKE_CUDA_COMPILER} has no libcudart.so: install it.")
  endif()
  get_filename_component(cuda_libraries "${_opsweep_cudart}" DIRECTORY)

  add_library(${target} MODULE ${arg_UNPARSED_ARGUMENTS} ${arg_SOURCES})
  get_property(headers GLOBAL PROPERTY _OPSWEEP_INCLUDE_DIR)
  target_include_directories(${target} PRIVATE "${headers}")
  target_include_directories(${target} SYSTEM PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}>")
  target_compile_features(${target} PRIVATE cuda_std_17)
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(${target} PRIVATE cxx_std_17)
  endif()
  if(arg_OPTIONS)
    # As one group, or CMake would drop the second -Xcompiler as a repeat.
    list(JOIN arg_OPTIONS "\" \"" options)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:SHELL:\"${options}\">")
  endif()
  # The shared runtime comes first, so that it wins where a library names the static one. Setting
  # the property leaves the caller free to use either form of target_link_libraries.
  get_property(inherited TARGET ${target} PROPERTY LINK_LIBRARIES)
  set_property(TARGET ${target} PROPERTY LINK_LIBRARIES "${_opsweep_cudart}" ${inherited} ${arg_LIBRARIES})
  set_property(TARGET ${target} APPEND PROPERTY BUILD_RPATH "${cuda_libraries}")
  set_target_properties(${target} PROPERTIES PREFIX "" CUDA_RUNTIME_LIBRARY Shared)
  _opsweep_compile_for_plugin(${target})

  # Its libraries are known only once the whole project has been read. Their copies are made in the
  # outermost folder that can compile CUDA.
  set(outermost "${CMAKE_CURRENT_BINARY_DIR}")
  get_directory_property(folder PARENT_DIRECTORY)
  while(folder)
    get_directory_property(has_cuda DIRECTORY "${folder}" DEFINITION CMAKE_CUDA_COMPILER_LOADED)
    if(has_cuda)
      set(outermost "${folder}")
    endif()
    get_directory_property(folder DIRECTORY "${folder}" PARENT_DIRECTORY)
  endwhile()
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [[${outermost}]] CALL _opsweep_link_copies [[${target}]])")
endfunction()

# Makes host code tell the worker what it compares, so that a sweep finds a launcher's special sizes.
# Only GCC does that with no other coverage and no library.
function(_opsweep_trace_comparisons target)
  get_property(headers GLOBAL PROPERTY _OPSWEEP_INCLUDE_DIR)
  set(hooks "-DOPSWEEP_TRACE_COMPARISONS -include \"${headers}/opsweep/detail/comparisons.h\"")
  set(flag -fsanitize-coverage=trace-cmp)
  get_filename_component(host "${CMAKE_CUDA_HOST_COMPILER}" NAME)
  if(NOT "${host} ${CMAKE_CUDA_FLAGS} $ENV{NVCC_CCBIN}" MATCHES "clang|nvc\\+\\+|pgc\\+\\+|icp[cx]")
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CUDA>:SHELL:-Xcompiler=${flag} ${hooks}>")
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:SHELL:${flag} ${hooks}>")
  endif()
endfunction()

# What the objects of a plugin need, whether they are its own or a library's.
function(_opsweep_compile_for_plugin target)
  get_property(launcher TARGET ${target} PROPERTY CUDA_COMPILER_LAUNCHER)
  list(LENGTH launcher launcher_words)
  set_property(TARGET ${target} PROPERTY CUDA_COMPILER_LAUNCHER
               sh "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/compile_with_ptx.sh" "${CMAKE_COMMAND}"
               "${CMAKE_OBJCOPY}" ${launcher_words} ${launcher})
  # Source lines for findings. addr2line 2.40 names the wrong file with DWARF 5.
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-gdwarf-4,-g1>")
  _opsweep_trace_comparisons(${target})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CUDA_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    INTERPROCEDURAL_OPTIMIZATION OFF)
  # Link-time optimisation leaves no PTX.
  foreach(configuration IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
    string(TOUPPER "${configuration}" configuration)
    set_property(TARGET ${target} PROPERTY INTERPROCEDURAL_OPTIMIZATION_${configuration} OFF)
  endforeach()
endfunction()
