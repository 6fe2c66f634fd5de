// What a shared object links to, and why that may fail. None of its code runs.
#pragma once

#include <optional>

#include "harness/system/elf_file.hpp"

namespace opsweep {

// The libraries that the loader finds for it, those of its libraries too.
std::vector<Path> linked_libraries(const Path& object);

// The C++ library that it was compiled for, as "libc++" or "libstdc++ with
// _GLIBCXX_USE_CXX11_ABI=1". Plain "libstdc++" where no symbol tells, and "" for none.
std::string cxx_abi(const ElfFile& file);

struct LoadFailure {
  std::string reason;
  std::string fix;
  bool is_abi_mismatch =
      false;  // it would load beside other builds of the libraries that it links to
};

// From the message with which the loader refused it.
LoadFailure explain_load_failure(const std::string& message, const Path& object);

}  // namespace opsweep
