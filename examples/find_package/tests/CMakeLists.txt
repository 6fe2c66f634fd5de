find_package(opsweep 0.1 REQUIRED)

# This is all that CTest needs. Failures are saved in seeds/, beside this file.
opsweep_add_plugin(kernels launchers.cu LIBRARIES softmax)
opsweep_add_test(kernels)

# The same from Catch2, version 2 or 3.
find_package(Catch2 REQUIRED)
add_executable(softmax_test softmax_test.cpp)
target_link_libraries(softmax_test PRIVATE softmax opsweep::opsweep Catch2::Catch2WithMain)
target_compile_definitions(softmax_test PRIVATE KERNELS="$<TARGET_FILE:kernels>")
add_dependencies(softmax_test kernels)
add_test(NAME softmax_test COMMAND softmax_test)
