if(OPSWEEP_FUZZ)
  set(sources
    harness/arrays/formats.cpp harness/arrays/load.cpp harness/arrays/npy_header.cpp
    harness/arrays/npz.cpp harness/arrays/safetensors.cpp harness/arrays/spill.cpp
    harness/arrays/stored.cpp harness/arrays/zip.cpp harness/system/files.cpp
    reports/json_document.cpp reports/json_input.cpp)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(array_fuzzer array_fuzzer.cpp ${sources})
  target_link_libraries(array_fuzzer PRIVATE opsweep_core ZLIB::ZLIB ${OPSWEEP_XXHASH})
  target_compile_definitions(array_fuzzer PRIVATE _GLIBCXX_ASSERTIONS)
  target_compile_options(array_fuzzer PRIVATE -fsanitize=fuzzer -O1)
  target_link_options(array_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
