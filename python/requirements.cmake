# pip cannot install C++ libraries, so name all that are missing at once, with their packages.

set(missing_apt)
set(missing_names)
macro(opsweep_wants found apt name)
  if(NOT ${found})
    list(APPEND missing_apt ${apt})
    list(APPEND missing_names ${name})
  endif()
endmacro()

foreach(package CLI11 Eigen3 fmt nlohmann_json rapidcheck)
  find_package(${package} QUIET CONFIG)
endforeach()
find_package(ZLIB QUIET)
find_path(OPSWEEP_MPFR_HEADER mpfr.h)
find_path(OPSWEEP_XXHASH_HEADER xxhash.h)
find_path(OPSWEEP_RANDOM123 Random123/philox.h)
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)

opsweep_wants(CLI11_FOUND libcli11-dev CLI11)
opsweep_wants(Eigen3_FOUND libeigen3-dev Eigen)
opsweep_wants(fmt_FOUND libfmt-dev fmt)
opsweep_wants(nlohmann_json_FOUND nlohmann-json3-dev nlohmann_json)
opsweep_wants(rapidcheck_FOUND librapidcheck-dev RapidCheck)
opsweep_wants(OPSWEEP_MPFR_HEADER libmpfr-dev MPFR)
opsweep_wants(OPSWEEP_XXHASH_HEADER libxxhash-dev xxHash)
opsweep_wants(OPSWEEP_RANDOM123 librandom123-dev Random123)
opsweep_wants(ZLIB_FOUND zlib1g-dev zlib)
opsweep_wants(Python_FOUND python3-dev "Python's headers")

if(missing_apt)
  list(JOIN missing_apt " " packages)
  list(JOIN missing_names ", " libraries)
  message(FATAL_ERROR "Building opsweep needs ${libraries}. On Debian or Ubuntu, run:\n"
                      "  apt-get install ${packages}\n"
                      "Where they are installed elsewhere, name the place in CMAKE_PREFIX_PATH.")
endif()
