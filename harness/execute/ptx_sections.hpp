// The PTX that a plugin carries for the simulator, as opsweep_sim_add_ptx describes it.
// cmake/embed_ptx.cmake writes the same sections.
#pragma once

#include <vector>

#include "harness/system/files.hpp"

namespace opsweep {

struct PtxSections {
  std::string main;      // .opsweep_ptx: the newest PTX that an sm_80 runs, or else the oldest
  std::string variants;  // .opsweep_ptx_variants: the same file's PTX for later targets
};

// From the output of `nvcc --dryrun`, and the PTX files that the real run kept.
PtxSections ptx_sections(std::string_view dry_run, std::vector<Path> kept_ptx);

// The newest .target in some PTX files: 90 for sm_90a, and 0 where there is none.
int newest_target(std::string_view ptx);

}  // namespace opsweep
