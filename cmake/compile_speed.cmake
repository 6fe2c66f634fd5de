# Most of a file's compile time goes on the standard library: reading its headers, and optimising
# the same templates again. So GCC reads the headers once, and each folder is compiled as one unit.
# -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON and -DOPSWEEP_UNITY_BUILD=OFF turn these off.

option(OPSWEEP_UNITY_BUILD "Compile the files of each folder together" ON)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

set(OPSWEEP_USUAL_HEADERS algorithm array charconv chrono cmath deque filesystem functional map
                          memory mutex numeric optional set span string unordered_map variant vector
                          fmt/format.h)
list(TRANSFORM OPSWEEP_USUAL_HEADERS REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")

# opsweep_compile_by_folder(<target>...). Files of one folder cannot share a private name. A SIMD
# file includes itself once for each instruction set, so it is compiled alone.
function(opsweep_compile_by_folder)
  foreach(target IN LISTS ARGN)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${OPSWEEP_UNITY_BUILD}
                          UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
      file(STRINGS ${source} simd REGEX "^#define HWY_TARGET_INCLUDE")
      if(NOT simd)
        cmake_path(GET source PARENT_PATH folder)
        cmake_path(GET folder FILENAME folder)
        set_property(SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY UNITY_GROUP ${folder})
      endif()
    endforeach()
  endforeach()
endfunction()
