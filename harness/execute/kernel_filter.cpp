#include "harness/execute/kernel_filter.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace opsweep {

bool KernelFilter::admits_name(const KernelEntry& kernel) const {
  const auto matches = [&](const std::string& glob) { return glob_matches(glob, kernel.name); };
  return names.empty() || std::ranges::any_of(names, matches);
}

bool KernelFilter::admits(const KernelEntry& kernel) const {
  // A single dtype also selects the pairs that start from it.
  return (dtypes.empty() || dtypes.contains(kernel.dtype) || dtypes.contains(kernel.dtype.input)) &&
         admits_name(kernel);
}

std::vector<std::string> KernelFilter::unmatched(const std::vector<KernelEntry>& kernels) const {
  std::vector<std::string> globs = names;
  for (const KernelEntry& kernel : kernels)
    std::erase_if(globs, [&](const std::string& glob) { return glob_matches(glob, kernel.name); });
  return globs;
}

void KernelFilter::require_matches(const std::vector<KernelEntry>& kernels) const {
  const std::vector<std::string> globs = unmatched(kernels);
  if (globs.empty()) return;
  std::set<std::string> known;
  for (const KernelEntry& kernel : kernels) known.insert(kernel.name);
  throw NoVerdict(Reason::no_kernel, unknown("kernel", globs[0], {known.begin(), known.end()}));
}

}  // namespace opsweep
