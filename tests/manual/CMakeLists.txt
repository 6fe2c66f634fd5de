add_executable(operator_page operator_page.cpp)
target_link_libraries(operator_page PRIVATE opsweep_reference test_support)
add_test(NAME operator_page COMMAND operator_page ${PROJECT_SOURCE_DIR}/docs/operators.md)
