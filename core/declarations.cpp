#include "core/declarations.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/operator.hpp"
#include "core/text.hpp"

namespace opsweep {
namespace {

using Kind = Declaration::Kind;

void require(bool condition, const Message& otherwise) {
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

int integer(const Declaration& declaration, std::size_t i, const char* what, int least, int most) {
  const double value = number(declaration, i);
  require(value >= least && value <= most,
          fmt::format("the {} must be from {} to {}", what, least, most));
  return static_cast<int>(value);
}

int tensor(const Declaration& declaration, std::size_t i, const char* what,
           const std::vector<std::string>& names) {
  return integer(declaration, i, what, 0, static_cast<int>(names.size()) - 1);
}

AxisRule axis_rule(const Declaration& declaration, const Operator& op) {
  AxisRule rule;
  rule.input = tensor(declaration, 0, "input", op.inputs);
  rule.axis = integer(declaration, 1, "axis", -max_rank, max_rank - 1);
  if (declaration.kind == Kind::multiple_of) {
    rule.multiple = integer(declaration, 2, "multiple", 1, max_case_elements);
    return rule;
  }
  require(declaration.numbers.size() > 2, "it lists no size");
  for (std::size_t i = 2; i < declaration.numbers.size(); ++i) {
    rule.sizes.push_back(integer(declaration, i, "size", 0, max_case_elements));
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

bool AxisRule::allows(std::int64_t size) const {
  return size % multiple == 0 &&
         (sizes.empty() || std::find(sizes.begin(), sizes.end(), size) != sizes.end());
}

int AxisRule::axis_in(const Shape& shape) const {
  return axis < 0 ? axis + static_cast<int>(shape.size()) : axis;
}

Declarations::Declarations(std::vector<Declaration> declared, const Operator& op)
    : list(std::move(declared)) {
  for (const Declaration& declaration : list) {
    try {
      add(declaration, op);
    } catch (const BadInput& error) {
      throw BadInput(Message(declaration) + ": " + error.message);
    }
  }
  accuracy.may_sum = broadcast;
  require(!accuracy.ulps || !accuracy.tolerance,
          Message("declare ") + Kind::ulps + " or " + Kind::tolerance + ", not both");
}

void Declarations::add(const Declaration& declaration, const Operator& op) {
  switch (declaration.kind) {
    case Kind::strided: strided = true; break;
    case Kind::broadcast: broadcast = true; break;
    case Kind::unaligned: unaligned = true; break;
    case Kind::any_axis: any_axis = true; break;
    case Kind::any_stream: any_stream = true; break;
    case Kind::graph_safe: graph_safe = true; break;
    case Kind::deterministic: deterministic = true; break;
    case Kind::finite_inputs: finite_inputs = true; break;
    case Kind::zeroed_outputs: zeroed_outputs = true; break;
    case Kind::accepts: has_predicate = true; break;
    case Kind::any_zero_sign: accuracy.any_zero_sign = true; break;
    case Kind::flushes_subnormals: accuracy.flushes_subnormals = true; break;
    case Kind::either_step: accuracy.either_step = true; break;
    case Kind::exact_quotient: accuracy.exact_quotient = true; break;
    case Kind::ulps: accuracy.ulps = bound(declaration, 0); break;
    case Kind::tolerance:
      accuracy.tolerance = {bound(declaration, 0), bound(declaration, 1)};
      break;
    case Kind::multiplies_in: accuracy.multiplier = parse_multiplier(declaration.text); break;
    case Kind::multiple_of:
    case Kind::dim: axis_rules.push_back(axis_rule(declaration, op)); break;
    case Kind::in_place:
      in_place.push_back({tensor(declaration, 0, "output", op.outputs),
                          tensor(declaration, 1, "input", op.inputs)});
      break;
    case Kind::accumulates:
      accuracy.accumulator = parse_dtype(declaration.text);
      require(format_of(*accuracy.accumulator).is_float(), "it takes a floating dtype");
      break;
    case Kind::depth:
      // With no number it is a function, which only the executor can call.
      if (declaration.numbers.empty()) {
        has_depth = true;
      } else {
        const std::int64_t chain = integer(declaration, 0, "depth", 0, INT32_MAX);
        accuracy.depth = [chain](std::int64_t terms) { return std::min(chain, terms); };
      }
      break;
    case Kind::not_empty:
    case Kind::unknown: throw BadInput("this opsweep does not know it; a newer one may");
  }
}

Message Declarations::objection(const CaseSpec& spec) const {
  const auto needs = [](const Message& declaration) { return "it needs " + declaration; };
  const Setup& setup = spec.setup;
  if (!broadcast && spec.broadcasts()) return needs(Kind::broadcast);
  for (const Layout& layout : setup.layouts) {
    if (!strided && layout.is_strided()) return needs(Kind::strided);
    if (!unaligned && layout.offset != 0) return needs(Kind::unaligned);
  }
  const auto axis = spec.space.attributes.find("axis");
  if (!any_axis && axis != spec.space.attributes.end() &&
      axis->second + 1 != static_cast<double>(spec.inputs[0].size())) {
    return needs(Kind::any_axis);
  }
  if (!any_stream && setup.nonblocking_stream) return needs(Kind::any_stream);
  if (!graph_safe && setup.graph) return needs(Kind::graph_safe);
  if (setup.in_place && std::ranges::count(in_place, *setup.in_place) == 0) {
    const auto [output, input] = *setup.in_place;
    return needs(
        Declaration{Kind::in_place, {static_cast<double>(output), static_cast<double>(input)}});
  }
  for (const AxisRule& rule : axis_rules) {
    const Shape shape = spec.on_device().inputs[rule.input];
    if (std::ssize(shape) < rule.least_rank() || !rule.allows(shape[rule.axis_in(shape)])) {
      return Message(rule.sizes.empty() ? Kind::multiple_of : Kind::dim) + " rules out shape " +
             bracketed(shape);
    }
  }
  return {};
}

Message Declarations::objection(const Case& c) const {
  if (finite_inputs && !c.is_finite())
    return Message(Kind::finite_inputs) + " rules out its values";
  return objection(c.spec());
}

}  // namespace opsweep
