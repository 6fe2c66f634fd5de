file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cu)
opsweep_add_plugin(opsweep_ops ${sources})
set_target_properties(opsweep_ops PROPERTIES OUTPUT_NAME ops
                      LIBRARY_OUTPUT_DIRECTORY ${OPSWEEP_LIB_DIR})
