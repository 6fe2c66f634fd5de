file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(opsweep_reports STATIC ${sources})
target_link_libraries(opsweep_reports PUBLIC opsweep_core nlohmann_json::nlohmann_json)
