// Which GPUs and drivers can run what nvcc put into a shared object.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/reason.hpp"

namespace opsweep {

// Architectures are numbered 62 for sm_62. Versions, of PTX too, are CUDA's way: 12040 for 12.4.
std::string dotted_version(int version);

// One image of one source file.
struct DeviceCode {
  bool is_ptx = false;  // or else machine code
  int architecture = 0;
  char suffix = 0;      // 'a' for that architecture alone, 'f' for its family
  int ptx_version = 0;  // 0 for a virtual architecture, which runs at most where its PTX would

  // "machine code for sm_90a", "PTX 9.0 for compute_75", "code for compute_75"
  std::string text() const;
};

struct CodeUnit {
  enum class Doubt {
    none,
    whose_ptx,     // PTX that was listed beside the other images may be of another file
    what_was_kept  // the images are virtual architectures, and may be machine code or PTX
  };

  std::string source;  // or ""
  std::vector<DeviceCode> images;
  Doubt doubt = Doubt::none;
  int toolkit = 0;  // that compiled it, or 0
};

struct CodeTarget {
  int architecture = 0;
  std::optional<int> driver = {};  // the newest CUDA that it supports; nothing for any
};

// The first CUDA release whose driver compiles this version of PTX.
int first_cuda_for_ptx(int ptx_version);

// The image that the driver would load, or null. It prefers machine code.
const DeviceCode* chosen_image(const CodeUnit& unit, const CodeTarget& target);

// Why some source files cannot run there.
struct ArchMismatch {
  Reason code = Reason::missing_arch;  // or ptx_too_new
  std::string reason;                  // what they have, and what the device needs
  bool every_file = false;             // no file can run
};

std::optional<ArchMismatch> find_arch_mismatch(const std::vector<CodeUnit>& units,
                                               const CodeTarget& target);

}  // namespace opsweep
