# Reading the standard headers is over half of a file's compile time, so GCC reads them once.
# -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON turns this off.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

set(OPSWEEP_USUAL_HEADERS algorithm array charconv chrono cmath deque filesystem functional map
                          memory numeric optional set span string unordered_map vector)
list(TRANSFORM OPSWEEP_USUAL_HEADERS REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")

# opsweep_share_headers(<name> <target>...), for targets that are compiled with the same flags.
# A precompiled header suits one level of optimisation, so their cold files get another.
function(opsweep_share_headers name model)
  if(CMAKE_DISABLE_PRECOMPILE_HEADERS)
    return()
  endif()
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  foreach(kind hot cold)
    add_library(${name}_${kind} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
    target_precompile_headers(${name}_${kind} PRIVATE ${OPSWEEP_USUAL_HEADERS})
    foreach(property COMPILE_OPTIONS POSITION_INDEPENDENT_CODE CXX_VISIBILITY_PRESET
                     VISIBILITY_INLINES_HIDDEN)
      get_property(value TARGET ${model} PROPERTY ${property})
      if(value)
        set_property(TARGET ${name}_${kind} PROPERTY ${property} "${value}")
      endif()
    endforeach()
  endforeach()
  target_compile_options(${name}_cold PRIVATE ${OPSWEEP_COLD_CODE})

  foreach(target ${model} ${ARGN})
    add_dependencies(${target} ${name}_hot ${name}_cold)
    opsweep_split_sources(${target} cold hot)
    foreach(kind hot cold)
      set(header ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}_${kind}.dir/cmake_pch.hxx)
      set(files SOURCE ${${kind}} TARGET_DIRECTORY ${target})
      set_property(${files} APPEND PROPERTY COMPILE_OPTIONS -include ${header})
      set_property(${files} APPEND PROPERTY OBJECT_DEPENDS ${header}.gch)
    endforeach()
  endforeach()
endfunction()
