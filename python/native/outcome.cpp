#include "python/native/outcome.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/error.hpp"
#include "python/native/arrays.hpp"

namespace opsweep::python {
namespace {

std::vector<protocol::SourcePlace> places_of(const nb::object& lines) {
  std::vector<protocol::SourcePlace> places;
  for (const nb::handle line : lines)
    places.push_back({nb::cast<std::string>(line[0]), nb::cast<int>(line[1])});
  return places;
}

// From an opsweep.sim.Finding.
protocol::RuntimeFinding finding_of(nb::handle seen) {
  protocol::RuntimeFinding finding = protocol::finding_of_kind(field(seen, "kind"));
  finding.message = field(seen, "message");
  finding.kernel = field(seen, "kernel");
  finding.file = field(seen, "file");
  finding.line = field<int>(seen, "line");
  finding.other_file = field(seen, "other_file");
  finding.other_line = field<int>(seen, "other_line");
  finding.callers = places_of(seen.attr("callers"));
  finding.other_callers = places_of(seen.attr("other_callers"));
  finding.spoils_values = field<bool>(seen, "spoils_values") ? 1 : 0;
  return finding;
}

// From an opsweep.sim.Coverage.
LaunchedKernel kernel_of(nb::handle coverage) {
  protocol::KernelCode code{field(coverage, "kernel"), {}};
  for (const nb::handle line : nb::object(coverage.attr("lines"))) {
    const auto file = nb::cast<std::string>(line[0]);
    if (code.files.empty() || code.files.back().path != file) code.files.push_back({file, {}});
    code.files.back().lines.push_back(nb::cast<int>(line[1]));
  }
  std::vector<std::uint64_t> reached_mutants;
  for (const nb::handle mutant : nb::object(coverage.attr("mutants"))) {
    code.mutants.push_back({field<std::uint64_t>(mutant, "id"),
                            {field(mutant, "file"), field<int>(mutant, "line")},
                            field(mutant, "change")});
    if (field<bool>(mutant, "reached")) reached_mutants.push_back(code.mutants.back().id);
  }
  const auto reached = field<std::vector<bool>>(coverage, "reached");
  return {std::make_shared<protocol::KernelCode>(std::move(code)),
          {reached.begin(), reached.end()},
          std::move(reached_mutants)};
}

}  // namespace

Fault fault_of(nb::handle complaint) {
  if (const std::string code = field(complaint, "reason_code"); !code.empty())
    throw NoVerdict(find_named<Reason>(code).value(), field(complaint, "message"));
  Fault fault = make_fault(find_named<Cause>(field(complaint, "cause")).value(),
                           field(complaint, "message"), field(complaint, "site"));
  fault.source = field(complaint, "source");
  fault.output = field(complaint, "output");
  fault.traceback = field<std::vector<std::string>>(complaint, "traceback");
  return fault;
}

Outcome::Outcome(nb::handle outcome)
    : outputs(outcome.attr("outputs")), changed(outcome.attr("changed")) {
  if (const nb::object complaint = outcome.attr("complaint"); !complaint.is_none()) {
    ending.death = fault_of(complaint);
    ending.done.thrown = field(complaint, "cuda_error");
    worker_ended = field<bool>(complaint, "ends_worker");
  }
  for (const nb::handle config : nb::object(outcome.attr("configs")))
    configs.push_back(field(config, "text"));
  const nb::object observed = outcome.attr("observed");
  if (observed.is_none()) return;
  for (const nb::handle seen : nb::object(observed.attr("findings")))
    ending.findings.push_back(finding_of(seen));
  for (const nb::handle kernel : nb::object(observed.attr("coverage")))
    launched.push_back(kernel_of(kernel));
}

Faults Outcome::faults() const {
  if (!ending.went_wrong() && ending.findings.empty()) return {};
  Faults all = faults_of(ending, true);
  // A CUDA error or a refused launch has no line of its own, so it takes the line of Python that
  // met it.
  for (Fault& fault : all) {
    if (!ending.death || fault.source.find(" in ") != std::string::npos) continue;
    fault.source = ending.death->source;
    fault.traceback = ending.death->traceback;
    fault.output = ending.death->output;
  }
  return all;
}

}  // namespace opsweep::python
