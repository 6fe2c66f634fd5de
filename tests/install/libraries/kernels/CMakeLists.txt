find_package(CUDAToolkit REQUIRED)
string(APPEND CMAKE_CUDA_FLAGS " -DFROM_FOLDER=1")
set_source_files_properties(add.cu PROPERTIES COMPILE_DEFINITIONS FROM_SOURCE=1)
add_library(settings INTERFACE)
target_compile_definitions(settings INTERFACE FROM_DEPENDENCY=1)
link_libraries(settings)

# Behind a library of host code, and with the static runtime and two architectures of its own.
add_library(archive STATIC add.cu)
target_compile_definitions(archive PRIVATE ADD=add_archive)
target_link_libraries(archive PUBLIC CUDA::cudart_static)
set_target_properties(archive PROPERTIES CUDA_ARCHITECTURES "80-real;90-virtual")
add_library(facade STATIC facade.cpp)
add_library(my::facade ALIAS facade)
target_link_libraries(facade PRIVATE archive)

# From a generated source.
add_custom_command(OUTPUT generated.cu DEPENDS add.cu VERBATIM
                   COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/add.cu generated.cu)
add_library(objects OBJECT generated.cu)
target_compile_definitions(objects PRIVATE ADD=add_objects FROM_SOURCE=1)
add_library(from_objects STATIC $<TARGET_OBJECTS:objects>)

add_library(shared SHARED $<$<BOOL:ON>:add.cu>)
target_compile_definitions(shared PRIVATE ADD=add_shared)
set_target_properties(shared PROPERTIES CUDA_RUNTIME_LIBRARY Shared)

add_library(separable STATIC add.cu)
target_compile_definitions(separable PRIVATE ADD=add_separable)
set_target_properties(separable PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
