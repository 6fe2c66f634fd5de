#include "reports/gate_index.hpp"

#include <fmt/core.h>

#include <tuple>

#include "core/text.hpp"

namespace opsweep {

KernelIndex index_runs(const std::vector<Run>& runs) {
  const auto coverage = [](const IndexedKernel& one) {
    return std::tuple(one.checked, one.swept, one.results->tier.empty(), one.kernel->cases);
  };
  KernelIndex index;
  for (const Run& run : runs) {
    DeviceKernels& device = index[device_label(run.results.device)];
    for (const KernelResult& kernel : run.results.kernels) {
      if (kernel.name.empty()) continue;  // an operator that had no kernel
      const bool swept = was_swept(run.results, kernel);
      IndexedKernel next{&kernel, &run.results, swept, swept && has_judged_cases(kernel), {}};
      IndexedKernel& known = device[kernel.title()];
      if (known.kernel == nullptr || coverage(next) > coverage(known)) {
        next.causes = std::move(known.causes);
        known = std::move(next);
      }
      for (const Finding& finding : kernel.findings)
        known.causes[finding.cause] = std::max(known.causes[finding.cause], finding.count);
    }
  }
  return index;
}

bool was_swept(const Results& results, const KernelResult& kernel) {
  if (results.device.kind == DeviceKind::none) return false;
  const std::string command = lower(trim(results.command));
  if (command == "flaky") {
    return std::ranges::any_of(kernel.rates,
                               [](const Rate& rate) { return rate.over == Rate::Over::seeds; });
  }
  return command.empty() || command == "run" || command == "merge";
}

bool has_judged_cases(const KernelResult& kernel) {
  if (!kernel.findings.empty()) return true;
  // A file may leave out both counts, so a zero in one says nothing.
  const bool none_judged = kernel.errors.judged == 0 && kernel.errors.not_judged > 0;
  return kernel.status == Status::pass && kernel.reason_code.empty() && kernel.cases > 0 &&
         !none_judged;
}

bool is_lone_shard(const Results& results) {
  return !results.shard.empty() && parse_unsigned(trim(split(results.shard, '/').back())) != 1;
}

Remark kernel_remark(const std::string& code, const std::string& device, const KernelResult& kernel,
                     const std::string& rest, const std::string& cause) {
  return {code,   fmt::format("{} on {} {}", kernel.title(), device, rest),
          device, kernel.title(),
          cause,  kernel.name.empty() ? kernel.op : kernel.name};
}

}  // namespace opsweep
