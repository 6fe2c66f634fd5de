#include <fmt/core.h>

#include "core/text.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/options.hpp"
#include "harness/cli/reporter.hpp"
#include "harness/judge/judge.hpp"
#include "harness/record/npy.hpp"
#include "harness/sweep/describe.hpp"

namespace opsweep {
namespace {

void require_files(const std::vector<std::string>& files, const char* flag, const Operator& op,
                   const std::vector<std::string>& names) {
  if (files.size() == names.size()) return;
  throw BadInput(fmt::format("{} takes one {} for each of {}, and got {}", op.name, flag,
                             join(names, ", "), files.size()));
}

// That of the first file which follows the case's dtype. Where the operator has pairs, the first
// output gives the second.
DTypes dtype_in_files(const Operator& op, const Arguments& arguments) {
  const DType first_output = npy_dtype(arguments.got[0]);
  if (op.fixed_dtypes.contains(op.inputs[0])) return first_output;
  const DTypes pair{npy_dtype(arguments.inputs[0]), first_output};
  const auto starts_alike = [&](DTypes own) { return own.input == pair.input; };
  if (std::count_if(op.dtypes.begin(), op.dtypes.end(), starts_alike) > 1) return pair;
  const auto found = std::find_if(op.dtypes.begin(), op.dtypes.end(), starts_alike);
  return found != op.dtypes.end() ? *found : pair.input;
}

KernelResult compare(const Case& c, const Arrays& got, const Accuracy& accuracy) {
  const Stopwatch clock;
  const Judgement judgement = judge(c, got, accuracy);
  KernelResult result;
  result.op = c.op->name;
  result.dtype = name_of(c.dtype);
  result.cases = 1;
  result.elements = c.outline().largest_tensor();
  result.errors = judgement.errors;
  for (const Fault& fault : judgement.faults) {
    Finding& finding = result.findings.emplace_back();
    const Failure failure{c, fault};
    describe(failure, accuracy, finding);
    finding.count = 1;
    finding.elements = fault.elements;
    finding.case_elements = result.elements;
    finding.accepted_by = accepting_accuracy(failure, got, accuracy);
  }
  result.seconds.check = clock.seconds();
  result.conclude();
  return result;
}

}  // namespace

int compare_command(const Arguments& arguments) {
  if (arguments.targets.size() != 1) {
    throw BadInput(
        "compare takes one operator, as in: compare mod --in a.npy --in b.npy --got y.npy");
  }
  const Operator& op = find_operator(arguments.targets[0]);
  Case c{&op, {}, {}, parse_attributes(arguments)};
  for (const auto& [name, value] : c.attributes) op.attribute(name).check(value);
  Accuracy accuracy;
  accuracy.tolerance = parse_tolerance(arguments);
  require_files(arguments.inputs, "--in", op, op.inputs);
  require_files(arguments.got, "--got", op, op.outputs);
  c.dtype = arguments.dtypes.empty() ? dtype_in_files(op, arguments)
                                     : parse_dtypes(arguments.dtypes.back());
  op.require(c.dtype);

  for (const std::string& file : arguments.inputs)
    c.inputs.push_back(read_npy(file, op.dtype_of(c.inputs.size(), c.dtype)));
  c.complete();
  const Shapes shapes = c.outline().outputs;
  Arrays got;
  for (const std::string& file : arguments.got)
    got.push_back(read_npy(file, op.dtype_of(c.inputs.size() + got.size(), c.dtype)));
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i].shape() == shapes[i]) continue;
    throw BadInput(fmt::format("'{}' has shape {}, and {} must have shape {} for these inputs",
                               arguments.got[i], bracketed(got[i].shape()), op.outputs[i],
                               bracketed(shapes[i])));
  }
  accuracy.may_sum = c.outline().broadcasts();

  Reporter reporter(arguments, blank_results(arguments, "", no_device(), accuracy.tolerance));
  KernelResult result = compare(c, got, accuracy);
  std::vector<std::string> names;
  for (const std::string& file : arguments.got) names.push_back(Path(file).filename());
  result.name = join(names, ", ");
  reporter.finished(result);
  return reporter.close();
}

}  // namespace opsweep
