find_package(nanobind 2.4 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(_native PRIVATE opsweep_cli opsweep_reference)
target_compile_options(nanobind-static PRIVATE -w)
# Drops the shared libraries whose code built_in.cpp brings along.
target_link_options(_native PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
install(TARGETS _native LIBRARY DESTINATION opsweep COMPONENT python)
