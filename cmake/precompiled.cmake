# Reading the standard headers is over half of a file's compile time, so GCC reads them once.
# -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON turns this off.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

set(OPSWEEP_USUAL_HEADERS algorithm array charconv chrono cmath deque filesystem functional map
                          memory mutex numeric optional set span string unordered_map variant vector
                          fmt/format.h)
list(TRANSFORM OPSWEEP_USUAL_HEADERS REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
