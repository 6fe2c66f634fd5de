// What the programs that make a page of the manual have in common.
#pragma once

#include <cstdio>
#include <string>

#include "tests/support/cases.hpp"

namespace opsweep::test {

// Prints the page or, given the path of the committed one, compares the two. Returns an exit code.
inline int print_or_check(const std::string& page, const char* path, const char* script) {
  if (path == nullptr) return std::fputs(page.c_str(), stdout) < 0 ? 1 : 0;
  if (read_file(path) == page) return 0;
  std::fprintf(stderr, "%s is out of date; run %s\n", path, script);
  return 1;
}

}  // namespace opsweep::test
