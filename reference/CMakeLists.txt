# Objects and not an archive: nothing refers to an operator's file, which registers itself.
file(GLOB own CONFIGURE_DEPENDS own/*.cpp)
file(GLOB sources CONFIGURE_DEPENDS *.cpp operators/*.cpp vector/*.cpp)
add_library(opsweep_reference OBJECT ${sources} ${own})
target_link_libraries(opsweep_reference PUBLIC opsweep_core ${OPSWEEP_MPFR} PRIVATE Eigen3::Eigen)
set_source_files_properties(${own} PROPERTIES COMPILE_OPTIONS ${OPSWEEP_COLD_CODE})

# The arithmetic of a user's reference, which runs in a worker.
add_library(opsweep_number STATIC number/evaluate.cpp)
target_link_libraries(opsweep_number PUBLIC opsweep_core)
