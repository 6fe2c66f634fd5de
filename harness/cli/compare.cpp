#include "harness/diagnose/compare.hpp"
#include "core/case_size.hpp"
#include "core/declaration_text.hpp"
#include "core/text.hpp"
#include "harness/arrays/tensors.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/options.hpp"
#include "harness/cli/reporter.hpp"

namespace opsweep {
namespace {

KernelResult ruled_out(const Case& c, const std::string& objection) {
  KernelResult result;
  result.op = c.op->name;
  result.dtype = name_of(c.dtype);
  result.reason_code = "not_applicable";
  result.reason = "the arrays are outside what was declared: " + objection;
  result.set_status();
  return result;
}

}  // namespace

int compare_command(const Arguments& arguments) {
  if (arguments.targets.size() != 1) {
    throw BadInput(
        "compare takes one operator, as in: compare mod --in a.npy --in b.npy --got y.npy");
  }
  if (!arguments.impls.empty()) load_without_running(arguments);  // for its operators
  const Operator& op = find_operator(arguments.targets[0]);
  const Attributes attributes = parse_attributes(arguments);
  for (const auto& [name, value] : attributes) op.attribute(name).check(value);
  Declarations declared = parse_declarations(arguments.declarations, op);
  declared.broadcast = declared.any_axis = true;  // the arrays show that it takes this case
  const auto tolerance = parse_tolerance(arguments);
  std::optional<DTypes> asked;
  if (!arguments.dtypes.empty()) asked = parse_dtypes(arguments.dtypes.back());

  const ArraySources inputs = open_arrays(arguments.inputs, op.inputs, "--in", op.name);
  const ArraySources outputs = open_arrays(arguments.got, op.outputs, "--got", op.name);
  const CaseSpec spec = spec_for(op, dtype_for(op, inputs, outputs, asked), asked.has_value(),
                                 attributes, inputs, outputs);
  Case c{&op, spec.dtype, load_tensors(spec, inputs, 0), attributes};
  complete_for_judging(c);
  const Arrays got = load_tensors(spec, outputs, inputs.size());
  Accuracy accuracy = declared.accuracy;
  if (tolerance) accuracy.tolerance = tolerance;
  accuracy.may_sum = accuracy.may_sum || spec.broadcasts();

  Reporter reporter(arguments, blank_results(arguments, "", no_device(), tolerance));
  const std::string objection = declared.objection(c);
  KernelResult result =
      objection.empty() ? compare_outputs(c, got, accuracy) : ruled_out(c, objection);
  std::vector<std::string> names;
  for (const ArraySource& output : outputs) names.push_back(output.short_text());
  result.name = join(names, ", ");
  result.declarations = declared.spelled;
  result.asked_for = true;
  reporter.finished(result);
  return reporter.close();
}

}  // namespace opsweep
