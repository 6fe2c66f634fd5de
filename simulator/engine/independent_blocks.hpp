// Runs a large launch on several threads, with the same outputs and findings as on one.
#pragma once

#include "simulator/engine/checkers/checkers.hpp"
#include "simulator/engine/machine/launch.hpp"

namespace opsweep::sim {

// Whether a launch is worth sharing out, and its blocks have no means to wait for each other.
bool has_independent_blocks(const Program& program, const LaunchConfig& config);

// Each block runs from start to end under a schedule of its own, so it does the same on any thread.
// Threads take blocks with checkers of their own. If one of those has anything to report, or two
// threads turn out to share bytes that one of them wrote, memory is put back and the launch runs
// again on the calling thread. The context's observers start with those of `checker_set`.
void run_independent_blocks(const Program& program, RegisterPool& registers,
                            const LaunchConfig& config, std::span<std::byte> parameters,
                            const LaunchContext& context, CheckerSet checker_set, unsigned threads);

}  // namespace opsweep::sim
