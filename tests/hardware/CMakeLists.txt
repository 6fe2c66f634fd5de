add_executable(run_plugin run_plugin.cpp)
target_link_libraries(run_plugin PRIVATE opsweep_system)
set_target_properties(run_plugin PROPERTIES OUTPUT_NAME run-plugin)

opsweep_add_plugin(probes probes.cu operands.cpp record.cpp)
target_include_directories(probes SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
set_target_properties(probes PROPERTIES CUDA_ARCHITECTURES 80-virtual)
