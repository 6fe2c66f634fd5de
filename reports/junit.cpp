#include <fmt/core.h>

#include <set>

#include "core/text.hpp"
#include "reports/documents.hpp"
#include "reports/markup.hpp"

namespace opsweep {
namespace {

constexpr std::size_t most_entry_bytes = 8000;
constexpr std::size_t most_message_bytes = 300;

std::string message_of(const std::string& text) {
  return one_line(clipped(text, most_message_bytes));
}

// Jenkins and GitLab take "[[ATTACHMENT|path]]" in a test's output as a file to publish.
std::string without_attachments(std::string text) {
  for (std::size_t at = 0; (at = text.find("[[ATTACHMENT|", at)) != std::string::npos;)
    text.insert(at + 1, " ");
  return text;
}

struct TestOutcome {
  std::string element = {};  // "failure", "error" or "skipped"; none for a pass
  std::string type = {};
  std::string message = {};
  std::string text = {};  // GitLab shows this, and not the message
};

class Suite {
 public:
  explicit Suite(std::string name) : name_(std::move(name)) {}

  void add(const std::string& group, const std::string& name, const TestOutcome& outcome,
           const Markup& more = {}, double seconds = 0) {
    // Jenkins takes what precedes the last dot as a package.
    const std::string classname = name_ + "." + file_word(group);
    // GitLab drops all but one of the cases that share a name, and escaping can make two alike.
    std::string unique = message_of(name);
    for (int copy = 2; !names_.emplace(classname, unique).second; ++copy)
      unique = fmt::format("{} #{}", message_of(name), copy);
    Markup inner;
    if (!outcome.element.empty()) {
      inner =
          markup(R"(<{} type="{}" message="{}">{}</{}>)",
                 {outcome.element, file_word(outcome.type), message_of(outcome.message),
                  outcome.text.empty() ? clipped(outcome.message, most_entry_bytes) : outcome.text,
                  outcome.element});
    }
    cases_ += markup("<testcase classname=\"{}\" name=\"{}\" time=\"{}\">{}{}</testcase>\n",
                     {classname, unique, time_text(seconds), inner, more});
    ++outcomes_[outcome.element];
    seconds_ += seconds;
  }

  void add_property(const std::string& name, const std::string& value) {
    if (value.empty()) return;
    properties_ += markup("<property name=\"{}\" value=\"{}\"/>\n", {name, message_of(value)});
  }

  // Adds its counts to `totals`.
  Markup finish(const Markup& attributes, std::map<std::string, std::int64_t>& totals) {
    outcomes_["tests"] = std::ssize(names_);
    for (const auto& [element, count] : outcomes_) totals[element] += count;
    return markup(
        "<testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" "
        "time=\"{}\"{}>\n<properties>\n{}</properties>\n{}</testsuite>\n",
        {name_, outcomes_["tests"], outcomes_["failure"], outcomes_["error"], outcomes_["skipped"],
         time_text(seconds_), attributes, properties_, cases_});
  }

 private:
  static std::string time_text(double seconds) {
    return fmt::format("{:.3f}", std::isfinite(seconds) && seconds > 0 ? seconds : 0);
  }

