// Reads what compute-sanitizer writes.
#pragma once

#include "core/fault.hpp"

namespace opsweep {

struct SanitizerLog {
  Faults faults;           // one for each cause and place
  bool all_clear = false;  // it ends in a summary of no errors, and says nothing else
  std::string remark;      // the first thing that it says which is no fault of a kernel
};

SanitizerLog parse_sanitizer_log(std::string_view text);

}  // namespace opsweep
