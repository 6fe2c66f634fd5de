#include "harness/generate/planner.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/generate/batch_cases.hpp"
#include "harness/generate/fitting.hpp"
#include "harness/generate/generate.hpp"
#include "harness/generate/model_cases.hpp"
#include "harness/generate/pinning.hpp"
#include "harness/generate/schedules.hpp"

namespace opsweep {
namespace {

constexpr int attempts = 2000;
constexpr int first_choices = 8;
constexpr int unguided_attempts = 64;  // before guessing at what a predicate wants
constexpr int layout_attempts = 32;
constexpr std::int64_t fewest_cases = 6;

// Kinds of shape, as in reference/shapes/draw.cpp.
constexpr int odd_kind = 1;
constexpr int empty_kind = 2;
constexpr int batched_kind = 4;
constexpr int aligned_kind = 10;
constexpr int single_kind = 11;

// Among the drawn cases: that with every 16-bit input, and those with an axis past 65,535.
constexpr std::int64_t exhaustive_number = 30;
constexpr std::int64_t tall_number = 40;
constexpr std::int64_t wide_number = 90;

// A large case has finite values of ordinary magnitude, so that all of its output can be judged.
const std::vector<std::string> ordinary_families{"dense",  "whole",  "positive", "spread",
                                                 "offset", "peaked", "ramp",     "uniform"};

// Those in which nearly any fault changes the result. Sums of small integers are exact, so they
// show one missing term among thousands. In attention they would give every key the same score.
std::vector<std::string> telling_families(SizeRoles::Kind kind) {
  if (kind == SizeRoles::Kind::flat) return {"dense"};
  if (kind == SizeRoles::Kind::listed) return {"dense", "peaked", "whole"};
  return {"dense", kind == SizeRoles::Kind::attention ? "peaked" : "whole"};
}

// Aligned widths, a row past 1,024, and odd widths.
struct LargeCase {
  int kind;
  std::int64_t past;
};
constexpr LargeCase large_cases[] = {
    {10, std::int64_t{1} << 31}, {5, std::int64_t{1} << 31}, {1, std::int64_t{1} << 32}};

bool is_for_one_input(const std::string& family) {
  return family.starts_with("large_") || family.starts_with("nonfinite_");
}

bool takes_any(const CaseSpec& /*spec*/) { return true; }

// The sizes of the tensors that have the batch axis, largest first.
Shape batched_sizes(const CaseSpec& spec) {
  const IterationSpace& space = spec.space;
  Shape sizes;
  for (const auto* tensors : {&space.inputs, &space.outputs}) {
    for (const IterationSpace::Axes& axes : *tensors) {
      if (IterationSpace::find(axes, space.batch) >= 0)
        sizes.push_back(element_count(space.shape(axes)));
    }
  }
  std::sort(sizes.rbegin(), sizes.rend());
  if (space.batch < 0 || sizes[0] == 0) throw BadInput("its tensors have no rows to repeat");
  return sizes;
}

}  // namespace

bool FamilyFilter::admits(const std::string& family) const {
  return globs.empty() || std::ranges::any_of(globs, [&](const std::string& glob) {
           return glob_matches(glob, family);
         });
}

bool FamilyFilter::admits_any(const Operator& op, DTypes dtype) const {
  return std::ranges::any_of(op.families, [&](const Family& family) {
    return family.applies_to(dtype) && admits(family.name);
  });
}

bool has_tier(const Operator& op, DTypes dtype, Tier tier) {
  return tier != Tier::exhaustive ||
         (op.has_family(every_family, dtype) && format_of(dtype.input).bytes <= 4);
}

std::int64_t pattern_count(DTypes dtype) {
  return std::int64_t{1} << std::min(8 * format_of(dtype.input).bytes, 62);
}

std::int64_t patterns_in(const CaseName& name) {
  if (name.family != every_family) return 0;
  return std::min({element_count(spec_of(name).inputs[name.op->first_operand]), patterns_per_seed,
                   pattern_count(name.dtype)});
}

Planner::Planner(std::uint64_t sweep_seed, const Operator& op, DTypes dtype,
                 Declarations declarations, const Overrides& pinned, Tier tier,
                 FamilyFilter families)
    : families_(std::move(families)),
      declarations_(std::move(declarations)),
      key_(Key(sweep_seed).with(op.name).with(name_of(dtype))),
      tier_(tier) {
  base_.op = &op;
  base_.dtype = dtype;
  base_.finite = declarations_.finite_inputs && format_of(dtype.input).is_float();
  if (pinned.shapes.size() > op.inputs.size()) op.require_inputs(pinned.shapes.size());
  base_.overrides.shapes = pinned.shapes;
  for (const auto& [name, value] : pinned.attributes) {
    if (op.has_attribute(name)) op.attribute(name).check(base_.overrides.attributes[name] = value);
  }
  // What is pinned may not suit what one seed draws for the rest.
  for (int kind = shape_kinds - 1;; --kind) {
    try {
      base_.seed = kind;
      spec_of(base_);
      break;
    } catch (const BadInput&) {
      if (kind == 0) throw;
    }
  }
  fill_rota();
  fill_slots();
}

void Planner::fill_rota() {
  const auto add_those_over = [&](int weight) {
    const std::size_t before = rota_.size();
    for (const Family& family : base_.op->families) {
      if (family.applies_to(base_.dtype) && family.weight > weight && families_.admits(family.name))
        rota_.push_back(family.name);
    }
    return rota_.size() > before;
  };
  for (int round = 0; add_those_over(round);) ++round;
  if (rota_.empty()) add_those_over(-1);  // a family with no share of a sweep can still be named
}

std::vector<std::string> Planner::families() const {
  std::vector<std::string> all;
  for (const std::string& family : rota_) {
    if (std::ranges::count(all, family) == 0) all.push_back(family);
  }
  return all;
}

// Whatever the user pinned, and whichever tier is asked for.
bool Planner::can_meet(const std::vector<Declaration>& declared) const {
  Planner plain = *this;
  plain.declarations_ = {declared, *base_.op};
  plain.base_.overrides = {};
  plain.tier_ = Tier::ordinary;
  plain.slots_ = Slots();
  plain.key_ = Key(0);  // so that the answer does not depend on the sweep's seed
  Message objection;
  return plain.search(0, takes_any, nullptr, objection).has_value();
}

// False if only the shapes that the user gave can meet the declarations. Throws BadInput if not
// even those can.
bool Planner::has_affordable_case() const {
  const Declarations& d = declarations_;
  if (d.axis_rules.empty() && d.fixed_attributes.empty() && !d.always_in_place) return true;
  std::vector<Declaration> culprits = d.list;
  if (can_meet(culprits)) return true;
  if (Message ignored; base_.overrides.shapes.empty()
                           ? !d.production_shapes.empty()
                           : search(0, takes_any, nullptr, ignored).has_value()) {
    return false;
  }
  for (std::size_t i = culprits.size(); i-- > 0;) {
    std::vector<Declaration> others = culprits;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
    if (!can_meet(others)) culprits = std::move(others);
  }
  Message message = fmt::format("no case of {} in {} within the budget of work can meet ",
                                base_.op->signature(), name_of(base_.dtype));
  for (const Declaration& one : culprits)
    message += Message(&one == culprits.data() ? "" : " with ") + one;
  throw BadInput(message);
}

// Of a drawn case. It is small, unless the declarations or a user's signature fix large sizes.
double Planner::typical_work() const {
  if (declarations_.axis_rules.empty() && base_.op->definition.empty()) return 0;
  Planner plain = *this;
  plain.key_ = Key(0);  // so that the count of cases does not depend on the sweep's seed
  double sum = 0;
  for (int index = 0; index < shape_kinds; ++index) {
    std::optional<CaseSpec> spec;
    if (Message ignored; !plain.search(index, takes_any, &spec, ignored)) return 0;
    sum += work_of(spec.value());
  }
  return sum / shape_kinds;
}

void Planner::fill_slots() {
  const bool affordable = has_affordable_case();
  if (tier_ != Tier::ordinary || !base_.overrides.shapes.empty()) return;
  std::int64_t cases = affordable ? Slots::default_cases : 0;
  if (const double typical = affordable ? typical_work() : 0;
      typical * Slots::default_cases > budget::drawn_cases) {
    cases = std::max(static_cast<std::int64_t>(budget::drawn_cases / typical), fewest_cases);
    largest_case_work_ = std::clamp(16 * typical, budget::model_case, budget::limit);
  }
  combinations_ = layout_combinations(*base_.op, declarations_);
  model_shapes_ = model_shapes(*base_.op, roles_.emplace(*base_.op).kind, base_.dtype);
  std::erase_if(model_shapes_, [&](const ModelShape& one) {
    return !one.family.empty() && !families_.admits(one.family);
  });
  Slots::Wanted wanted{std::ssize(combinations_), std::ssize(model_shapes_),
                       std::ssize(declarations_.production_shapes),
                       declarations_.batch_invariant && !model_shapes_.empty() ? batch_cases : 0};
  slots_ = {cases, wanted};
  fill_production_cases(cases);
  wanted.production = std::ssize(production_cases_);
  slots_ = {cases, wanted};
}

// One case for each shape, and then one for each other family that its share of the work allows.
void Planner::fill_production_cases(std::int64_t first_index) {
  const std::vector<ProductionShape>& listed = declarations_.production_shapes;
  for (std::int64_t i = 0; i < std::ssize(listed); ++i) production_cases_.push_back({i, 0});
  // Attributes that the user pinned may rule a shape out, which is for plan() to say.
  Planner plain = *this;
  plain.base_.overrides = {};
  plain.key_ = Key(0);  // so that the count of cases does not depend on the sweep's seed
  const double share =
      budget::model_case / static_cast<double>(std::max<std::size_t>(listed.size(), 1));
  const std::int64_t turns = std::ssize(families());
  for (std::int64_t i = 0; i < std::ssize(listed); ++i) {
    std::optional<CaseSpec> spec;
    if (Message objection; !plain.search(first_index + i, takes_any, &spec, objection))
      throw BadInput(Message(listed[i].source) + ": " + objection);
    const double work = work_of(spec.value());
    for (std::int64_t turn = 1; turn < turns && static_cast<double>(turn) * work <= share; ++turn)
      production_cases_.push_back({i, turn});
  }
}

// What every case has, before its family, seed and shapes are chosen.
CaseName Planner::unplanned() const {
  CaseName name = base_;
  name.overrides.attributes.insert(declarations_.fixed_attributes.begin(),
                                   declarations_.fixed_attributes.end());
  return name;
}

Planner::Planner(std::uint64_t sweep_seed, std::vector<CaseName> models, Declarations declarations)
    : declarations_(std::move(declarations)), key_(sweep_seed), models_(std::move(models)) {}

std::int64_t Planner::case_count(std::int64_t asked_for) const {
  if (tier_ == Tier::large) return std::ssize(large_cases);
  if (tier_ == Tier::exhaustive)
    return std::max<std::int64_t>(pattern_count(base_.dtype) / patterns_per_seed, 1);
  return slots_.case_count(asked_for);
}

Planner::Candidate Planner::candidate(std::int64_t index, int attempt) const {
  Random random(key_.with(index), attempt);
  if (!models_.empty()) return {like_model(index, random)};
  if (tier_ == Tier::large) return {large(index, attempt, random)};
  if (tier_ == Tier::exhaustive) return {exhaustive(index, attempt, random)};
  const Slot slot = slots_.at(index);
  if (slot.kind == Slot::Kind::drawn) return drawn(slot, attempt);
  Random own(key_.with("slot").with(index), attempt);
  if (slot.kind == Slot::Kind::production) return {at_production_size(slot, own)};
  if (slot.kind == Slot::Kind::model && attempt < model_attempts)
    return {at_model_size(slot, attempt, own)};
  if (slot.kind == Slot::Kind::batch && attempt < model_attempts)
    return {in_large_batch(slot, attempt, own)};
  if (slot.kind == Slot::Kind::layouts && attempt < layout_attempts)
    return with_layouts(slot, attempt, own);
  // The kernel takes no such case, so it gets a drawn one that no other slot has.
  return drawn({Slot::Kind::drawn, std::int64_t{1} << 32 | index}, attempt);
}

// The one whose turn it is, of those that the operator has and the filter admits.
std::string Planner::family_from(const std::vector<std::string>& wanted, std::int64_t turn) const {
  std::vector<std::string> own = wanted;
  std::ranges::replace(own, std::string("dense"), plainest_family(*base_.op, base_.dtype));
  std::erase_if(own, [&](const auto& family) { return std::ranges::count(rota_, family) == 0; });
  if (own.empty()) own = rota_;
  return own[turn % std::ssize(own)];
}

CaseName Planner::at_model_size(const Slot& slot, int attempt, Random& random) const {
  const ModelShape& model = model_shapes_[slot.number];
  CaseName name = unplanned();
  const bool is_only_chance = model.use == ModelShape::Use::exact && slot.period == 0;
  name.family =
      family_from(is_only_chance ? telling_families(roles_.value().kind) : ordinary_families,
                  slot.number + slot.period + Random(key_).between(0, 1 << 16));
  if (!model.family.empty()) name.family = model.family;
  name.seed = seed_of_kind(aligned_kind, random);
  const bool varied = model.use == ModelShape::Use::varied && attempt < first_choices;
  if (varied && declarations_.any_axis && name.op->has_attribute("axis") && slot.number % 2 == 0)
    name.overrides.attributes.emplace("axis", 0);
  // Rules may enlarge any case, and only one of them gets all that it then needs.
  const bool is_granted =
      !declarations_.axis_rules.empty() && slot.number + 1 == std::ssize(model_shapes_);
  pin_model_shape(name, roles_.value(), model, declarations_.axis_rules, attempt,
                  is_granted ? largest_case_work_ : 0, random);
  if (varied) widen(name, random);
  return name;
}

CaseName Planner::at_production_size(const Slot& slot, Random& random) const {
  CaseName name = unplanned();
  const auto [listed, turn] = production_cases_[slot.number];
  name.family = family_from(ordinary_families, slot.period);
  if (turn > 0) {
    // A shape that cannot afford them all gets others under another seed.
    std::vector<std::string> others = families();
    std::erase(others, name.family);
    const std::int64_t first = Random(key_.with(slot.period)).between(0, 1 << 16);
    name.family = others[(first + turn) % std::ssize(others)];
  }
  name.seed = seed_of_kind(aligned_kind, random);
  for (const Shape& shape : declarations_.production_shapes[listed].inputs)
    name.overrides.shapes.emplace(name.overrides.shapes.size(), shape);
  return name;
}

// Only values that leave rounding errors can show the order of a sum.
CaseName Planner::in_large_batch(const Slot& slot, int attempt, Random& random) const {
  CaseName name = unplanned();
  name.family = family_from({"dense", "spread", "dense"}, slot.number + slot.period);
  name.seed = seed_of_kind(aligned_kind, random);
  pin_batch_shape(name, roles_.value(), model_shapes_, declarations_.axis_rules, slot.number,
                  attempt, random);
  return name;
}

// Fast paths mostly want aligned widths, and so the first period has those.
Planner::Candidate Planner::with_layouts(const Slot& slot, int attempt, Random& random) const {
  const LayoutCombination& combination = combinations_[slot.number];
  CaseName name = unplanned();
  name.family = family_from({"dense"}, slot.number);
  const int matrix_kind = slot.period % 2 == 0 ? aligned_kind : odd_kind;
  const bool first_choice = attempt < first_choices;
  name.seed = seed_of_kind(
      first_choice ? (combination.batched ? batched_kind : matrix_kind) : random.bits(4), random);
  name.layouts = combination.layouts;
  obey(name, declarations_.axis_rules, random);
  return {name, budget::small_case};
}

CaseName Planner::like_model(std::int64_t index, Random& random) const {
  CaseName name = models_[index % std::ssize(models_)];
  name.seed = seed_of_kind(name.seed % shape_kinds, random);
  name.schedule = draw_schedule(random);
  return name;
}

Planner::Candidate Planner::drawn(const Slot& slot, int attempt) const {
  const std::int64_t index = slot.period * slots_.drawn_in_period() + slot.number;
  Random random(key_.with(index), attempt);
  if (index == exhaustive_number && attempt < first_choices && base_.overrides.shapes.empty() &&
      has_tier(*base_.op, base_.dtype, Tier::exhaustive) &&
      families_.admits(std::string(every_family)) && format_of(base_.dtype.input).bytes <= 2) {
    return {exhaustive(0, attempt, random)};
  }
  CaseName name = unplanned();
  const std::int64_t turn = index % std::ssize(rota_);
  const std::int64_t round = index / std::ssize(rota_);
  name.family = rota_[turn];

  // In 16 rounds each family meets every kind of shape, and in a few rounds all kinds come up.
  const bool first_choice = attempt < first_choices;
  std::int64_t kind = first_choice ? (9 * round + turn) % shape_kinds : random.bits(4);
  if (kind == empty_kind && declarations_.not_empty)
    kind = random.between(kind + 1, shape_kinds - 1);
  // These have few cases, so each must count. A seed keeps its parity, which they go by.
  if (first_choice && is_for_one_input(name.family) && (kind == single_kind || kind == empty_kind))
    kind = kind % 2 == 0 ? aligned_kind : odd_kind;
  name.seed = seed_of_kind(kind, random);
  const bool rare = first_choice && name.overrides.shapes.empty() &&
                    (slot.number == tall_number || slot.number == wide_number) &&
                    pin_long_axis(name, slot.number == tall_number, random);
  if (!families_.admits(name.family)) name.family = rota_[turn];

  // The first round is plain, so a fault that needs no special layout is shown without one.
  if (!first_choice || round > 0) widen(name, random);
  if (base_.overrides.shapes.empty()) {
    std::vector<AxisRule> rules = declarations_.axis_rules;
    // A predicate that has refused so many probably wants two equal sizes, which seldom come up.
    if (attempt >= unguided_attempts && attempt % 4 != 0) {
      if (auto guess = guess_equal_axes(name, random)) rules.push_back(std::move(*guess));
    }
    obey(name, rules, random);
  }
  if (declarations_.any_axis && name.op->has_attribute("axis") && round > 0 && !rare &&
      random.one_in(2)) {
    const auto rank = name.overrides.shapes.contains(0) ? std::ssize(name.overrides.shapes[0])
                                                        : std::ssize(spec_of(name).inputs[0]);
    if (rank > 1) name.overrides.attributes.emplace("axis", random.between(0, rank - 2));
  }
  // A schedule slows the simulator, which the rare shapes cannot afford.
  if (random.one_in(2) && round > 0 && !rare && schedules_) name.schedule = draw_schedule(random);
  if (!base_.overrides.shapes.empty()) return {name};
  return {name, rare ? budget::model_case : budget::small_case};
}

void Planner::widen(CaseName& name, Random& random) const {
  const auto sometimes = [&](bool declared, int one_in) {
    return random.one_in(one_in) && declared;
  };
  const Operator& op = *name.op;
  name.broadcast = sometimes(declarations_.broadcast, 2) && op.is_pointwise() &&
                   std::ssize(op.inputs) > op.first_operand + 1;
  name.strided = sometimes(declarations_.strided, 3);
  name.unaligned = sometimes(declarations_.unaligned, 3);
  name.nonblocking = sometimes(declarations_.any_stream, 4);
  if (sometimes(!declarations_.in_place.empty(), 4) && !name.broadcast) {
    name.in_place = random.pick(declarations_.in_place);
  }
  name.graph = declarations_.graph_safe && random.one_in(2);
  for (const int input : declarations_.zero_strides) {
    if (random.one_in(6) && !name.in_place) name.layouts[input] = random.pick(expanded_kinds);
  }
}

// A vector, or else rows of a width that the kernel takes. Any elements left over go on counting.
CaseName Planner::exhaustive(std::int64_t slice, int attempt, Random& random) const {
  CaseName name = unplanned();
  name.family = every_family;
  name.seed = slice;
  const std::int64_t patterns = std::min(pattern_count(name.dtype), patterns_per_seed);
  name.overrides.shapes[0] = {patterns};
  if (attempt == 0) return name;
  name.overrides.shapes[0] = {1, 1 << random.between(3, 12)};
  obey(name, declarations_.axis_rules, random);
  const std::int64_t size = std::max<std::int64_t>(spec_of(name).largest_tensor(), 1);
  multiply_batch(name, (patterns + size - 1) / size);
  return name;
}

// About a million elements, repeated on the device. Their count has an odd factor, so an index that
// wraps at 2^31 or 2^32 lands on another element of the pattern.
CaseName Planner::large(std::int64_t index, int attempt, Random& random) const {
  const LargeCase& wanted = large_cases[index];
  if (declarations_.always_in_place) {
    throw NoVerdict(Reason::not_applicable,
                    Message(Declaration::Kind::always_in_place) +
                        " rules out the large tier, which has no case in place");
  }
  CaseName name = unplanned();
  name.family = plainest_family(*name.op, name.dtype);
  name.seed = seed_of_kind(attempt < first_choices ? wanted.kind : random.bits(4), random);
  obey(name, declarations_.axis_rules, random);
  multiply_batch(name, std::max<std::int64_t>((1 << 20) / batched_sizes(spec_of(name))[0], 2) | 1);
  // Every tensor that is near the largest in size goes past the mark.
  Shape sizes = batched_sizes(spec_of(name));
  while (4 * sizes.back() < sizes[0]) sizes.pop_back();
  name.repeats = wanted.past / sizes.back() + 2;
  return name;
}

std::optional<CaseName> Planner::search(std::int64_t index, const Predicate& accepts,
                                        std::optional<CaseSpec>* kept, Message& objection) const {
  for (int attempt = 0; attempt < attempts; ++attempt) {
    try {
      auto [name, most_work] = candidate(index, attempt);
      if (declarations_.always_in_place) name.in_place = declarations_.always_in_place;
      CaseSpec spec = spec_of(name);
      if (work_of(spec) > most_work) {
        fit(name, spec, declarations_.axis_rules, most_work);
        spec = spec_of(name);
        if (work_of(spec) > budget::limit) throw BadInput("its work is past the budget");
      }
      objection = declarations_.objection(spec);
      if (objection.empty() && accepts(spec)) {
        if (kept != nullptr) *kept = std::move(spec);
        return std::move(name);
      }
      if (objection.empty()) objection = predicate_refuses();
    } catch (const BadInput& broken_rule) {
      // The kernel's own objection to some other candidate says more.
      if (objection.empty()) objection = broken_rule.message;
    }
  }
  return std::nullopt;
}

CaseName Planner::plan(std::int64_t index, const Predicate& accepts,
                       std::optional<CaseSpec>* kept) const {
  using Kind = Declaration::Kind;
  Message objection;
  if (auto name = search(index, accepts, kept, objection)) return std::move(*name);
  if (!base_.overrides.shapes.empty() || !base_.overrides.attributes.empty()) {
    const Phrase option =
        base_.overrides.shapes.empty() ? Phrase::attribute_option : Phrase::shape_option;
    throw NoVerdict(Reason::too_few_cases, Message(Phrase::the_kernel) +
                                               " does not take the case that " + option +
                                               " pins: " + objection);
  }
  if (const Slot slot = slots_.at(index); slot.kind == Slot::Kind::production) {
    const std::int64_t listed = production_cases_[slot.number].shape;
    throw NoVerdict(Reason::too_few_cases, Message(Phrase::the_kernel) + " does not take its own " +
                                               declarations_.production_shapes[listed].source +
                                               ": " + objection);
  }
  Message reason =
      Message(Phrase::the_kernel) +
      fmt::format(" took none of {} candidates for case {} (of one, ", attempts, index + 1) +
      objection + "); declare the sizes it takes with " + Kind::multiple_of + ", " + Kind::dim +
      ", " + Kind::min_dim + ", " + Kind::max_dim + " or " + Kind::same_dim + ", or pin one with " +
      Phrase::shape_option;
  if (base_.op != nullptr && !base_.op->attributes.empty())
    reason += Message(" and its attributes with ") + Phrase::attribute_option;
  throw NoVerdict(Reason::too_few_cases, reason);
}

}  // namespace opsweep
