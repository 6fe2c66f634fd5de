# opsweep_add_plugin(<target> <source>...)
#
# Builds CUDA sources into a plugin: a shared object with hidden visibility, linked to the shared
# CUDA runtime, that carries its own PTX in the section .opsweep_ptx for the simulator, and a
# list of its device code in .opsweep_code for `opsweep doctor`.
function(opsweep_add_plugin target)
  add_library(${target} MODULE ${ARGN})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../include)
  # Source lines for findings. addr2line 2.40 names the wrong file with DWARF 5.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;-Xcompiler=-gdwarf-4,-g1>")
  set_target_properties(${target} PROPERTIES
    PREFIX ""
    CUDA_RUNTIME_LIBRARY Shared
    CUDA_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    BUILD_RPATH "${CUDAToolkit_LIBRARY_DIR}")

  get_property(launcher TARGET ${target} PROPERTY CUDA_COMPILER_LAUNCHER)
  list(LENGTH launcher launcher_words)
  set_property(TARGET ${target} PROPERTY CUDA_COMPILER_LAUNCHER
               sh ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/compile_and_list.sh ${launcher_words} ${launcher})

  # The PTX must come from the compile that made the object: a second one names kernels in
  # anonymous namespaces differently. One folder a source, since two may share a file name.
  set(keep_dirs "")
  foreach(source IN LISTS ARGN)
    if(source MATCHES "\\.cu$")
      string(MAKE_C_IDENTIFIER ${source} id)
      set(keep_root ${CMAKE_CURRENT_BINARY_DIR}/ptx)
      file(MAKE_DIRECTORY ${keep_root}/${target}/${id})
      set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS
                   --keep --keep-dir=${keep_root}/$<TARGET_PROPERTY:NAME>/${id})
      list(APPEND keep_dirs ${keep_root}/${target}/${id})
    endif()
  endforeach()
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -DOBJCOPY=${CMAKE_OBJCOPY} -DPLUGIN=$<TARGET_FILE:${target}>
            "-DKEEP_DIRS=${keep_dirs}" -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed_ptx.cmake)
endfunction()
