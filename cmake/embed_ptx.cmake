# Puts the PTX that nvcc kept in each of KEEP_DIRS into PLUGIN, in link order.

set(modules "")
foreach(dir IN LISTS KEEP_DIRS)
  # With several architectures nvcc keeps NAME.compute_XY.ptx for each; the oldest asks least of
  # the simulator. A file older than NAME.module_id is left from an earlier configuration.
  file(GLOB kept ${dir}/*.ptx)
  list(SORT kept COMPARE NATURAL)
  file(GLOB module_id ${dir}/*.module_id)
  set(chosen "")
  foreach(file IN LISTS kept)
    if(NOT chosen AND ${file} IS_NEWER_THAN ${module_id})
      set(chosen ${file})
    endif()
  endforeach()
  list(APPEND modules ${chosen})
endforeach()

execute_process(COMMAND ${CMAKE_COMMAND} -E cat ${modules}
                OUTPUT_FILE ${PLUGIN}.ptx COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${OBJCOPY} --add-section .opsweep_ptx=${PLUGIN}.ptx ${PLUGIN}
                COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE ${PLUGIN}.ptx)
