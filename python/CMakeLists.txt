find_package(nanobind 2.4 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(_native PRIVATE opsweep_cli opsweep_reference)
target_compile_options(nanobind-static PRIVATE -w)
# Drops the shared libraries whose code built_in.cpp brings along.
target_link_options(_native PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)

# The package's folder has the layout of an installed prefix, with the module in place of bin/.
set(parts opsweep_worker)
if(OPSWEEP_SIMULATOR)
  list(APPEND parts opsweep_sim_runtime)
endif()
add_dependencies(_native ${parts})
install(TARGETS _native DESTINATION opsweep COMPONENT python)
install(TARGETS ${parts} DESTINATION opsweep/lib/opsweep COMPONENT python)
install(DIRECTORY ../include ../share DESTINATION opsweep COMPONENT python)
install(FILES ../simulator/opsweep_sim.h DESTINATION opsweep/include COMPONENT python)
