# The distribution's Python comes first, since it is the one that python3-yaml is installed for.
find_program(OPSWEEP_PYTHON python3 HINTS /usr/bin REQUIRED)
set(OPSWEEP_SLURM ${PROJECT_SOURCE_DIR}/build/slurm CACHE PATH "Where fetch-slurm unpacked Slurm")

foreach(scheduler github slurm)
  add_test(NAME nightly_${scheduler}
    COMMAND ${CMAKE_COMMAND} -E env OPSWEEP_PROGRAM=$<TARGET_FILE:opsweep>
      OPSWEEP_FAULTS=$<TARGET_FILE:faults> OPSWEEP_SLURM=${OPSWEEP_SLURM}
      ${OPSWEEP_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${scheduler}_test.py)
  set_tests_properties(nightly_${scheduler} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()
