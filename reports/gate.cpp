#include "reports/gate.hpp"

#include <fmt/core.h>

#include <set>

#include "core/text.hpp"
#include "reports/gate_baseline.hpp"
#include "reports/policy.hpp"

namespace opsweep {
namespace {

constexpr std::chrono::days notice_of_expiry{7};

// ": " and the first line, which for a compiler's output is the one that matters.
std::string detail(const std::string& text) {
  return text.empty() ? "" : fmt::format(": {:.300}", text.substr(0, text.find('\n')));
}

// Makes each one line, and drops repeats, which the same results given twice would bring.
void normalize(std::vector<Remark>& remarks) {
  for (Remark& remark : remarks) std::ranges::replace(remark.text, '\n', ' ');
  std::set<std::string> seen;
  std::erase_if(remarks, [&](const Remark& remark) { return !seen.insert(remark.text).second; });
}

class Gate {
 public:
  Gate(const Policy& policy, std::chrono::year_month_day today)
      : policy_(policy), today_(today), used_(policy.waivers.size()) {}

  GateVerdict decide(const std::vector<Run>& runs, const std::vector<Run>& baseline) {
    const KernelIndex index = index_runs(runs);
    for (const Run& run : runs) check_run(run);
    check_devices(index);
    for (const Run& run : runs) {
      // With one run for each device, the device says which run is meant.
      const std::string where = runs.size() > index.size() ? " [" + run.path + "]" : "";
      for (const KernelResult& kernel : run.results.kernels) check_kernel(run, kernel, where);
    }
    check_cases(index);
    for (const MissingKernel& missing : compare_with_baseline(index, baseline, verdict_))
      reject(*missing.kernel, missing.remark);
    check_waivers();
    for (auto* list : {&verdict_.reasons, &verdict_.warnings, &verdict_.added, &verdict_.fixed,
                       &verdict_.lost_coverage, &verdict_.crept}) {
      normalize(*list);
    }
    return std::move(verdict_);
  }

 private:
  bool lists_device(const std::string& device) const {
    return std::ranges::any_of(
        policy_.devices, [&](const std::string& word) { return covers_device(word, device); });
  }

  // Shuts the gate, unless a waiver names the remark's cause or else `status`.
  void reject(const KernelResult& kernel, const Remark& remark, std::string_view status = {}) {
    const Waiver* longest = nullptr;
    for (std::size_t i = 0; i < policy_.waivers.size(); ++i) {
      const Waiver& waiver = policy_.waivers[i];
      if (waiver.expires < today_ || (waiver.cause != remark.cause && waiver.cause != status) ||
          (!waiver.device.empty() && !covers_device(waiver.device, remark.device)) ||
          !waiver.kernels.matches(kernel)) {
        continue;
      }
      used_[i] = true;
      if (longest == nullptr || waiver.expires > longest->expires) longest = &waiver;
    }
    if (longest == nullptr) {
      verdict_.reasons.push_back(remark);
    } else if (waived_.insert({remark.device, remark.kernel, remark.cause}).second) {
      verdict_.waived.push_back({remark.device, remark.kernel, remark.cause, longest->reason,
                                 date_text(longest->expires), remark.name});
    }
  }

  void check_run(const Run& run) {
    const Results& results = run.results;
    const std::string device = device_label(results.device);
    const auto remark = [&](const char* code, const std::string& rest) {
      return Remark{code, fmt::format("the results in '{}' {}", run.path, rest), device};
    };
    auto& reasons = verdict_.reasons;
    if (!results.complete)
      reasons.push_back(remark("incomplete", "are incomplete" + detail(results.unfinished)));
    if (is_lone_shard(results)) {
      reasons.push_back(remark("unmerged_shard", fmt::format("are incomplete: they are shard {} "
                                                             "alone; merge the shards first",
                                                             results.shard)));
    }
    if (results.kernels.empty()) reasons.push_back(remark("no_kernels", "hold no kernel"));
    if (results.device.kind == DeviceKind::sim && !lists_device(device)) {
      reasons.push_back(remark(
          "simulator", fmt::format(R"(are from the simulator, which counts only where a )"
                                   R"(policy's "devices" lists "sim"{})",
                                   device == "sim" ? "" : fmt::format(R"( or "{}")", device))));
    } else if (!policy_.devices.empty() && !lists_device(device) &&
               results.device.kind != DeviceKind::none) {
      verdict_.warnings.push_back(remark(
          "unlisted_device", fmt::format("are from {}, which the policy does not list", device)));
    }
    const auto swept = [&](const KernelResult& kernel) { return was_swept(results, kernel); };
    if (!results.kernels.empty() && std::ranges::none_of(results.kernels, swept)) {
      verdict_.warnings.push_back(remark(
          "not_a_sweep", "are not from a sweep, so their faults count and their passes do not"));
    }
    if (results.tolerance) {
      verdict_.warnings.push_back(remark(
          "tolerance", fmt::format("were judged with --rtol {} --atol {}, not the derived bounds",
                                   results.tolerance->rtol, results.tolerance->atol)));
    }
  }

