#include <fmt/core.h>

#include <set>

#include "core/text.hpp"
#include "reports/documents.hpp"
#include "reports/locations.hpp"
#include "reports/markup.hpp"
#include "reports/mutation.hpp"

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
  std::optional<SourceLocation> location = {};
};

using JunitTotals = std::map<std::string, std::int64_t>;  // by element, and "tests"

class Suite {
 public:
  // A suite with a `file` holds failures in that source file.
  explicit Suite(std::string name, std::string file = {}, bool with_lines = false)
      : name_(std::move(name)), file_(std::move(file)), with_lines_(with_lines) {}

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
    Markup place;
    if (with_lines_ && outcome.location)
      place = markup(R"( file="{}" line="{}")", {one_line(file_), outcome.location->line});
    cases_ += markup("<testcase classname=\"{}\" name=\"{}\" time=\"{}\"{}>{}{}</testcase>\n",
                     {classname, unique, time_text(seconds), place, inner, more});
    ++outcomes_[outcome.element];
    seconds_ += seconds;
  }

  void add_property(const std::string& name, const std::string& value) {
    if (value.empty()) return;
    properties_ += markup("<property name=\"{}\" value=\"{}\"/>\n", {name, message_of(value)});
  }

  // Adds its counts to `totals`.
  Markup finish(Markup attributes, JunitTotals& totals) {
    if (!file_.empty()) attributes += markup(R"( file="{}")", {one_line(file_)});
    // Jenkins takes suites of one name and time for copies.
    const std::string name = file_.empty() ? name_ : name_ + " " + message_of(file_);
    outcomes_["tests"] = std::ssize(names_);
    for (const auto& [element, count] : outcomes_) totals[element] += count;
    return markup(
        "<testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" "
        "time=\"{}\"{}>\n<properties>\n{}</properties>\n{}</testsuite>\n",
        {name, outcomes_["tests"], outcomes_["failure"], outcomes_["error"], outcomes_["skipped"],
         time_text(seconds_), attributes, properties_, cases_});
  }

 private:
  static std::string time_text(double seconds) {
    return fmt::format("{:.3f}", std::isfinite(seconds) && seconds > 0 ? seconds : 0);
  }

  std::string name_;
  std::string file_;
  bool with_lines_;
  Markup properties_;
  Markup cases_;
  std::set<std::pair<std::string, std::string>> names_;
  JunitTotals outcomes_;
  double seconds_ = 0;
};

Markup output_of(const Track& track, const KernelHistory& history) {
  const KernelResult& kernel = history.last();
  std::string text =
      fmt::format("{} on {}\n", counted(kernel.all_cases(), "case"), describe(track.device()));
  if (const std::string why = why_thin(history); !why.empty())
    text += "a thin pass: it " + why + "\n";
  if (kernel.errors.judged > 0) {
    text += fmt::format("worst error as a share of the bound: {}\n",
                        fraction_text(kernel.errors.max_bound_fraction));
  }
  if (!kernel.declarations.empty()) text += "declared " + spelled(kernel.declarations) + "\n";
  if (kernel.mutation) text += score_text(*kernel.mutation) + "\n";
  for (const Rate& rate : kernel.rates) text += fmt::format("{}\n", rate_text(rate));
  for (const std::string& note : texts_of(kernel.notes)) text += fmt::format("{}\n", note);
  return markup("<system-out>{}</system-out>",
                {without_attachments(clipped(text, most_entry_bytes))});
}

// That of the worst of its findings which has one.
std::optional<SourceLocation> location_of(const Digest& digest, const Track& track,
                                          const KernelHistory& history) {
  for (const ListedFinding& listed : digest.findings(track, history)) {
    const auto locations = locations_of(*listed.finding);
    if (!locations.empty()) return locations[0];
  }
  return {};
}

void add_kernel(Suite& suite, const Digest& digest, const Track& track,
                const KernelHistory& history, const std::optional<SourceLocation>& location) {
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
    for (const ListedFinding& listed : digest.findings(track, history)) {
      const Finding& finding = *listed.finding;
      const char* cause = name_of(finding.cause);
      const std::string text = digest.diagnosis_text(listed, most_entry_bytes);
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
    outcome.location = location;
    // An annotator that finds no attribute takes the text's last mention of the suite's file.
    if (location) outcome.text += "\nat " + one_line(location_text(*location));
  }
  more += output_of(track, history);
  suite.add(kernel.op, name, outcome, more,
            kernel.seconds.generate + kernel.seconds.kernel + kernel.seconds.check);
}

Markup track_suites(const Digest& digest, const Track& track, bool with_lines,
                    JunitTotals& totals) {
  const std::string name = "opsweep." + file_word(track.label);
  Suite suite(name);
  // junit-10.xsd allows `file` on a suite, and not on a test case.
  std::map<std::string, Suite> by_file;
  const auto add_caveats = [&](bool voids_verdict) {
    // Neither server shows a suite's properties, so a caveat is a test case that does not pass.
    for (const Caveat& caveat : digest.caveats) {
      if (caveat.track != &track || caveat.voids_verdict != voids_verdict) continue;
      suite.add("sweep", caveat.code,
                {voids_verdict ? "error" : "skipped", caveat.code, caveat.text});
    }
  };
  add_caveats(true);
  for (const auto& [its_track, history] : worst_first({&track, 1})) {
    const auto location = location_of(digest, track, *history);
    Suite& own =
        location
            ? by_file.try_emplace(location->file, name, location->file, with_lines).first->second
            : suite;
    add_kernel(own, digest, track, *history, location);
  }
  add_caveats(false);

  const Results& results = track.latest();
  suite.add_property("device", describe(results.device));
  suite.add_property("seed", results.seed);
  suite.add_property("opsweep", results.version);
  for (const auto& [property, text] : provenance(track)) suite.add_property(property, text);
  Markup attributes;
  if (!results.started.empty())
    attributes += markup(R"( timestamp="{}")", {one_line(results.started.substr(0, 19))});
  if (!results.machines.empty())
    attributes += markup(R"( hostname="{}")", {message_of(results.machines[0].host)});
  Markup all;
  for (auto& [file, failures] : by_file) all += failures.finish(attributes, totals);
  all += suite.finish(attributes, totals);
  return all;
}

Markup gate_suite(const Digest& digest, JunitTotals& totals) {
  Suite suite("opsweep");
  TestOutcome outcome;
  if (!digest.gate.is_open()) outcome = {"failure", "shut", digest.gate_headline()};
  for (const std::string& reason : digest.gate_reasons())
    outcome.text += fmt::format("{}\n", message_of(reason));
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

std::string junit_report(const Digest& digest, bool with_gate, bool with_lines) {
  JunitTotals totals;
  Markup suites;
  for (const Track& track : digest.tracks)
    suites += track_suites(digest, track, with_lines, totals);
  if (with_gate) suites += gate_suite(digest, totals);
  return markup(
             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"opsweep\" "
             "tests=\"{}\" failures=\"{}\" errors=\"{}\">\n{}</testsuites>\n",
             {totals["tests"], totals["failure"], totals["error"], suites})
      .source();
}

}  // namespace opsweep
