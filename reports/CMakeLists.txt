file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(opsweep_reports STATIC ${sources})
target_link_libraries(opsweep_reports PUBLIC opsweep_core nlohmann_json::nlohmann_json)
# Merging a thousand shards spends its time reading them.
list(FILTER sources EXCLUDE REGEX "/(json_document|json_input|read_results|merge|rate|results)\\.cpp$")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS ${OPSWEEP_COLD_CODE})
