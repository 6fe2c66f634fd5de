# Puts the PTX that nvcc kept in each of KEEP_DIRS into PLUGIN, in link order, and the record of
# their device code.

include(${CMAKE_CURRENT_LIST_DIR}/record_code.cmake)

set(modules "")
foreach(dir IN LISTS KEEP_DIRS)
  # With several architectures nvcc keeps NAME.compute_XY.ptx for each. The simulator is an sm_80,
  # so it gets the newest that such a GPU could run, or else the oldest. A file older than
  # NAME.module_id is left from an earlier configuration.
  file(GLOB kept ${dir}/*.ptx)
  list(SORT kept COMPARE NATURAL)
  file(GLOB module_id ${dir}/*.module_id)
  set(chosen "")
  foreach(file IN LISTS kept)
    if(NOT ${file} IS_NEWER_THAN ${module_id})
      continue()
    endif()
    set(architecture 0)
    if(file MATCHES "\\.compute_([0-9]+)[a-z]?\\.ptx$")
      set(architecture ${CMAKE_MATCH_1})
    endif()
    if(NOT chosen OR architecture LESS_EQUAL 80)
      set(chosen ${file})
    endif()
  endforeach()
  list(APPEND modules ${chosen})
endforeach()

execute_process(COMMAND ${CMAKE_COMMAND} -E cat ${modules}
                OUTPUT_FILE ${PLUGIN}.ptx COMMAND_ERROR_IS_FATAL ANY)
set(sections --add-section .opsweep_ptx=${PLUGIN}.ptx)
record_code(record ${KEEP_DIRS})
if(NOT record STREQUAL "")
  file(WRITE ${PLUGIN}.code "${record}")
  list(APPEND sections --add-section .opsweep_code=${PLUGIN}.code)
endif()
execute_process(COMMAND ${OBJCOPY} ${sections} ${PLUGIN} COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE ${PLUGIN}.ptx ${PLUGIN}.code)
