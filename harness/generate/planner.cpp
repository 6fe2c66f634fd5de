#include "harness/generate/planner.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/operator.hpp"
#include "harness/generate/generate.hpp"
#include "harness/generate/schedules.hpp"
#include "harness/generate/shapes.hpp"

namespace opsweep {
namespace {

constexpr int attempts = 2000;

// Sizes too costly for every case, or nothing. An axis past 65,535 overflows grid.y and 16-bit
// indices; the long vectors outrun a grid that is capped at 1,024 or 4,096 blocks of 256.
std::optional<Shape> rare_shape(std::int64_t index, Random& random) {
  const std::int64_t extra = random.between(1, 999);
  if (index % 1000 == 999) return Shape{(1 << 20) + extra};
  if (index % 200 == 140) return Shape{(1 << 18) + extra};
  if (index % 200 == 40) return Shape{65535 + extra, 1};
  if (index % 200 == 90) return Shape{1, 65535 + extra};
  return std::nullopt;
}

std::int64_t allowed_size(const AxisRule& rule, std::int64_t size, Random& random) {
  if (!rule.sizes.empty()) return random.pick(rule.sizes);
  return (size + rule.multiple - 1) / rule.multiple * rule.multiple;
}

}  // namespace

Planner::Planner(std::uint64_t sweep_seed, const Operator& op, DType dtype,
                 Declarations declarations, const Shapes& pinned)
    : declarations_(std::move(declarations)),
      key_(Key(sweep_seed).with(op.name).with(name_of(dtype))) {
  base_.op = &op;
  base_.dtype = dtype;
  base_.finite = declarations_.finite_inputs && format_of(dtype).is_float();
  if (pinned.size() > op.inputs.size()) op.frame(pinned);  // throws, with the operator's inputs
  for (int input = 0; input < std::ssize(pinned); ++input) base_.shapes[input] = pinned[input];
  outline_of(base_);

  for (int round = 0, added = 1; added > 0; ++round) {
    added = 0;
    for (const Family& family : op.families) {
      if (!family.applies_to(dtype) || family.weight <= round) continue;
      rota_.push_back(family.name);
      ++added;
    }
  }
}

Planner::Planner(std::uint64_t sweep_seed, std::vector<CaseName> models, Declarations declarations)
    : declarations_(std::move(declarations)), key_(sweep_seed), models_(std::move(models)) {}

CaseName Planner::like_model(std::int64_t index, int attempt) const {
  Random random(key_.with(index), attempt);
  CaseName name = models_[index % std::ssize(models_)];
  name.seed = random.bits(32) * shape_kinds + name.seed % shape_kinds;
  name.schedule = draw_schedule(random);
  return name;
}

CaseName Planner::candidate(std::int64_t index, int attempt) const {
  Random random(key_.with(index), attempt);
  CaseName name = base_;
  const std::int64_t turn = index % std::ssize(rota_);
  const std::int64_t round = index / std::ssize(rota_);
  name.family = rota_[turn];

  // In 16 rounds each family meets every kind of shape, and in any two rounds all kinds come up.
  const bool first_choice = attempt < 8;
  const std::int64_t kind = first_choice ? (9 * round + turn) % shape_kinds : random.bits(4);
  name.seed = random.bits(32) * shape_kinds + kind;
  const auto rare = rare_shape(index, random);
  if (rare && first_choice && name.shapes.empty()) {
    name.shapes[0] = *rare;
    // They look for faults of indexing, so every element should count. Whole numbers also make a
    // long sum exact, where a bound would be too wide to miss a term.
    for (const char* family : {"dense", "whole"}) {
      if (std::find(rota_.begin(), rota_.end(), family) != rota_.end()) name.family = family;
      if (rare->size() == 1) break;
    }
  }

  // The first round is plain, so a fault that needs no special layout is shown without one.
  const bool plain = first_choice && (round == 0 || (rare && rare->size() == 1));
  const auto sometimes = [&](bool declared, int one_in) {
    return random.one_in(one_in) && declared && !plain;
  };
  name.broadcast = sometimes(declarations_.broadcast, 2) && name.op->inputs.size() > 1;
  name.strided = sometimes(declarations_.strided, 3);
  name.unaligned = sometimes(declarations_.unaligned, 3);
  name.nonblocking = sometimes(declarations_.any_stream, 4);
  if (sometimes(!declarations_.in_place.empty(), 4) && !name.broadcast) {
    name.in_place = random.pick(declarations_.in_place);
  }
  if (base_.shapes.empty() && !declarations_.axis_rules.empty()) obey_axis_rules(name, random);
  // A schedule slows the simulator, which the rare shapes cannot afford.
  if (random.one_in(2) && round > 0 && !rare) name.schedule = draw_schedule(random);
  return name;
}

void Planner::obey_axis_rules(CaseName& name, Random& random) const {
  Shape shape = broadcast_frame(outline_of(name).inputs).extents;
  const std::int64_t wanted = element_count(shape);
  for (const AxisRule& rule : declarations_.axis_rules) {
    while (std::ssize(shape) < rule.least_rank()) shape.insert(shape.begin(), 1);
  }
  std::vector<bool> ruled(shape.size());
  for (const AxisRule& rule : declarations_.axis_rules) {
    const int axis = rule.axis_in(shape);
    shape[axis] = allowed_size(rule, shape[axis], random);
    ruled[axis] = true;
  }
  // The free axes give way, so that a large fixed width does not multiply the case's size.
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    while (!ruled[axis] && shape[axis] > 3 && element_count(shape) > 4 * wanted) shape[axis] /= 2;
  }
  name.shapes[0] = shape;
}

CaseName Planner::plan(std::int64_t index, const Predicate& accepts) const {
  std::string objection;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    CaseName name = models_.empty() ? candidate(index, attempt) : like_model(index, attempt);
    try {
      const Outline outline = outline_of(name);
      objection = declarations_.objection(outline);
      if (objection.empty() && accepts(outline)) return name;
      if (objection.empty()) objection = "its .accepts() predicate refused";
    } catch (const BadInput& broken_rule) {
      objection = broken_rule.what();
    }
  }
  if (!base_.shapes.empty()) {
    throw NoVerdict("too_few_cases",
                    "the kernel does not take the case that --shape pins: " + objection);
  }
  throw NoVerdict(
      "too_few_cases",
      fmt::format("the kernel took none of {} candidates for case {} (of the last, {}); "
                  "declare the sizes it takes with .multiple_of() or .dim(), or pin "
                  "one with --shape",
                  attempts, index + 1, objection));
}

}  // namespace opsweep
