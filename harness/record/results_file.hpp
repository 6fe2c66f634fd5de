// results.json on disk.
#pragma once

#include "harness/system/files.hpp"
#include "reports/results.hpp"

namespace opsweep {

// From a folder that holds results.json, or from such a file. Throws BadInput, which names the file
// and the place.
Results read_results(const Path& path);

// Until the next write, the results that are in the folder read as incomplete. A command that fails
// or is killed before it writes must not leave them to be gated as its own, nor destroy them.
void mark_superseded(const Path& folder);

// Gives the file's path.
Path write_results(const Path& folder, const Results& results);

}  // namespace opsweep
