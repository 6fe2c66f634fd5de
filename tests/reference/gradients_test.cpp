// Every gradient against central differences of its forward operator's definition, to which
// values_test.cpp holds the forward reference.
#include "harness/generate/generate.hpp"
#include "tests/reference/definitions.hpp"
#include "tests/reference/samples.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::gradients_test {
namespace {

constexpr std::string_view suffix = "_grad";
constexpr Index elements_in_an_output = 6;  // each costs two runs of the forward operator

const Operator& forward_of(const Operator& gradient) {
  return built_in_catalogue().find(gradient.name.substr(0, gradient.name.size() - suffix.size()));
}

// -1 where it is missing.
Index position(const std::vector<std::string>& names, const std::string& name) {
  const auto found = std::find(names.begin(), names.end(), name);
  return found == names.end() ? -1 : found - names.begin();
}

// The binades between the largest and the smallest of 1 and the operands.
long spread_of(const Arrays& arrays) {
  int least = 0;
  int most = 0;
  for (const Array& array : arrays) {
    for (const double value : values_of(array)) {
      if (value == 0 || !std::isfinite(value)) continue;
      least = std::min(least, std::ilogb(value));
      most = std::max(most, std::ilogb(value));
    }
  }
  return most - least;
}

Tensor joined(const Tensors& parts, std::size_t count) {
  Bigs values;
  for (const Tensor& part : std::span(parts).first(count))
    values.insert(values.end(), part.values.begin(), part.values.end());
  Tensor all(count == 1 ? parts[0].shape : Shape{std::ssize(values)});
  all.values = std::move(values);
  return all;
}

int widest_range(const Arrays& inputs, const Arrays& upstream) {
  int range = 127;
  for (const Arrays* arrays : {&inputs, &upstream}) {
    for (const Array& array : *arrays) range = std::max(range, array.format().max_exponent);
  }
  return range;
}

// The derivatives of the sum of dy * y, over as many outputs as have a dy. The step is far below
// every operand's last place, even times a quotient of two of them, and its square far below the
// dtype's least number. The precision resolves a slope smaller than that number too, as on the flat
// of a sigmoid.
class Differences {
 public:
  Differences(const Operator& forward, const Arrays& inputs, const Arrays& dy,
              Attributes attributes)
      : function_(definitions().at(forward.name)),
        pointwise_(forward.is_pointwise()),
        attributes_(std::move(attributes)),
        spread_(spread_of(inputs)),
        range_(widest_range(inputs, dy)),
        outputs_(dy.size()),
        step_(Big(1).scaled(-150 - 2 * spread_ - range_ / 2)),
        inputs_(tensors_of(inputs, 350 + 3 * spread_ + range_ * 3 / 2)),
        dy_(joined(tensors_of(dy), outputs_)),
        y_(joined(function_(inputs_, attributes_), outputs_)) {}

  const Tensor& y() const { return y_; }

  // Nothing at a step, a kink or a tie, where the slopes on the two sides differ, nor where the
  // sum is not finite. A composite operator's NaN may depend on any element.
  std::optional<Big> by(Index input, Index element) {
    const Big x = inputs_[input][element];
    if (!x.is_finite()) return {};
    const Tensor above = with(input, element, x + step_);
    const Tensor below = with(input, element, x - step_);
    inputs_[input][element] = x;
    Big total;
    for (Index i = 0; i < y_.size(); ++i) {
      if (y_[i].is_nan() && !pointwise_) return {};
      // A NaN is a neighbour's: a gradient is not judged at its own.
      if (y_[i].is_nan() && above[i].is_nan() && below[i].is_nan()) continue;
      const Big rise = above[i] - below[i];
      const Big bend = (above[i] - y_[i]) - (y_[i] - below[i]);
      if (!bend.is_finite() || !dy_[i].is_finite()) return {};
      if (!(abs(bend) <= abs(rise).scaled(-30) + (step_ * abs(y_[i])).scaled(-100))) return {};
      total += dy_[i] * rise / (2 * step_);
    }
    return total;
  }

 private:
  Tensor with(Index input, Index element, const Big& value) {
    inputs_[input][element] = value;
    return joined(function_(inputs_, attributes_), outputs_);
  }

