# An ordinary static library, which knows nothing of opsweep.
add_library(softmax STATIC softmax.cu softmax_host.cpp)
target_include_directories(softmax PUBLIC .)

option(FIXED "Take out the planted fault" OFF)
target_compile_definitions(softmax PRIVATE SUBTRACT_MAXIMUM=$<BOOL:${FIXED}>)