  std::string name_;
  Markup properties_;
  Markup cases_;
  std::set<std::pair<std::string, std::string>> names_;
  std::map<std::string, std::int64_t> outcomes_;
  double seconds_ = 0;
};

Markup output_of(const Track& track, const KernelResult& kernel) {
  std::string text =
      fmt::format("{} on {}\n", counted(kernel.all_cases(), "case"), describe(track.device()));
  if (kernel.errors.judged > 0) {
    text += fmt::format("worst error as a share of the bound: {}\n",
                        fraction_text(kernel.errors.max_bound_fraction));
  }
  if (!kernel.declarations.empty()) text += "declared " + spelled(kernel.declarations) + "\n";
  for (const Rate& rate : kernel.rates) text += fmt::format("{}\n", rate_text(rate));
  for (const std::string& note : texts_of(kernel.notes)) text += fmt::format("{}\n", note);
  return markup("<system-out>{}</system-out>",
                {without_attachments(clipped(text, most_entry_bytes))});
}

void add_kernel(Suite& suite, const Digest& digest, const Track& track,
                const KernelHistory& history) {
  const KernelResult& kernel = history.last();
  const std::string name =
      fmt::format("{} [{}]", kernel.name.empty() ? kernel.op : kernel.name, kernel.dtype);
  const std::string missed = why_unchecked(track, history);
  if (history.current() == nullptr) {
    suite.add(kernel.op, name, {"skipped", "not_run", missed});
    return;
  }
  TestOutcome outcome;
  Markup more;
  if (kernel.status == Status::skipped || kernel.status == Status::error) {
    outcome = {name_of(kernel.status), kernel.reason_code.text(), missed};
  } else if (kernel.status != Status::pass) {
    // Surefire marks a flaky test with <flakyFailure> alone, which both servers count as a pass.
    // A rerun never clears a finding, so here it has a <failure> too. Both read only one of those.
    outcome = {"failure", name_of(kernel.status), kernel.status == Status::flaky ? "flaky: " : ""};
    for (const Finding& finding : kernel.findings) {
      const char* cause = name_of(finding.cause);
      const std::string text = digest.diagnosis_text(track, history, finding, most_entry_bytes);
      const bool first = outcome.text.empty();
      if (first && kernel.status == Status::fail) outcome.type = cause;
      outcome.message += fmt::format("{}{}: {}", first ? "" : "; ", cause, finding.message.text());
      outcome.text +=
          fmt::format("{} {}\n{}\n", finding.is_flaky() ? "FLAKY" : "FAIL", cause, text);
      if (finding.is_flaky()) {
        more += markup(
            R"(<flakyFailure type="{}" message="{}"><stackTrace>{}</stackTrace></flakyFailure>)",
            {cause, message_of(finding.message.text()), text});
      }
    }
    outcome.text += clipped(missed, most_entry_bytes);
  }
  more += output_of(track, kernel);
  suite.add(kernel.op, name, outcome, more,
            kernel.seconds.generate + kernel.seconds.kernel + kernel.seconds.check);
}

Markup track_suite(const Digest& digest, const Track& track,
                   std::map<std::string, std::int64_t>& totals) {
  Suite suite("opsweep." + file_word(track.label));
  // Neither server shows a suite's properties, so a caveat is a test case that does not pass.
  for (const Caveat& caveat : digest.caveats) {
    if (caveat.track != &track) continue;
    suite.add("sweep", caveat.code,
              {caveat.voids_verdict ? "error" : "skipped", caveat.code, caveat.text});
  }
  for (const KernelHistory& history : track.kernels) add_kernel(suite, digest, track, history);

  const Results& results = track.latest();
  suite.add_property("device", describe(results.device));
  suite.add_property("seed", results.seed);
  suite.add_property("opsweep", results.version);
  Markup attributes;
  if (!results.started.empty())
    attributes += markup(R"( timestamp="{}")", {one_line(results.started.substr(0, 19))});
  if (!results.machines.empty())
    attributes += markup(R"( hostname="{}")", {message_of(results.machines[0].host)});
  return suite.finish(attributes, totals);
}

Markup gate_suite(const Digest& digest, std::map<std::string, std::int64_t>& totals) {
  Suite suite("opsweep");
  TestOutcome outcome;
  if (!digest.gate.is_open()) outcome = {"failure", "shut", digest.gate_headline()};
  for (const Remark& reason : digest.gate.reasons)
    outcome.text += fmt::format("{}\n", message_of(reason.text));
  std::string rest;
  for (const auto& [heading, lines] : digest.gate_lists()) {
    for (const std::string& line : lines)
      rest += fmt::format("{}: {}\n", heading, message_of(line));
  }
  suite.add("gate", "the gate is open", outcome,
            markup("<system-out>{}</system-out>", {without_attachments(rest)}));
  return suite.finish({}, totals);
}

}  // namespace

std::string junit_report(const Digest& digest, bool with_gate) {
  std::map<std::string, std::int64_t> totals;
  Markup suites;
  for (const Track& track : digest.tracks) suites += track_suite(digest, track, totals);
  if (with_gate) suites += gate_suite(digest, totals);
  return markup(
             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"opsweep\" "
             "tests=\"{}\" failures=\"{}\" errors=\"{}\">\n{}</testsuites>\n",
             {totals["tests"], totals["failure"], totals["error"], suites})
      .source();
}

}  // namespace opsweep