  const Definition& function_;
  bool pointwise_;
  Attributes attributes_;
  long spread_;
  long range_;
  std::size_t outputs_;
  Big step_;
  Tensors inputs_;
  Tensor dy_;
  Tensor y_;
};

// An input that the gradient lacks, such as a bias, does not change it, and is left at zero.
Arrays forward_inputs(const Case& c) {
  const Operator& forward = forward_of(*c.op);
  Arrays inputs;
  inputs.reserve(forward.inputs.size());
  for (const std::string& name : forward.inputs) {
    const Index input = position(c.op->inputs, name);
    const Index output = position(c.op->outputs, 'd' + name);
    inputs.push_back(input >= 0 ? c.inputs[input]
                                : Array(c.dtype.input, c.spec().outputs.at(output)));
  }
  return inputs;
}

// The gradient of each forward output, for as long as there is one: dy, and then such as dsum.
Arrays upstream_gradients(const Case& c) {
  const Operator& forward = forward_of(*c.op);
  Arrays upstream{c.inputs[0]};
  for (const std::string& name : std::span(forward.outputs).subspan(1)) {
    const Index input = position(c.op->inputs, 'd' + name);
    if (input < 0) break;
    upstream.push_back(c.inputs[input]);
  }
  return upstream;
}

// All of a small output; of a larger one, one element from each of its equal parts.
std::vector<Index> some_elements(Index size, Random& random) {
  std::vector<Index> elements(std::min(size, elements_in_an_output));
  for (Index i = 0; i < std::ssize(elements); ++i) {
    const Index parts = std::ssize(elements);
    elements[i] = random.between(i * size / parts, (i + 1) * size / parts - 1);
  }
  return elements;
}

void compare(const CaseName& name, std::vector<Tally>& tallies) {
  const Case c = generate(name);
  const Operator& forward = forward_of(*c.op);
  Differences differences(forward, forward_inputs(c), upstream_gradients(c), c.attributes);
  Random random{Key(name.seed)};
  for (int output = 0; output < std::ssize(c.op->outputs); ++output) {
    const Index input = position(forward.inputs, c.op->outputs[output].substr(1));
    REQUIRE(input >= 0);
    const auto expected = expected_once(c, output);
    for (const Index i : some_elements(std::ssize(expected), random)) {
      if (!expected[i].judged) continue;
      ++tallies[output].elements;
      const auto exact = differences.by(input, i);
      if (!exact) continue;
      // A difference cannot say which way an exact tie rounds, so only the exact value is held.
      Expected element = expected[i];
      element.ulps = std::max(element.ulps, 1.0);
      element.any_zero_sign = true;
      tallies[output].add(disagreement(element, *exact, format_of(c.dtype.output)), name, output,
                          i);
    }
  }
}

// A gradient that takes y = X(x) sees it rounded, which moves the result by far more than 2^-20
// ULP. So its formula is held to the differences at the exact y, and the reference to that formula
// at the rounded one.
void compare_through_y(const CaseName& name, Tally& tally) {
  Case c = generate(name);
  const Operator& forward = forward_of(*c.op);
  CaseName of_x = name;
  of_x.op = &forward;
  of_x.family = Random(Key(name.seed)).pick(forward.families).name;
  of_x.overrides = {{{0, c.inputs[1].shape()}}, c.attributes};
  Differences differences(forward, generate(of_x).inputs, {c.inputs[0]}, c.attributes);
  const Format& format = format_of(c.dtype.output);
  for (Index i = 0; i < c.inputs[1].size(); ++i) {
    c.inputs[1].set(i, format.from_double(differences.y()[i].rounded(format)));
  }

  const Definition& formula = definitions().at(c.op->name);
  const Tensors inputs = tensors_of(c.inputs);
  const Tensor at_rounded = formula(inputs, c.attributes)[0];
  const Tensor at_exact = formula({inputs[0], differences.y()}, c.attributes)[0];
  Big scale;
  for (const Big& dy : inputs[0].values) scale += abs(dy);
  const auto expected = expected_once(c, 0);
  Random random{Key(name.seed)};
  for (const Index i : some_elements(std::ssize(expected), random)) {
    if (!expected[i].judged) continue;
    ++tally.elements;
    const auto exact = differences.by(0, i);
    if (!exact) continue;
    tally.add(abs(*exact - at_exact[i]) <= scale.scaled(-200)
                  ? disagreement(expected[i], at_rounded[i], format)
                  : "the formula is not the derivative",
              name, 0, i);
  }
}

TEST_CASE("every gradient agrees with differences of its forward operator") {
  for (const Operator* op : built_in_catalogue().all()) {
    if (!op->name.ends_with(suffix)) continue;
    std::map<std::string, std::vector<Tally>> tallies;
    // Half of pow's bases are negative, where most of its results are NaN.
    const int count = op->name == "pow_grad" ? 24 : op->is_pointwise() ? 12 : 6;
    const int points = op->outputs.size() == 1 ? 2 : 4;
    for (const CaseName& name : small_cases(*op, count, 200, points)) {
      INFO(name.text());
      std::vector<Tally>& of_outputs = tallies[name_of(name.dtype)];
      of_outputs.resize(op->outputs.size());
      if (position(op->inputs, "y") >= 0) {
        compare_through_y(name, of_outputs[0]);
      } else {
        compare(name, of_outputs);
      }
    }
    CHECK(tallies.size() == op->dtypes.size());
    for (const auto& [dtype, of_outputs] : tallies) {
      for (const Tally& tally : of_outputs) {
        INFO(op->name << " in " << dtype << ": " << tally.first_fault);
        CHECK(tally.faults == 0);
        CHECK(tally.compared >= 40);
        CHECK(3 * tally.compared >= tally.elements);
      }
    }
  }
}

TEST_CASE("differences give a slope beside a step, a kink or a tie, and none on it") {
  const auto slope = [](const std::string& op, const Values& operands, Index input) {
    const Arrays inputs = case_of(op, DType::f64, operands).inputs;
    const auto found =
        Differences(built_in_catalogue().find(op), inputs, {array_of(DType::f64, {1})}, {})
            .by(input, 0);
    return found ? found->nearest() : not_a_number;
  };
  CHECK(slope("relu", {1e-300}, 0) == 1);
  CHECK(std::isnan(slope("relu", {0}, 0)));
  CHECK(slope("mod", {std::nextafter(6.0, 0.0), 2}, 1) == -2);
  CHECK(std::isnan(slope("mod", {6, 2}, 1)));
  CHECK(slope("maximum", {1, 2}, 0) == 0);
  CHECK(std::isnan(slope("maximum", {2, 2}, 0)));
}

}  // namespace
}  // namespace opsweep::test::gradients_test
