# Each file is a test of its own, so that they share the cores. The package is installed once,
# before them. They are among the longest tests, so they start first.
add_test(NAME python_install COMMAND ${PROJECT_SOURCE_DIR}/scripts/python-env)
set_tests_properties(python_install PROPERTIES FIXTURES_SETUP python SKIP_RETURN_CODE 77
                     TIMEOUT 1800 COST 200)

# They are skipped where scripts/python-env could make no environment.
set(if_installed sh -c "test -x \"$0\" || exit 77 && exec \"$0\" \"$@\"")
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE "\\.py$" "" name ${file})
  add_test(NAME python_tests.${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${if_installed} build/python/bin/python -m pytest -q -p no:cacheprovider
      --opsweep-out=${CMAKE_CURRENT_BINARY_DIR}/${name} tests/python/${file})
  set_tests_properties(python_tests.${name} PROPERTIES FIXTURES_REQUIRED python
                       SKIP_RETURN_CODE 77 TIMEOUT 1200 COST 100 LABELS python_tests
                       ENVIRONMENT OMP_WAIT_POLICY=passive)  # or idle threads spin on the other core
endforeach()
