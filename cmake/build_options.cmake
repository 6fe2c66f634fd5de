# Language level, warnings and output folders, shared by every target of the project.

option(OPSWEEP_WERROR "Treat compiler warnings as errors" OFF)
set(OPSWEEP_SANITIZE "" CACHE STRING "Sanitizers for host C++, as in address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})

# The build tree has the shape of an installed one: bin/opsweep finds its parts in ../lib/opsweep.
# As generator expressions, they get no subfolder for the configuration.
set(OPSWEEP_BIN_DIR $<1:${PROJECT_BINARY_DIR}/bin>)
set(OPSWEEP_LIB_DIR $<1:${PROJECT_BINARY_DIR}/lib/opsweep>)

# Not for CUDA: a cached compile would not leave the PTX that a plugin embeds.
find_program(OPSWEEP_CCACHE ccache)
if(OPSWEEP_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without these two, it caches nothing that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${OPSWEEP_CCACHE})
endif()

# Case generation, the references and the simulator all count on each operation rounding once.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-ffp-contract=off>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
# Without optimisation, fmt turns it on for its own header. GCC then leaves __OPTIMIZE__ defined,
# and the SIMD intrinsics that come after it do not compile.
add_compile_options("$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Debug>>:-DFMT_GCC_PRAGMA(x)=>")
if(OPSWEEP_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>"
                      "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xcompiler=-Werror>")
endif()
if(OPSWEEP_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${OPSWEEP_SANITIZE};-fno-sanitize-recover=all;-g1>")
  add_link_options("$<$<LINK_LANGUAGE:CXX>:-fsanitize=${OPSWEEP_SANITIZE}>")
endif()