  void check_kernel(const Run& run, const KernelResult& kernel, const std::string& where) {
    const std::string device = device_label(run.results.device);
    const auto remark = [&](const char* code, const std::string& rest, const std::string& cause) {
      return kernel_remark(code, device, kernel, rest + where, cause);
    };
    for (const Finding& finding : kernel.findings) {
      const bool flaky = kernel.status == Status::flaky || finding.is_flaky();
      reject(kernel, remark(flaky ? "flaky" : "failed",
                            fmt::format("{} with {}{}{}", flaky ? "is flaky" : "failed",
                                        name_of(finding.cause),
                                        finding.source.empty() ? "" : " at " + finding.source,
                                        detail(finding.message.text())),
                            name_of(finding.cause)));
    }
    const bool failed = kernel.status == Status::fail || kernel.status == Status::flaky;
    // No waiver applies, since there is no cause for it to name.
    if (kernel.findings.empty() &&
        (failed || (kernel.failed_cases > 0 && has_judged_cases(kernel)))) {
      const bool flaky = kernel.status == Status::flaky;
      verdict_.reasons.push_back(
          remark(flaky ? "flaky" : "failed",
                 fmt::format("{}, and no finding says why", flaky ? "is flaky" : "failed"), ""));
    }

    const bool swept = was_swept(run.results, kernel);
    const std::string code = kernel.reason_code.text();
    const std::string why = (code.empty() ? "" : " (" + code + ")") + detail(kernel.reason.text());
    // A code that is spelt like a cause must not let that cause's waiver cover this as well.
    const auto cause = [&](const char* status) {
      return code.empty() || find_named<Cause>(code) ? status : code;
    };
    if (kernel.status == Status::skipped) {
      // A seed that a kernel does not take is no gap in that kernel's checks.
      if (!swept && kernel.reason_code == Reason::not_applicable) return;
      reject(kernel, remark("skipped", "was skipped" + why, cause("skipped")), "skipped");
    } else if (failed && !code.empty()) {
      reject(kernel, remark("stopped_early", "was stopped early" + why, cause("error")), "error");
    } else if (kernel.status == Status::error || !code.empty()) {
      reject(kernel, remark("errored", "ended in an error" + why, cause("error")), "error");
    } else if (!failed && swept && !has_judged_cases(kernel)) {
      verdict_.reasons.push_back(
          remark("empty_pass", "is marked as passed with nothing judged", ""));
    }
  }

  void check_devices(const KernelIndex& index) {
    // The kernels that were checked on each device that the release depends on.
    std::map<std::string, std::vector<const KernelResult*>> checked;
    for (const std::string& word : policy_.devices) checked[word];
    for (const auto& [device, kernels] : index) {
      for (const auto& [title, one] : kernels) {
        if (!one.checked) continue;
        if (policy_.devices.empty()) checked[device];
        for (auto& [word, list] : checked) {
          if (covers_device(word, device)) list.push_back(one.kernel);
        }
      }
    }
    if (checked.empty())
      verdict_.reasons.push_back({"nothing_checked", "no sweep checked any kernel"});
    for (const auto& [device, kernels] : checked) {
      if (kernels.empty()) {
        verdict_.reasons.push_back(
            {"missing_device",
             fmt::format("the policy requires {}, and no sweep checked a kernel there", device),
             device});
        continue;
      }
      for (const KernelPattern& pattern : policy_.require) {
        if (std::ranges::any_of(kernels, [&](const auto* one) { return pattern.matches(*one); }))
          continue;
        verdict_.reasons.push_back(
            {"required",
             fmt::format("the policy requires {}, and no such kernel was checked on {}",
                         pattern.text(), device),
             device, pattern.text()});
      }
    }
  }

  // Runs are not added up, since two of them may hold the same cases.
  void check_cases(const KernelIndex& index) {
    for (const auto& [device, kernels] : index) {
      for (const auto& [title, one] : kernels) {
        if (!one.checked || one.kernel->cases >= policy_.min_cases) continue;
        const std::string rest =
            fmt::format("ran {}, and the policy's min_cases is {}",
                        counted(one.kernel->cases, "case"), grouped(policy_.min_cases));
        reject(*one.kernel, kernel_remark("min_cases", device, *one.kernel, rest,
                                          name_of(Reason::too_few_cases)));
      }
    }
  }

  void check_waivers() {
    for (std::size_t i = 0; i < policy_.waivers.size(); ++i) {
      const Waiver& waiver = policy_.waivers[i];
      const auto remark = [&](const char* code, const std::string& rest) {
        return Remark{
            code,
            fmt::format("the waiver of {} for {}{} (waivers[{}]) {}{}", waiver.cause,
                        waiver.kernels.text(), waiver.device.empty() ? "" : " on " + waiver.device,
                        i, rest, detail(waiver.reason)),
            waiver.device,
            waiver.kernels.text(),
            waiver.cause,
            waiver.kernels.text()};
      };
      const std::string date = date_text(waiver.expires);
      if (waiver.expires < today_) {
        verdict_.reasons.push_back(remark("expired_waiver", "expired after " + date));
      } else if (!used_[i]) {
        verdict_.warnings.push_back(remark("unused_waiver", "is unused"));
      } else if (std::chrono::sys_days(waiver.expires) - std::chrono::sys_days(today_) <
                 notice_of_expiry) {
        verdict_.warnings.push_back(remark("expiring_waiver", "has its last day on " + date));
      }
    }
  }

  const Policy& policy_;
  std::chrono::year_month_day today_;
  std::vector<bool> used_;  // by waiver
  std::set<std::array<std::string, 3>> waived_;
  GateVerdict verdict_;
};

}  // namespace

GateVerdict decide_gate(const std::vector<Run>& runs, const std::vector<Run>& baseline,
                        const Policy& policy, std::chrono::year_month_day today) {
  return Gate(policy, today).decide(runs, baseline);
}

}  // namespace opsweep
