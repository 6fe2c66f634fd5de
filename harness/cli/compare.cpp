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

// All in one dtype: the one given, or else the first file's.
Arrays read_arrays(const std::vector<std::string>& files, const char* flag, const Operator& op,
                   const std::vector<std::string>& names, std::optional<DType> dtype) {
  if (files.size() != names.size()) {
    throw BadInput(fmt::format("{} takes one {} for each of {}, and got {}", op.name, flag,
                               join(names, ", "), files.size()));
  }
  Arrays arrays;
  for (const std::string& file : files) {
    arrays.push_back(read_npy(file, dtype));
    dtype = arrays.back().dtype();
  }
  return arrays;
}

KernelResult compare(const Case& c, const Arrays& got, const Accuracy& accuracy) {
  const Stopwatch clock;
  const Judgement judgement = judge(*c.op, c.inputs, got, accuracy);
  KernelResult result;
  result.op = c.op->name;
  result.dtype = name_of(c.dtype());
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
  if (!arguments.attributes.empty()) {
    throw BadInput(
        fmt::format("--attr {}: {} has no attributes", arguments.attributes[0], op.name));
  }
  Accuracy accuracy;
  accuracy.tolerance = parse_tolerance(arguments);
  std::optional<DType> dtype;
  if (!arguments.dtypes.empty()) dtype = parse_dtype(arguments.dtypes.back());

  const Case c{&op, read_arrays(arguments.inputs, "--in", op, op.inputs, dtype), {}};
  op.require(c.dtype());
  const Shapes shapes = c.outline().outputs;
  const Arrays got = read_arrays(arguments.got, "--got", op, op.outputs, c.dtype());
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i].shape() == shapes[i]) continue;
    throw BadInput(fmt::format("'{}' has shape {}, and {} must have shape {} for these inputs",
                               arguments.got[i], bracketed(got[i].shape()), op.outputs[i],
                               bracketed(shapes[i])));
  }
  accuracy.may_sum = c.outline().broadcasts();

  Reporter reporter(arguments, "", no_device(), accuracy.tolerance);
  KernelResult result = compare(c, got, accuracy);
  std::vector<std::string> names;
  for (const std::string& file : arguments.got) names.push_back(Path(file).filename());
  result.name = join(names, ", ");
  reporter.finished(result);
  return reporter.close();
}

}  // namespace opsweep
