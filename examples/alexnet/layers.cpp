#include "examples/alexnet/layers.hpp"

#include <fmt/core.h>

#include <utility>

#include "core/text.hpp"
#include "harness/diagnose/describe.hpp"
#include "harness/judge/judge.hpp"
#include "reports/console.hpp"

namespace alexnet {
namespace {

void print_findings(const std::string& layer, const Case& c, const Verdict& verdict,
                    const Checker& checker) {
  KernelResult result;
  result.name = checker.kernel().name;
  result.op = c.op->name;
  result.dtype = name_of(c.dtype);
  result.cases = 1;
  for (const Fault& fault : verdict.execution.faults) {
    Finding finding;
    describe({c, fault}, checker.accuracy(), finding);
    finding.count = 1;
    finding.elements = fault.elements;
    finding.notes.push_back("in layer " + layer);
    fmt::print("\n{}\n", finding_text(result, finding, {}));
  }
}

}  // namespace

Case call(const char* op, Arrays inputs, Attributes attributes) {
  const DType input = inputs[0].dtype();
  Case c{&built_in_catalogue().find(op),
         {input, input == DType::i8 ? DType::i32 : input},
         std::move(inputs),
         std::move(attributes)};
  c.complete();
  return c;
}

Arrays by_reference(const std::string& /*layer*/, const Case& c) {
  Arrays outputs;
  for (int output = 0; output < std::ssize(c.op->outputs); ++output)
    outputs.push_back(expected_output(c, output));
  return outputs;
}

Kernels::Kernels(const std::vector<std::string>& impls, Device device, int timed_runs)
    : device_(std::move(device)), seconds_(timed_runs) {
  if (!impls.empty()) kernels_ = load_kernels(impls, {}, device_, timeout_.full(), catalogue_);
  for (KernelEntry& kernel : load_built_in_kernels(device_, timeout_.full()))
    kernels_.push_back(std::move(kernel));
}

Run Kernels::runner(bool verbose) {
  return
      [this, verbose](const std::string& layer, const Case& c) { return run(layer, c, verbose); };
}

std::vector<double> Kernels::take_seconds() {
  return std::exchange(seconds_, std::vector<double>(seconds_.size()));
}

Checker& Kernels::checker_for(const Case& c) {
  for (const KernelEntry& kernel : kernels_) {
    if (kernel.op != c.op || kernel.dtype != c.dtype) continue;
    if (!checker_ || &checker_->kernel() != &kernel)
      checker_ = std::make_unique<Checker>(kernel, device_, timeout_);
    if (checker_->objection(c).empty()) return *checker_;
  }
  throw NoVerdict(Reason::no_kernel,
                  fmt::format("no kernel takes {} in {}", c.op->name, name_of(c.dtype)));
}

Arrays Kernels::run(const std::string& layer, const Case& c, bool verbose) {
  Checker& checker = checker_for(c);
  const Verdict verdict = checker.check(c);
  const bool passed = verdict.execution.faults.empty();
  const ErrorSummary& errors = verdict.errors;
  if (passed && errors.judged == 0)
    throw NoVerdict(Reason::nothing_judged, "no element of " + layer + " could be judged");
  ++calls_;
  failed_calls_ += passed ? 0 : 1;
  if (verbose) {
    fmt::print("  {:<4} {:<11} {:<19} {:>7} judged, {:>3} not, at worst {:3.0f}% of the bound\n",
               passed ? "pass" : "FAIL", layer, printable(checker.kernel().name),
               grouped(errors.judged), grouped(errors.not_judged), 100 * errors.max_bound_fraction);
  }
  print_findings(layer, c, verdict, checker);
  if (!verdict.execution.outputs) return by_reference(layer, c);
  for (double& seconds : seconds_)
    seconds +=
        checker.executor().run(c, checker.kernel().declarations.zeroed_outputs).device_seconds;
  return *verdict.execution.outputs;
}

}  // namespace alexnet
