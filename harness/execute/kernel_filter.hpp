// --kernel and --dtype. An empty list admits everything.
#pragma once

#include "harness/execute/plugin.hpp"

namespace opsweep {

struct KernelFilter {
  std::vector<std::string> names;  // globs
  std::set<DTypes> dtypes;

  bool admits_name(const KernelEntry& kernel) const;
  bool admits(const KernelEntry& kernel) const;

  // The globs that match none of these.
  std::vector<std::string> unmatched(const std::vector<KernelEntry>& kernels) const;

  // Throws NoVerdict if there is such a glob.
  void require_matches(const std::vector<KernelEntry>& kernels) const;
};

}  // namespace opsweep
