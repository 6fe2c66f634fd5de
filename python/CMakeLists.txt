find_package(nanobind 2.4 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(_native PRIVATE opsweep_cli opsweep_reference)
opsweep_link_hot_code_first(_native ${OPSWEEP_HOT_LIBRARIES})
target_compile_options(nanobind-static PRIVATE -w)
set_source_files_properties(native/module.cpp native/requests.cpp PROPERTIES COMPILE_OPTIONS
                            ${OPSWEEP_COLD_CODE})
# Drops the shared libraries whose code built_in.cpp brings along.
target_link_options(_native PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
install(TARGETS _native LIBRARY DESTINATION opsweep COMPONENT python)
