# Keeps the settings of a project that has fetched opsweep from reaching opsweep's own code. Its
# -ffast-math would spoil the references, and its Debug build would slow the simulator tenfold.
# These are variables and properties of this folder alone.

foreach(property COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES LINK_OPTIONS LINK_LIBRARIES)
  set_property(DIRECTORY PROPERTY ${property} "")
endforeach()

# What describes the toolchain stays, such as --sysroot, -stdlib and -L.
foreach(kind CXX EXE_LINKER MODULE_LINKER)
  string(REGEX REPLACE " (-[Ofg]|-W[^l]|-Wl[^,]|-std=|-pedantic|-pg|--coverage)[^ ]*" "" flags
                       " ${CMAKE_${kind}_FLAGS}")
  string(STRIP "${flags}" CMAKE_${kind}_FLAGS)
endforeach()
string(APPEND CMAKE_CXX_FLAGS " -O2")
set(CMAKE_CUDA_FLAGS "")

foreach(configuration IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
  string(TOUPPER "${configuration}" configuration)
  foreach(kind CXX CUDA EXE_LINKER MODULE_LINKER)
    set(CMAKE_${kind}_FLAGS_${configuration} "")
  endforeach()
  set(CMAKE_${configuration}_POSTFIX "")
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_${configuration} OFF)
  # A property that is set, even to nothing, would hide the one that the targets give.
  foreach(kind RUNTIME LIBRARY ARCHIVE)
    unset(CMAKE_${kind}_OUTPUT_DIRECTORY_${configuration})
  endforeach()
endforeach()

foreach(setting UNITY_BUILD INTERPROCEDURAL_OPTIMIZATION COMPILE_WARNING_AS_ERROR AUTOMOC AUTOUIC
                POSITION_INDEPENDENT_CODE VISIBILITY_INLINES_HIDDEN INCLUDE_CURRENT_DIR
                CUDA_SEPARABLE_COMPILATION)
  set(CMAKE_${setting} OFF)
endforeach()
foreach(setting CXX_CLANG_TIDY CXX_CPPCHECK CXX_CPPLINT CXX_INCLUDE_WHAT_YOU_USE)
  set(CMAKE_${setting} "")
endforeach()
unset(CMAKE_ARCHIVE_OUTPUT_DIRECTORY)
if(CMAKE_CXX_VISIBILITY_PRESET)
  set(CMAKE_CXX_VISIBILITY_PRESET default)
endif()
