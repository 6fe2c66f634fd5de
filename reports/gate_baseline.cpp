#include "reports/gate_baseline.hpp"

#include <fmt/core.h>

#include "core/containers.hpp"
#include "core/text.hpp"

namespace opsweep {
namespace {

const IndexedKernel* find_kernel(const DeviceKernels& kernels, const std::string& title) {
  const auto found = kernels.find(title);
  return found == kernels.end() ? nullptr : &found->second;
}

// How the options of `now` check its kernels less strictly than those of `before`.
std::vector<std::string> weakened_options(const Results& before, const Results& now) {
  std::vector<std::string> phrases;
  if (now.tolerance && (!before.tolerance || now.tolerance->rtol > before.tolerance->rtol ||
                        now.tolerance->atol > before.tolerance->atol)) {
    phrases.push_back(
        fmt::format("now has --rtol {} --atol {}", now.tolerance->rtol, now.tolerance->atol));
  }
  for (const char* flag : {"--shape", "--attr", "--family"}) {
    const std::string pinned = lookup(now.options, flag);
    if (!pinned.empty() && pinned != lookup(before.options, flag))
      phrases.push_back(fmt::format("now has {} {}", flag, pinned));
  }
  if (now.tier != before.tier) {
    phrases.push_back(now.tier.empty() ? "no longer has --" + before.tier
                                       : "now has --" + now.tier);
  }
  if (before.sanitized && !now.sanitized && now.device.kind == DeviceKind::cuda)
    phrases.emplace_back("no longer has --sanitize");
  return phrases;
}

using Kind = Declaration::Kind;

// Any other declaration, a later release's too, is taken to ask less of the kernel.
bool strengthens(const Declaration& declaration) {
  return declaration.effect() == Declaration::Effect::widens ||
         declaration.kind == Kind::exact_quotient || declaration.kind == Kind::depth ||
         declaration == Declaration{Kind::ulps, {0}};
}

bool tightens(const Declaration& before, const Declaration& now) {
  if (now.kind != before.kind) return false;
  const bool same_output = (now.kind == Kind::output_ulps || now.kind == Kind::output_tolerance) &&
                           now.numbers.at(0) == before.numbers.at(0);
  return (same_output || now.kind == Kind::ulps || now.kind == Kind::tolerance) &&
         std::ranges::equal(now.numbers, before.numbers, std::less_equal());
}

double share_not_judged(const ErrorSummary& errors) {
  const double all = static_cast<double>(errors.judged) + static_cast<double>(errors.not_judged);
  return all == 0 ? 0 : static_cast<double>(errors.not_judged) / all;
}

double count_past(const ErrorSummary& errors, double edge) {
  double count = 0;
  for (std::size_t i = 0; i < fraction_edges.size(); ++i) {
    if (fraction_edges[i] >= edge) count += static_cast<double>(errors.histogram[i + 1]);
  }
  return count;
}

// Declarations that narrow or loosen the test and are new, and those that widened it and are gone.
// Here and below, each result is a phrase that follows the kernel's name.
std::vector<std::string> weakened_declarations(const std::vector<Declaration>& before,
                                               const std::vector<Declaration>& now) {
  std::vector<std::string> phrases;
  for (const Declaration& one : now) {
    const auto as_strong = [&](const Declaration& old) { return old == one || tightens(old, one); };
    if (!strengthens(one) && std::ranges::none_of(before, as_strong))
      phrases.push_back("now declares " + one.spelled());
  }
  for (const Declaration& old : before) {
    if (strengthens(old) && std::ranges::count(now, old) == 0)
      phrases.push_back("no longer declares " + old.spelled());
  }
  return phrases;
}

// This and crept_error allow for the chance differences between sweeps under different seeds.
std::optional<std::string> less_judged(const KernelResult& before, const KernelResult& now) {
  const double was = share_not_judged(before.errors);
  const double is = share_not_judged(now.errors);
  // One large case can hold a quarter of a sweep's results.
  if (is < was + 0.35) return std::nullopt;
  return fmt::format("left {:.0f}% of its results unjudged, against {:.0f}%", 100 * is, 100 * was);
}

std::optional<std::string> crept_error(const KernelResult& before, const KernelResult& now) {
  const ErrorSummary& was = before.errors;
  const ErrorSummary& is = now.errors;
  const double rise = is.max_bound_fraction - was.max_bound_fraction;
  if (was.judged == 0 || is.max_bound_fraction < 0.25 || !(rise >= 0.15)) return std::nullopt;
  std::string worst = fmt::format("uses up to {:.0f}% of its error bound, against {:.0f}%",
                                  100 * is.max_bound_fraction, 100 * was.max_bound_fraction);
  // The largest error is one result, which another seed or a longer sweep moves by chance. So the
  // share of results far into the bound must have grown as well.
  const double length = static_cast<double>(is.judged) / static_cast<double>(was.judged);
  for (const double edge : {0.75, 0.5, 0.25, 0.1}) {
    const double many = count_past(is, edge);
    const double few = count_past(was, edge);
    if (many < 10 || many < 10 * (few + 1) * length) continue;
    // One unlucky case puts a hundred results just past the lowest edge.
    if (edge < 0.25 && many < 0.01 * static_cast<double>(is.judged)) continue;
    return fmt::format("{}; {:.3g}% of its results use over {:.0f}%, against {:.3g}%", worst,
                       100 * many / static_cast<double>(is.judged), 100 * edge,
                       100 * few / static_cast<double>(was.judged));
  }
  // A single result is still reported if it jumps most of the way to the bound.
  if (is.max_bound_fraction >= 0.75 && rise >= 0.4 && length <= 4) return worst;
  return std::nullopt;
}

std::string reason_or_status(const KernelResult& kernel) {
  return kernel.reason_code.empty() ? name_of(kernel.status) : kernel.reason_code.text();
}

// One kernel of these results beside the baseline's.
struct KernelPair {
  const std::string& device;
  const IndexedKernel& before;
  const IndexedKernel& now;

