# The stand-in CUDA runtime. Its soname is the real runtime's, so a plugin that is loaded after it
# binds to it. Its file name is not, so nothing finds it by accident.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(opsweep_sim_runtime MODULE ${sources})
target_include_directories(opsweep_sim_runtime PRIVATE ..)
target_include_directories(opsweep_sim_runtime SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(opsweep_sim_runtime PRIVATE fmt::fmt)

# A register holds any type in turn. The rest lets loops over a warp's lanes vectorise, and changes
# no result.
target_compile_options(opsweep_sim_runtime PRIVATE
  -fno-strict-aliasing -fno-math-errno -fno-trapping-math -fno-semantic-interposition)

configure_file(cudart/exports.map.in exports.map @ONLY)
target_link_options(opsweep_sim_runtime PRIVATE
  LINKER:-soname,libcudart.so.${CUDAToolkit_VERSION_MAJOR}
  LINKER:--version-script,${CMAKE_CURRENT_BINARY_DIR}/exports.map
  LINKER:-Bsymbolic)
set_target_properties(opsweep_sim_runtime PROPERTIES
  PREFIX ""
  OUTPUT_NAME sim-runtime
  LIBRARY_OUTPUT_DIRECTORY ${OPSWEEP_LIB_DIR}
  LINK_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/exports.map
  VISIBILITY_INLINES_HIDDEN ON)
target_precompile_headers(opsweep_sim_runtime PRIVATE ${OPSWEEP_USUAL_HEADERS})
