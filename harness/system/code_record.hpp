// What opsweep's own sections in a plugin say of its device code. Both are lines of text:
//
//   source mine.cu      starts a source file
//   elf 90a             machine code
//   ptx 80 9.0          PTX, and its version
//   virtual 13.0 750,800    nvcc's release and __CUDA_ARCH_LIST__; what was kept is not known
//
// A build by opsweep writes .opsweep_code for each file with kernels (execute/record_code.cpp and
// cmake/record_code.cmake). <opsweep/kernel.hpp> writes .opsweep_archs for each that includes it.
#pragma once

#include "harness/system/device_code.hpp"
#include "harness/system/elf_file.hpp"

namespace opsweep {

// From "90a" and "9.0", with no version for machine code. Throws BadInput.
DeviceCode parse_image(std::string_view architecture, std::optional<std::string_view> ptx_version);

// Throws BadInput for a line that it does not understand.
std::vector<CodeUnit> parse_code_record(std::string_view text);

// Each gives nothing where its section is absent or damaged.
std::optional<std::vector<CodeUnit>> build_record(const ElfFile& plugin);
std::optional<std::vector<CodeUnit>> header_record(const ElfFile& plugin);

}  // namespace opsweep
