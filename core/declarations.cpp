#include "core/declarations.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/operator.hpp"
#include "core/text.hpp"

namespace opsweep {
namespace {

void require(bool condition, const std::string& otherwise) {
  if (!condition) throw BadInput(otherwise);
}

double number(const Declaration& declaration, std::size_t i) {
  require(i < declaration.numbers.size(), "it lacks an argument");
  return declaration.numbers[i];
}

double bound(const Declaration& declaration, std::size_t i) {
  const double value = number(declaration, i);
  require(std::isfinite(value) && value >= 0, "a bound must be finite and not negative");
  return value;
}

int whole(const Declaration& declaration, std::size_t i, const char* what, int least, int most) {
  const double value = number(declaration, i);
  require(value >= least && value <= most,
          fmt::format("the {} must be from {} to {}", what, least, most));
  return static_cast<int>(value);
}

int tensor(const Declaration& declaration, std::size_t i, const char* what,
           const std::vector<std::string>& names) {
  return whole(declaration, i, what, 0, static_cast<int>(names.size()) - 1);
}

AxisRule axis_rule(const Declaration& declaration, const Operator& op) {
  AxisRule rule;
  rule.input = tensor(declaration, 0, "input", op.inputs);
  rule.axis = whole(declaration, 1, "axis", -max_rank, max_rank - 1);
  if (declaration.name == "multiple_of") {
    rule.multiple = whole(declaration, 2, "multiple", 1, max_case_elements);
    return rule;
  }
  require(declaration.numbers.size() > 2, "it lists no size");
  for (std::size_t i = 2; i < declaration.numbers.size(); ++i) {
    rule.sizes.push_back(whole(declaration, i, "size", 0, max_case_elements));
  }
  return rule;
}

Multiplier parse_multiplier(const std::string& text) {
  std::vector<std::string> names;
  for (const Multiplier& multiplier : multipliers) {
    if (lower(trim(text)) == multiplier.name) return multiplier;
    names.emplace_back(multiplier.name);
  }
  throw BadInput(unknown("format", text, names));
}

}  // namespace

std::string Declaration::spelled() const {
  std::vector<std::string> arguments;
  arguments.reserve(numbers.size());
  for (const double value : numbers) arguments.push_back(fmt::format("{}", value));
  if (name == "dim" && arguments.size() > 2) {
    arguments[2] = fmt::format("{{{}", arguments[2]);
    arguments.back() += "}";
  }
  if (!text.empty()) arguments.push_back('"' + text + '"');
  if (name == "accepts" || (name == "depth" && numbers.empty())) arguments.emplace_back("fn");
  return fmt::format(".{}({})", name, join(arguments, ", "));
}

bool AxisRule::allows(std::int64_t size) const {
  return size % multiple == 0 &&
         (sizes.empty() || std::find(sizes.begin(), sizes.end(), size) != sizes.end());
}

int AxisRule::axis_in(const Shape& shape) const {
  return axis < 0 ? axis + static_cast<int>(shape.size()) : axis;
}

Declarations::Declarations(const std::vector<Declaration>& declared, const Operator& op) {
  for (const Declaration& declaration : declared) {
    spelled.push_back(declaration.spelled());
    try {
      add(declaration, op);
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("{}: {}", spelled.back(), error.what()));
    }
  }
  accuracy.may_sum = broadcast;
  require(!accuracy.ulps || !accuracy.tolerance, "declare .ulps() or .tolerance(), not both");
}

void Declarations::add(const Declaration& declaration, const Operator& op) {
  const std::string& name = declaration.name;
  // A kernel's is a function, which only its worker can call.
  if (name == "depth" && !declaration.numbers.empty()) {
    const std::int64_t chain = whole(declaration, 0, "depth", 0, INT32_MAX);
    accuracy.depth = [chain](std::int64_t terms) { return std::min(chain, terms); };
    return;
  }
  const std::pair<const char*, bool*> switches[] = {
      {"strided", &strided},
      {"broadcast", &broadcast},
      {"unaligned", &unaligned},
      {"any_axis", &any_axis},
      {"any_stream", &any_stream},
      {"deterministic", &deterministic},
      {"finite_inputs", &finite_inputs},
      {"zeroed_outputs", &zeroed_outputs},
      {"accepts", &has_predicate},
      {"depth", &has_depth},
      {"any_zero_sign", &accuracy.any_zero_sign},
      {"flushes_subnormals", &accuracy.flushes_subnormals},
      {"either_step", &accuracy.either_step},
      {"exact_quotient", &accuracy.exact_quotient}};
  for (const auto& [word, flag] : switches) {
    if (name != word) continue;
    *flag = true;
    return;
  }
  if (name == "in_place") {
    in_place.push_back(
        {tensor(declaration, 0, "output", op.outputs), tensor(declaration, 1, "input", op.inputs)});
  } else if (name == "multiple_of" || name == "dim") {
    axis_rules.push_back(axis_rule(declaration, op));
  } else if (name == "ulps") {
    accuracy.ulps = bound(declaration, 0);
  } else if (name == "tolerance") {
    accuracy.tolerance = {bound(declaration, 0), bound(declaration, 1)};
  } else if (name == "accumulates") {
    accuracy.accumulator = parse_dtype(declaration.text);
    require(format_of(*accuracy.accumulator).is_float(), "it takes a floating dtype");
  } else if (name == "multiplies_in") {
    accuracy.multiplier = parse_multiplier(declaration.text);
  } else {
    throw BadInput("this opsweep does not know it; a newer one may");
  }
}

std::string Declarations::objection(const CaseSpec& spec) const {
  const Setup& setup = spec.setup;
  if (!broadcast && spec.broadcasts()) return "it needs .broadcast()";
  for (const Layout& layout : setup.layouts) {
    if (!strided && layout.is_strided()) return "it needs .strided()";
    if (!unaligned && layout.offset != 0) return "it needs .unaligned()";
  }
  const auto axis = spec.space.attributes.find("axis");
  if (!any_axis && axis != spec.space.attributes.end() &&
      axis->second + 1 != static_cast<double>(spec.inputs[0].size())) {
    return "it needs .any_axis()";
  }
  if (!any_stream && setup.nonblocking_stream) return "it needs .any_stream()";
  if (setup.in_place &&
      std::find(in_place.begin(), in_place.end(), *setup.in_place) == in_place.end()) {
    return fmt::format("it needs .in_place({}, {})", setup.in_place->output, setup.in_place->input);
  }
  for (const AxisRule& rule : axis_rules) {
    const Shape shape = spec.on_device().inputs[rule.input];
    if (std::ssize(shape) < rule.least_rank() || !rule.allows(shape[rule.axis_in(shape)])) {
      return fmt::format("{} rules out shape {}", rule.sizes.empty() ? ".multiple_of()" : ".dim()",
                         bracketed(shape));
    }
  }
  return {};
}

std::string Declarations::objection(const Case& c) const {
  if (finite_inputs && !c.is_finite()) return ".finite_inputs() rules out its values";
  return objection(c.spec());
}

}  // namespace opsweep
