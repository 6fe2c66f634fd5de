# Puts the PTX that nvcc left in the folder KEPT into OBJECT, and the record of its device code.

cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/record_code.cmake)

get_filename_component(KEPT "${KEPT}" ABSOLUTE)
string(REGEX REPLACE "([][*?])" "[\\1]" folder "${KEPT}")
file(GLOB kept RELATIVE "${KEPT}" "${folder}/*.ptx")
list(SORT kept COMPARE NATURAL)

# With several architectures nvcc keeps NAME.compute_XY.ptx for each. The main one is the newest
# that an sm_80 runs, or else the oldest. Those for later targets are its variants.
set(main "")
set(variants "")
foreach(file IN LISTS kept)
  set(architecture 0)
  if(file MATCHES "\\.compute_([0-9]+)[a-z]?\\.ptx$")
    set(architecture ${CMAKE_MATCH_1})
  endif()
  if(NOT main OR architecture LESS_EQUAL 80)
    set(main "${file}")
  else()
    list(APPEND variants "${file}")
  endif()
endforeach()

# nvcc gives fatbinary the options that ptxas got, or that a driver is to compile the PTX with.
file(READ "${KEPT}/dryrun.txt" steps)
set(ptxas_options "")
if(steps MATCHES " --cmdline=\"([^\"\n]*)")
  set(ptxas_options "${CMAKE_MATCH_1}")
endif()

# Each file is followed by the notes that opsweep_sim_add_ptx describes, in simulator/opsweep_sim.h.
macro(add_ptx_section section role)
  foreach(file IN ITEMS ${ARGN})
    file(READ "${KEPT}/${file}" text)
    file(APPEND "${KEPT}/${section}"
         "${text}\n// opsweep ${role}: ${id}\n// opsweep ptxas: ${ptxas_options}\n")
  endforeach()
  list(APPEND sections --add-section ".${section}=${KEPT}/${section}")
endmacro()

record_code(record "${KEPT}" ${kept})
file(WRITE "${KEPT}/record" "${record}")
set(sections --add-section ".opsweep_code=${KEPT}/record")
if(main)
  file(MD5 "${KEPT}/${main}" id)
  add_ptx_section(opsweep_ptx "file" "${main}")
  if(variants)
    add_ptx_section(opsweep_ptx_variants "variant of" ${variants})
  endif()
else()
  message(NOTICE "opsweep: nvcc made no PTX for ${OBJECT}, so the simulator cannot run its kernels. "
                 "Compile it without -dlto or code=lto_*.")
endif()
execute_process(COMMAND "${OBJCOPY}" ${sections} "${OBJECT}" COMMAND_ERROR_IS_FATAL ANY)
