add_executable(operator_page operator_page.cpp)
target_link_libraries(operator_page PRIVATE opsweep_reference test_support)
add_test(NAME operator_page COMMAND operator_page ${PROJECT_SOURCE_DIR}/docs/operators.md)

if(OPSWEEP_SIMULATOR)
  add_executable(instruction_page instruction_page.cpp)
  target_link_libraries(instruction_page PRIVATE opsweep_sim_engine test_support)
  add_test(NAME instruction_page
    COMMAND instruction_page ${CMAKE_CURRENT_SOURCE_DIR}/ptx_samples.txt
      ${PROJECT_SOURCE_DIR}/docs/simulator-instructions.md)

  find_program(OPSWEEP_PYTHON3 python3 HINTS /usr/bin REQUIRED)
  add_test(NAME tutorial
    COMMAND ${CMAKE_COMMAND} -E env OPSWEEP_PROGRAM=$<TARGET_FILE:opsweep>
      ${OPSWEEP_PYTHON3} -B ${CMAKE_CURRENT_SOURCE_DIR}/tutorial_test.py)
  set_tests_properties(tutorial PROPERTIES TIMEOUT 300)
  # A test cannot depend on a target, so this target names what the test needs built.
  add_custom_target(tutorial_test ALL)
  add_dependencies(tutorial_test product)
endif()
