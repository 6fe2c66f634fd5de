# Puts the PTX that nvcc left in the folder KEPT into OBJECT, and the record of its device code.

cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/record_code.cmake)

get_filename_component(KEPT "${KEPT}" ABSOLUTE)
string(REGEX REPLACE "([][*?])" "[\\1]" folder "${KEPT}")
file(GLOB kept RELATIVE "${KEPT}" "${folder}/*.ptx")
list(SORT kept COMPARE NATURAL)

# With several architectures nvcc keeps NAME.compute_XY.ptx for each. The simulator is an sm_80, so
# it gets the newest that such a GPU could run, or else the oldest.
set(chosen "")
foreach(file IN LISTS kept)
  set(architecture 0)
  if(file MATCHES "\\.compute_([0-9]+)[a-z]?\\.ptx$")
    set(architecture ${CMAKE_MATCH_1})
  endif()
  if(NOT chosen OR architecture LESS_EQUAL 80)
    set(chosen "${file}")
  endif()
endforeach()

record_code(record "${KEPT}" ${kept})
file(WRITE "${KEPT}/record" "${record}")
set(sections --add-section ".opsweep_code=${KEPT}/record")
if(chosen)
  list(APPEND sections --add-section ".opsweep_ptx=${KEPT}/${chosen}")
else()
  message(NOTICE "opsweep: nvcc made no PTX for ${OBJECT}, so the simulator cannot run its kernels. "
                 "Compile it without -dlto or code=lto_*.")
endif()
execute_process(COMMAND "${OBJCOPY}" ${sections} "${OBJECT}" COMMAND_ERROR_IS_FATAL ANY)
