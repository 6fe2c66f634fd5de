# The stand-in CUDA runtime. Its soname is the real runtime's, so a plugin that is loaded after it
# binds to it. Its file name is not, so nothing finds it by accident.

add_library(opsweep_sim_runtime MODULE
  api/allocation.cpp
  api/copies.cpp
  api/cublas.cpp
  api/errors.cpp
  api/launch.cpp
  api/properties.cpp
  api/registration.cpp
  api/streams.cpp
  checkers/alignment.cpp
  checkers/bounds.cpp
  checkers/describe_access.cpp
  checkers/inputs.cpp
  decode/decoder.cpp
  decode/fusion.cpp
  decode/invariants.cpp
  decode/layout.cpp
  decode/linker.cpp
  decode/module.cpp
  decode/operands.cpp
  instructions/access.cpp
  instructions/atomic.cpp
  instructions/bits.cpp
  instructions/builtins.cpp
  instructions/compare.cpp
  instructions/control.cpp
  instructions/convert.cpp
  instructions/float_steps.cpp
  instructions/floating.cpp
  instructions/instructions.cpp
  instructions/integer.cpp
  instructions/memory.cpp
  instructions/move.cpp
  instructions/primitives.cpp
  instructions/synchronise.cpp
  machine/block.cpp
  machine/launch.cpp
  machine/memory.cpp
  machine/register_pool.cpp
  machine/warp.cpp
  machine/warp_collectives.cpp
  machine/warp_findings.cpp
  ptx/lexer.cpp
  ptx/line_tracker.cpp
  ptx/module_index.cpp
  ptx/parser.cpp
  ptx/terms.cpp
  runtime/device.cpp
  runtime/registry.cpp
  runtime/session.cpp
  runtime/streams.cpp)
target_include_directories(opsweep_sim_runtime PRIVATE ..)
target_include_directories(opsweep_sim_runtime SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(opsweep_sim_runtime PRIVATE fmt::fmt)

# A register holds any type in turn. The rest lets loops over a warp's lanes vectorise, and changes
# no result.
target_compile_options(opsweep_sim_runtime PRIVATE
  -fno-strict-aliasing -fno-math-errno -fno-trapping-math -fno-semantic-interposition)

configure_file(exports.map.in exports.map @ONLY)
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