  Remark remark(const char* code, const std::string& rest, const std::string& cause = {}) const {
    return kernel_remark(code, device, *now.kernel, rest, cause);
  }
};

// Gives whether anything was lost.
bool list_lost(const KernelPair& pair, bool same_device, std::vector<Remark>& lost) {
  if (!pair.before.checked || !pair.now.swept) return false;
  const KernelResult& before = *pair.before.kernel;
  const KernelResult& now = *pair.now.kernel;
  if (!pair.now.checked) {
    const std::string why = reason_or_status(now);
    lost.push_back(pair.remark("not_checked", "is no longer checked (" + why + ")", why));
    return true;
  }
  const std::size_t earlier = lost.size();
  for (const std::string& phrase : weakened_declarations(before.declarations, now.declarations))
    lost.push_back(pair.remark("declaration", phrase));
  for (const std::string& phrase : weakened_options(*pair.before.results, *pair.now.results))
    lost.push_back({"option", fmt::format("the sweep on {} {}", pair.device, phrase), pair.device});
  if (same_device && pair.before.results->tier == pair.now.results->tier) {
    if (now.cases < before.cases - before.cases / 2) {
      lost.push_back(pair.remark(
          "fewer_cases",
          fmt::format("ran {}, against {}", counted(now.cases, "case"), grouped(before.cases))));
    }
    if (const auto phrase = less_judged(before, now))
      lost.push_back(pair.remark("less_judged", *phrase));
  }
  return lost.size() > earlier;
}

// A fault that stops a case, or that accounts for others, keeps them from being seen.
bool could_hide(const IndexedKernel& now, Cause gone) {
  return !now.kernel->reason_code.empty() || std::ranges::any_of(now.causes, [&](const auto& one) {
    const Cause cause = one.first;
    return hides(cause, gone) || cause == Cause::crash || cause == Cause::timeout ||
           cause == Cause::launch_error || cause == Cause::out_of_bounds;
  });
}

void list_fixed(const KernelPair& pair, bool checked_less, GateVerdict& verdict) {
  if (!pair.now.checked) return;
  if (pair.before.swept && !pair.before.checked) {
    const std::string why = reason_or_status(*pair.before.kernel);
    verdict.fixed.push_back(pair.remark("checked_again", "is now checked, after " + why, why));
  }
  for (const auto& [cause, count] : pair.before.causes) {
    if (pair.now.causes.contains(cause)) continue;
    const std::string name = name_of(cause);
    if (checked_less || could_hide(pair.now, cause)) {
      verdict.lost_coverage.push_back(
          pair.remark("maybe_hidden",
                      fmt::format("no longer shows {}, which {} may hide", name,
                                  checked_less ? "the weaker check" : "another of its faults"),
                      name));
    } else {
      verdict.fixed.push_back(
          pair.remark("fixed",
                      fmt::format("no longer shows {} in {}; the baseline had it in {}", name,
                                  counted(pair.now.kernel->cases, "case"), grouped(count)),
                      name));
    }
  }
}

// A fraction of the bound means the same only under one bound and one choice of cases, and a wrong
// result says nothing of the error of the right ones.
void list_crept(const KernelPair& pair, std::vector<Remark>& crept) {
  if (!pair.before.checked || !pair.now.checked) return;
  if (!pair.before.causes.empty() || !pair.now.causes.empty()) return;
  const Results& before = *pair.before.results;
  const Results& now = *pair.now.results;
  if (!weakened_options(before, now).empty() || !weakened_options(now, before).empty()) return;
  if (const auto phrase = crept_error(*pair.before.kernel, *pair.now.kernel))
    crept.push_back(pair.remark("crept", *phrase));
}

void compare_device(const std::string& device, const DeviceKernels& kernels,
                    const DeviceKernels& baseline, bool same_device, GateVerdict& verdict) {
  for (const auto& [title, now] : kernels) {
    const IndexedKernel* before = find_kernel(baseline, title);
    if (before == nullptr)
      verdict.added.push_back(kernel_remark("new_kernel", device, *now.kernel, "is a new kernel"));
    // By cause and not by site, which is a source line and moves with every edit above it.
    for (const auto& [cause, count] : now.causes) {
      if (before != nullptr && before->causes.contains(cause)) continue;
      verdict.added.push_back(kernel_remark(
          "new_finding", device, *now.kernel,
          fmt::format("has a new finding, {}, in {}", name_of(cause), counted(count, "case")),
          name_of(cause)));
    }
    if (before == nullptr) continue;
    const KernelPair pair{device, *before, now};
    const bool checked_less = list_lost(pair, same_device, verdict.lost_coverage);
    if (!same_device) continue;
    list_fixed(pair, checked_less, verdict);
    list_crept(pair, verdict.crept);
  }
}

DeviceKernels on_any_device(const KernelIndex& index) {
  DeviceKernels all;
  for (const auto& [device, kernels] : index) {
    for (const auto& [title, one] : kernels) {
      IndexedKernel& known = all.try_emplace(title, one).first->second;
      known.causes.insert(one.causes.begin(), one.causes.end());
      known.swept = known.swept || one.swept;
    }
  }
  return all;
}

}  // namespace

std::vector<MissingKernel> compare_with_baseline(const KernelIndex& now,
                                                 const std::vector<Run>& baseline,
                                                 GateVerdict& verdict) {
  if (baseline.empty()) return {};
  for (const Run& run : baseline) {
    if (run.results.complete && !is_lone_shard(run.results) && !run.results.kernels.empty())
      continue;
    verdict.warnings.push_back(
        {"incomplete_baseline",
         fmt::format("the baseline '{}' is incomplete, so a loss may go unseen", run.path),
         device_label(run.results.device)});
  }
  const KernelIndex before = index_runs(baseline);
  for (const auto& [device, kernels] : now) {
    if (before.contains(device)) {
      compare_device(device, kernels, before.at(device), true, verdict);
      continue;
    }
    verdict.warnings.push_back(
        {"baseline_device",
         fmt::format("the baseline has no results from {}, so nothing there can count as fixed, "
                     "and errors are not compared",
                     device),
         device});
    compare_device(device, kernels, on_any_device(before), false, verdict);
  }

  std::vector<MissingKernel> missing;
  const DeviceKernels anywhere = on_any_device(now);
  for (const auto& [device, kernels] : before) {
    // Arrays from files have no kernel to lose.
    if (device == name_of(DeviceKind::none)) continue;
    const bool matched = now.contains(device);
    if (!matched) {
      verdict.lost_coverage.push_back(
          {"device_gone", fmt::format("only the baseline has results from {}", device), device});
    }
    for (const auto& [title, old] : kernels) {
      const IndexedKernel* found = find_kernel(matched ? now.at(device) : anywhere, title);
      if (found != nullptr && (found->swept || !old.swept)) continue;
      missing.push_back(
          {old.kernel,
           kernel_remark("missing", device, *old.kernel,
                         "is in the baseline and missing from these results", "missing")});
      verdict.lost_coverage.push_back(kernel_remark("kernel_gone", device, *old.kernel, "is gone"));
    }
  }
  return missing;
}

}  // namespace opsweep
