#include "harness/doctor/coverage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/operator.hpp"
#include "core/text.hpp"

namespace opsweep::doctor {
namespace {

using Words = std::vector<std::string>;
using DTypesByOperator = std::map<const Operator*, std::set<DTypes>>;

// "mod (f16 f64)", for each operator that is implemented, but not in a dtype that is `wanted`.
Words gaps(const Catalogue& catalogue, const DTypesByOperator& implemented,
           const std::function<bool(DTypes)>& wanted) {
  Words all;
  for (const Operator* op : catalogue.all()) {
    if (!implemented.contains(op)) continue;
    Words missing;
    for (const DTypes dtype : op->dtypes) {
      if (wanted(dtype) && !implemented.at(op).contains(dtype))
        missing.emplace_back(name_of(dtype));
    }
    if (!missing.empty()) all.push_back(fmt::format("{} ({})", op->name, join(missing, " ")));
  }
  return all;
}

Checks check_requested(const std::vector<KernelEntry>& kernels, const Catalogue& catalogue,
                       const Request& request) {
  Checks checks;
  DTypesByOperator named;
  for (const KernelEntry& kernel : kernels) {
    if (request.filter.admits_name(kernel)) named[kernel.op].insert(kernel.dtype);
  }
  for (const std::string& glob : request.filter.unmatched(kernels)) {
    checks.push_back(problem("coverage", Blame::build, Reason::no_kernel,
                             fmt::format("no kernel is named '{}'", glob),
                             "`opsweep list` shows the names; see that its file is in the build"));
  }
  const Words missing =
      gaps(catalogue, named, [&](DTypes dtype) { return request.filter.dtypes.contains(dtype); });
  if (!missing.empty() ||
      (!named.empty() && std::ranges::none_of(kernels, [&](const KernelEntry& kernel) {
        return request.filter.admits(kernel);
      }))) {
    checks.push_back(
        problem("coverage", Blame::build, Reason::no_kernel, "--dtype asks for what has no kernel",
                "write the kernel, and name the dtype in its OPSWEEP_KERNEL", missing));
  }
  return checks;
}

}  // namespace

Checks check_coverage(const std::vector<KernelEntry>& kernels, const Catalogue& catalogue,
                      const Request& request) {
  DTypesByOperator implemented;
  for (const KernelEntry& kernel : kernels) implemented[kernel.op].insert(kernel.dtype);
  Words absent;
  for (const Operator* op : catalogue.all()) {
    if (!implemented.contains(op)) absent.push_back(op->name);
  }
  const Words partial = gaps(catalogue, implemented, [](DTypes) { return true; });

  Checks checks = check_requested(kernels, catalogue, request);
  if (!absent.empty()) {
    checks.push_back(
        note("coverage", "no kernel for " + counted(std::ssize(absent), "operator"), absent));
  }
  if (!partial.empty()) {
    checks.push_back(
        note("coverage", "no kernel for some dtypes of " + counted(std::ssize(partial), "operator"),
             partial));
  }
  if (checks.empty())
    checks.push_back(ok("coverage", "every operator has a kernel in every dtype"));
  return checks;
}

}  // namespace opsweep::doctor
