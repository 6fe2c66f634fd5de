file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(opsweep_reports STATIC ${sources})
target_link_libraries(opsweep_reports PUBLIC opsweep_core nlohmann_json::nlohmann_json)
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS ${OPSWEEP_COLD_CODE})
