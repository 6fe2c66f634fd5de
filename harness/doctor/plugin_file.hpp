// What a built plugin's file says of it, with none of its code run.
#pragma once

#include "harness/doctor/check.hpp"
#include "harness/system/device_code.hpp"
#include "harness/system/files.hpp"

namespace opsweep::doctor {

// Its C++ ABI, and each CUDA runtime that it brings into a worker. Throws BadInput for a file that
// is no shared object.
Checks check_linkage(const Path& plugin, const std::string& label);

// From the build's record, or else from cuobjdump, or else from the header's record.
struct KnownCode {
  std::optional<std::vector<CodeUnit>> units;
  std::string gap = {};  // why they are missing or only the header's, or ""
};
KnownCode find_code(const Path& plugin);

// Whether every source file has code for the target, which is called `device`. It is a note where
// the units do not settle that.
Check check_code(const std::vector<CodeUnit>& units, const std::string& label,
                 const CodeTarget& target, const std::string& device);

}  // namespace opsweep::doctor
