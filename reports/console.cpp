#include "reports/console.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/containers.hpp"
#include "core/text.hpp"
#include "reports/mutation.hpp"

namespace opsweep {
namespace {

constexpr const char* red = "1;31";
constexpr const char* green = "32";
constexpr const char* yellow = "1;33";
constexpr const char* faint = "2";

// Each line of `text` on a row of its own, with the label before the first. "" for blank text.
std::string labelled(std::string label, std::string_view text, TextStyle style) {
  if (trim(text).empty()) return {};
  std::string rows;
  for (const std::string& line : split(printable(text), '\n')) {
    rows += fmt::format("  {}{}\n", style.paint(faint, fmt::format("{:<10}", label)), line);
    label.clear();
  }
  return rows;
}

std::string title(const KernelResult& kernel, const std::string& dtypes) {
  if (kernel.name.empty()) return printable(kernel.op);
  const std::string op = kernel.name == kernel.op ? "" : kernel.op + ", ";
  return printable(fmt::format("{} ({}{})", kernel.name, op, dtypes));
}

void add_numbers(std::vector<Detail>& details, const Finding& finding) {
  std::vector<std::pair<const char*, Number>> numbers;
  numbers.reserve(finding.inputs.size() + finding.batches.size() + 2);
  for (const Number& input : finding.inputs)
    numbers.emplace_back(numbers.empty() ? "input" : "", input);
  if (finding.expected) numbers.emplace_back("expected", *finding.expected);
  if (finding.got) numbers.emplace_back("got", *finding.got);
  for (const RowResult& row : finding.batches) numbers.emplace_back("got", row.result);
  std::size_t name_width = 0;
  std::size_t decimal_width = 0;
  for (const auto& [label, number] : numbers) {
    name_width = std::max(name_width, number.name.size());
    decimal_width = std::max(decimal_width, number.decimal.size());
  }
  for (const auto& [label, number] : numbers) {
    details.push_back({label, fmt::format("{:<{}} = {:<{}}  {}", number.name, name_width,
                                          number.decimal, decimal_width, number.hex)});
  }
  auto line = details.end() - std::ssize(finding.batches);
  for (const RowResult& row : finding.batches) {
    (line++)->text += fmt::format("  at position {} in a batch of {}", grouped(row.position),
                                  grouped(row.batch_size));
  }
}

std::string error_text(const Mismatch::Error& error) {
  const std::string ulps = error.ulps >= 1000 && error.ulps < 1e9
                               ? grouped(std::llround(error.ulps))
                               : fmt::format("{:.3g}", error.ulps);
  const bool exact = error.rtol == 0 && error.atol == 0;
  // Beside an exact zero, a count of ULP says nothing.
  return fmt::format("{:.3g}{} against rtol {:.3g}, atol {:.3g}{}", error.absolute,
                     error.ulps < 1e18 ? " (" + ulps + " ULP)" : "", error.rtol, error.atol,
                     exact ? ": only the rounded exact result passes" : "");
}

std::string seen_text(const KernelResult& kernel, const Finding& finding) {
  const std::string cases =
      fmt::format("{} of {}", grouped(finding.count), counted(kernel.all_cases(), "case"));
  std::string text =
      finding.elements > 0 ? counted(finding.elements, "element") + " in " + cases : "in " + cases;
  if (!finding.sanitizer.empty()) text = "by compute-sanitizer's " + finding.sanitizer;
  if (finding.is_flaky()) {
    text += fmt::format("; {} of {} on the same input failed", finding.reruns_failed,
                        counted(finding.reruns, "rerun"));
  }
  return text;
}

std::string passed_text(const std::vector<const KernelResult*>& passed, TextStyle style) {
  std::vector<std::string> dtypes;
  std::int64_t cases = 0;
  ErrorSummary errors;
  for (const KernelResult* kernel : passed) {
    dtypes.push_back(kernel->dtype);
    cases += kernel->cases + kernel->recorded_cases;
    errors.add(kernel->errors);
  }
  const std::string accuracy =
      errors.atol_needed == 0 && errors.max_bound_fraction == 0
          ? (errors.max_ulps == 0 ? "exact" : "correctly rounded")
          : fmt::format("at worst {:.0f}% of the bound", 100 * errors.max_bound_fraction);
  const double total = std::max<double>(errors.judged + errors.not_judged, 1);
  const double share = 100 * errors.not_judged / total;
  const std::string unjudged = share < 0.5 ? "" : fmt::format(", {:.0f}% not judged", share);
  return fmt::format("{} {}: {}, {}{}\n", style.paint(green, "pass"),
                     title(*passed[0], join(dtypes, " ")), counted(cases, "case"), accuracy,
                     unjudged);
}

// Of all the dtypes together.
std::string sizes_row(const std::vector<const KernelResult*>& passed, TextStyle style) {
  KernelTotals all;
  for (const KernelResult* kernel : passed) {
    all.sizes.add(kernel->sizes);
    all.guided_cases += kernel->guided_cases;
  }
  return passed[0]->asked_for ? labelled("sizes", tested_text(all), style) : "";
}

std::string rates_text(const KernelResult& kernel, TextStyle style) {
  constexpr const char* behaviours[] = {"is bit-stable", "varies within the bound", "is flaky",
                                        "always fails"};
  if (kernel.rates.empty()) return {};
  std::string text = fmt::format("rates of {}\n", title(kernel, kernel.dtype));
  for (const Rate& rate : kernel.rates) {
    text += labelled(name_of(rate.over), rate_text(rate), style);
    if (rate.over == Rate::Over::reruns)
      text += labelled("", rate.case_name + " " + behaviours[static_cast<int>(rate.behaviour())],
                       style);
  }
  if (kernel.rates[0].simulated)
    text += labelled(
        "note", "these rates are over simulated schedules, and are not those of hardware", style);
  return text;
}

std::string mutation_text(const KernelResult& kernel, TextStyle style) {
  if (!kernel.mutation) return {};
  std::string text =
      fmt::format("score of {}: {}\n", title(kernel, kernel.dtype), score_text(*kernel.mutation));
  for (const Detail& detail : details_of(*kernel.mutation, style.spelling))
    text += labelled(detail.label, detail.text, style);
  return text;
}

}  // namespace

const char* status_word(Status status) {
  constexpr const char* words[] = {"passed", "failed", "flaky", "skipped", "without a verdict"};
  return words[static_cast<int>(status)];
}

std::string describe(const DeviceInfo& device) {
  if (device.kind == DeviceKind::none) return "arrays from files";
  if (device.kind == DeviceKind::sim) return fmt::format("the simulator ({})", device.arch);
  if (device.kind == DeviceKind::cpu) return "the CPU";
  if (device.kind == DeviceKind::other) return device.name;
  if (device.driver.empty())
    return fmt::format("{} (cuda:{}, {})", device.name, device.index, device.arch);
  return fmt::format("{} (cuda:{}, {}, CUDA driver {})", device.name, device.index, device.arch,
                     device.driver);
}

std::string patterns_text(const KernelResult& kernel) {
  const auto [tried, all] = kernel.patterns;
  if (tried == 0) return {};
  const auto& worst = kernel.worst_input;
  return fmt::format(
      "{}: {} {} tried; {}", kernel.dtype, tried == all ? "all" : grouped(tried) + " of",
      grouped(all),
      worst ? fmt::format("at worst {:.4g} ULP, at {} = {} ({})", kernel.errors.max_ulps,
                          worst->name, worst->decimal, worst->hex)
            : "no error");
}

std::string tested_text(const KernelTotals& totals) {
  if (totals.guided_cases == 0) return sizes_text(totals.sizes);
  return fmt::format("{}; {}", sizes_text(totals.sizes),
                     counted(totals.guided_cases, "guided case"));
}

std::string percent(double share) {
  // Three digits would round 99.96% up to certainty.
  return share > 0.999 && share < 1 ? fmt::format("{:.6g}%", 100 * share)
                                    : fmt::format("{:.3g}%", 100 * share);
}

std::string rate_text(const Rate& rate) {
  const Interval interval = interval_95(rate.failures, rate.runs);
  const std::string count =
      fmt::format("{} of {} failed", grouped(rate.failures), grouped(rate.runs));
  if (rate.failures == 0) {
    return fmt::format("{}, which rules out a rate above {} (95% interval)", count,
                       percent(interval.high));
  }
  return fmt::format("{}: {} (95% interval {} to {})", count,
                     percent(static_cast<double>(rate.failures) / rate.runs), percent(interval.low),
                     percent(interval.high));
}

std::vector<Detail> details_of(const KernelResult& kernel, const Finding& finding,
                               Spelling spelling) {
  std::vector<Detail> details;
  using enum Detail::Kind;
  const auto add = [&](const char* label, std::string_view text, Detail::Kind kind = data) {
    if (!trim(text).empty()) details.push_back({label, std::string(text), kind});
  };
  add("cause", finding.message.text(spelling), prose);
  add("at", finding.source);
  add(finding.cause == Cause::uninitialized_read ? "read at" : "and at", finding.other_source);
  add_numbers(details, finding);
  add("quotient", finding.quotient);
  if (finding.origin) add("made at", finding.origin->source + ": " + finding.origin->message);
  if (finding.error) add("error", error_text(*finding.error));
  add("tensors", finding.tensors);
  add("output", trim(finding.output));
  add("stack", join(finding.backtrace, "\n"));
  add("seen", seen_text(kernel, finding), prose);
  if (finding.gpu) add("gpu", fmt::format("cuda:{}", *finding.gpu));
  if (!finding.case_name.empty()) {
    const std::string shrunk =
        finding.shrunk_elements < finding.case_elements
            ? fmt::format(", shrunk from {} to {}", counted(finding.case_elements, "element"),
                          grouped(finding.shrunk_elements))
            : "";
    add("case", finding.case_name + shrunk);
  }
  add("note", join(texts_of(finding.notes, spelling), "\n"), prose);
  add("declared", spelled(kernel.declarations, spelling));
  if (finding.accepted_by)
    add("accept", "if it is meant, declare " + finding.accepted_by->spelled(spelling), prose);
  add("replay", finding.replay, command);
  return details;
}

std::string finding_text(const KernelResult& kernel, const Finding& finding, TextStyle style) {
  std::string text =
      fmt::format("{} {}: {}\n", style.paint(red, finding.is_flaky() ? "FLAKY" : "FAIL"),
                  title(kernel, kernel.dtype), style.paint(red, name_of(finding.cause)));
  for (const Detail& detail : details_of(kernel, finding, style.spelling))
    text += labelled(detail.label, detail.text, style);
  return text;
}

std::string kernel_text(std::span<const KernelResult> dtypes, TextStyle style, bool every_input) {
  std::vector<const KernelResult*> passed;
  std::string remarks;
  std::string rest;
  for (const KernelResult& kernel : dtypes) {
    if (kernel.status == Status::pass) {
      if (passed.empty() && kernel.asked_for)
        remarks += labelled("declared", spelled(kernel.declarations, style.spelling), style);
      passed.push_back(&kernel);
      if (kernel.asked_for || every_input)
        remarks += labelled("inputs", patterns_text(kernel), style);
      for (const std::string& note : texts_of(kernel.notes, style.spelling))
        remarks += labelled("note", kernel.dtype + ": " + note, style);
    }
    for (const Finding& finding : kernel.findings) {
      rest += "\n" + finding_text(kernel, finding, style);
    }
    if (!kernel.findings.empty()) rest += "\n";
    if (!kernel.findings.empty() && every_input) rest += patterns_text(kernel) + "\n";
    rest += rates_text(kernel, style) + mutation_text(kernel, style);
    if (!kernel.reason.empty()) {
      const std::string word = kernel.findings.empty() ? name_of(kernel.status) : "stopped";
      rest +=
          fmt::format("{} {}: {} [{}]\n", style.paint(yellow, word), title(kernel, kernel.dtype),
                      printable(kernel.reason.text(style.spelling)), kernel.reason_code.text());
    }
  }
  return (passed.empty() ? "" : passed_text(passed, style) + sizes_row(passed, style) + remarks) +
         rest;
}

std::string coverage_text(const Results& results, TextStyle style) {
  constexpr std::size_t most_ranges = 12;
  constexpr std::size_t most_kernels = 4;
  const Coverage& coverage = results.coverage;
  if (coverage.empty() || std::ranges::none_of(results.kernels, &KernelResult::asked_for))
    return {};
  const std::string kernels = never_launched_text(coverage, most_kernels);
  return fmt::format("coverage: {}\n", coverage_text(coverage)) +
         labelled("not run", unreached_text(coverage, most_ranges), style) +
         labelled("kernels", kernels.empty() ? "" : "never launched: " + kernels, style);
}

std::string environment_text(const Results& results) {
  std::vector<std::string> variables;
  variables.reserve(results.environment.size());
  for (const auto& [name, value] : results.environment)
    variables.push_back(fmt::format("{}={}", name, value));
  return join(variables, " ");
}

std::string seeds_text(const SeedCounts& seeds) {
  if (seeds.empty()) return {};
  std::string text = fmt::format(
      "replayed {}{} in '{}'", seeds.replayed < seeds.files ? grouped(seeds.replayed) + " of " : "",
      counted(seeds.files, "seed file"), seeds.folder);
  if (seeds.not_applicable > 0) {
    text += fmt::format("; {} no longer {} to any kernel here", grouped(seeds.not_applicable),
                        seeds.not_applicable == 1 ? "applies" : "apply");
  }
  if (const std::int64_t rest = seeds.files - seeds.replayed - seeds.not_applicable; rest > 0)
    text += fmt::format("; the sweep left out {}", grouped(rest));
  return text;
}

std::string summary_text(const Results& results, TextStyle style) {
  std::map<Status, int> counts;
  for (const KernelResult& kernel : results.kernels) ++counts[kernel.status];
  const auto parts = map_to_vector(counts, [](const auto& count) {
    return fmt::format("{} {}", count.second, status_word(count.first));
  });
  const int code = exit_code(results);
  return style.paint(code == exit_passed     ? green
                     : code == exit_findings ? red
                                             : yellow,
                     counted(std::ssize(results.kernels), "kernel") + ": " + join(parts, ", "));
}

}  // namespace opsweep
