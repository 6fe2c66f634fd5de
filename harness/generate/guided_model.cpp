#include "harness/generate/guided_model.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace opsweep::guided {
namespace {

constexpr int most_rotation = 10;
constexpr double most_exact = 0x1p52;

// To the left, within the operand's width.
std::int64_t rotated(std::int64_t value, int bits, int bytes) {
  if (bytes == 8) return std::bit_cast<std::int64_t>(std::rotl(std::uint64_t(value), bits));
  return std::bit_cast<std::int32_t>(std::rotl(std::uint32_t(value), bits));
}

std::array<double, 2> operands_of(const Comparison& seen, int rotation = 0) {
  const auto value = [&](std::int64_t bits) {
    return seen.is_float ? std::bit_cast<double>(bits)
                         : static_cast<double>(rotated(bits, rotation, seen.bytes));
  };
  return {value(seen.left), value(seen.right)};
}

double gap_of(const Observation& observation) {
  const auto [left, right] = operands_of(observation.seen);
  return left - right;
}

// A float that came from an attribute has been rounded to single precision, at most.
bool is_close(double a, double b) {
  return std::abs(a - b) <= 1e-6 * std::max(std::abs(a), std::abs(b));
}

bool agree(const Comparison& one, const Comparison& other) {
  if (!one.is_float) return one.left == other.left && one.right == other.right;
  return std::ranges::equal(operands_of(one), operands_of(other), is_close);
}

bool explains(const Model& model, const std::vector<Observation>& all) {
  return std::ranges::all_of(
      all, [&](const Observation& each) { return agree(model.at(each.x), each.seen); });
}

}  // namespace

Outcome outcome_of(const Comparison& comparison) {
  const auto [left, right] = operands_of(comparison);
  if (left == right) return Outcome::equal;
  if (comparison.is_equality) return Outcome::less;
  if (!comparison.is_float && std::min(left, right) < 0) return Outcome::negative;
  return left < right ? Outcome::less : Outcome::greater;
}

bool has_outcome(const Comparison& comparison, Outcome outcome) {
  if (outcome < Outcome::one_less) return outcome_of(comparison) == outcome;
  const auto [left, right] = operands_of(comparison);
  if (outcome == Outcome::zero) return left == 0 || right == 0;
  return left - right == (outcome == Outcome::one_less ? -1 : 1);
}

Model::Model(const Observation& anchor, int rotation)
    : anchor_(anchor), values_(operands_of(anchor.seen, rotation)), rotation_(rotation) {}

Model Model::between(const Observation& one, const Observation& other, int rotation) {
  Model model(one, rotation);
  const std::array<double, 2> end = operands_of(other.seen, rotation);
  for (int side = 0; side < 2; ++side)
    model.slopes_[side] = (end[side] - model.values_[side]) / (other.x - one.x);
  return model;
}

std::optional<Model> Model::fit_exactly(const std::vector<Observation>& all, int rotation) {
  Model model = between(all.front(), all.back(), rotation);
  // A rotation is of a size less a constant. Two points would fit any other slope by chance.
  if (rotation != 0 && std::abs(model.slopes_[0] - model.slopes_[1]) != 1) return std::nullopt;
  return explains(model, all) ? std::optional(model) : std::nullopt;
}

// If u(x) = (a * x + b) mod m, then m divides every u(x) - u(x0) - a * (x - x0). The slope a comes
// from two neighbours. Their gcd may be a multiple of m, whose solutions are still solutions.
std::optional<Model> Model::fit_remainder(const std::vector<Observation>& all) {
  const auto is_constant = [&](std::int64_t Comparison::*operand) {
    return std::ranges::all_of(
        all, [&](const Observation& each) { return each.seen.*operand == all[0].seen.*operand; });
  };
  const int side = is_constant(&Comparison::right) ? 0 : 1;
  if (side == 1 && !is_constant(&Comparison::left)) return std::nullopt;
  const auto operand = [&](const Observation& each) { return operands_of(each.seen)[side]; };
  const auto [least, most] = std::ranges::minmax(all, {}, operand);
  if (operand(least) < 0 || operand(most) > 0x1p30 || std::abs(all.back().x) > 0x1p30)
    return std::nullopt;
  for (std::size_t i = 0; i + 1 < all.size(); ++i) {
    Model model = between(all[i], all[i + 1]);
    const double slope = model.slopes_[side];
    // A fraction is the slope of a quotient, where the sizes seen are all its multiples.
    const auto is_exact = [&](const Observation& each) {
      return std::fmod(slope * (each.x - all[i].x), 1) == 0;
    };
    if (slope == 0 || !std::ranges::all_of(all, is_exact)) continue;
    for (const Observation& each : all) {
      const double rest = operand(each) - operand(all[i]) - slope * (each.x - all[i].x);
      model.modulus_ = std::gcd(model.modulus_, std::llround(rest));
    }
    if (static_cast<double>(model.modulus_) > operand(most)) return model;
  }
  return std::nullopt;
}

// The secant method. The line goes through the observation nearest to equality, and the nearest on
// its other side, or failing that the furthest on the same side.
std::optional<Model> Model::fit_steps(const std::vector<Observation>& all) {
  if (!std::ranges::is_sorted(all, std::less{}, gap_of) &&
      !std::ranges::is_sorted(all, std::greater{}, gap_of)) {
    return std::nullopt;
  }
  if (gap_of(all.front()) == gap_of(all.back())) return std::nullopt;
  for (std::size_t i = 0; i + 1 < all.size(); ++i) {
    if (gap_of(all[i]) * gap_of(all[i + 1]) < 0) return between(all[i], all[i + 1]);
  }
  const Observation& nearest = *std::ranges::min_element(
      all, {}, [](const Observation& each) { return std::abs(gap_of(each)); });
  return between(nearest, gap_of(nearest) == gap_of(all.back()) ? all.front() : all.back());
}

std::optional<Model> Model::fit(std::vector<Observation> observations) {
  std::ranges::stable_sort(observations, {}, &Observation::x);
  const auto same_x = [](const Observation& a, const Observation& b) { return a.x == b.x; };
  observations.erase(std::unique(observations.begin(), observations.end(), same_x),
                     observations.end());
  const auto is_like_first = [&](const Observation& each) {
    return agree(each.seen, observations[0].seen);
  };
  if (std::ranges::all_of(observations, is_like_first)) return std::nullopt;
  const auto is_small = [](const Observation& each) { return std::abs(gap_of(each)) < 0x1p21; };
  const bool is_float = observations[0].seen.is_float;
  // A plain line comes last, since it fits any two points.
  for (int rotation = is_float ? 0 : most_rotation; rotation >= 0; --rotation) {
    if (rotation != 0 && std::ranges::all_of(observations, is_small)) continue;
    if (auto model = fit_exactly(observations, rotation)) return model;
  }
  if (auto model = is_float ? std::nullopt : fit_remainder(observations)) return model;
  std::optional<Model> model = fit_steps(observations);
  if (model) model->is_exact_ = false;
  return model;
}

std::optional<Model> Model::guess(const Observation& observation) {
  Model model(observation);
  for (int side = 0; side < 2; ++side) {
    if (!is_close(model.values_[side], observation.x)) continue;
    model.slopes_[side] = 1;
    return model;
  }
  return std::nullopt;
}

Model Model::through(const Observation& observation) const {
  if (agree(at(observation.x), observation.seen)) return *this;
  Model model(observation, rotation_);
  model.modulus_ = modulus_;
  model.is_exact_ = is_exact_;
  for (int side = 0; side < 2; ++side) {
    // A product of sizes, such as a count of bytes, has another slope when the other sizes change.
    const bool is_product = modulus_ == 0 && observation.x != 0 && slopes_[side] != 0 &&
                            is_close(values_[side], slopes_[side] * anchor_.x);
    model.slopes_[side] = is_product ? model.values_[side] / observation.x : slopes_[side];
  }
  return model;
}

Model Model::lent_to(const Observation& observation) const {
  Model model(observation, rotation_);
  model.slopes_ = slopes_;
  return model;
}

Comparison Model::at(double x) const {
  Comparison seen = anchor_.seen;
  const auto operand = [&](int side) {
    const double value = values_[side] + slopes_[side] * (x - anchor_.x);
    if (seen.is_float) return std::bit_cast<std::int64_t>(value);
    std::int64_t integer = std::llround(std::clamp(value, -most_exact, most_exact));
    if (modulus_ != 0 && slopes_[side] != 0) integer = (integer % modulus_ + modulus_) % modulus_;
    return rotation_ == 0 ? integer : rotated(integer, -rotation_, seen.bytes);
  };
  seen.left = operand(0);
  seen.right = operand(1);
  if (seen.is_float && std::apply(is_close, operands_of(seen))) seen.left = seen.right;
  return seen;
}

std::vector<double> Model::roots() const {
  const double slope = slopes_[0] - slopes_[1];
  if (modulus_ != 0 || slope == 0) return {};
  // An attribute that is compared as it stands gets the constant itself, with no rounding.
  for (int side = 0; side < 2 && anchor_.seen.is_float; ++side) {
    if (slopes_[1 - side] == 0 && is_close(values_[side], anchor_.x) &&
        std::abs(slopes_[side] - 1) < 1e-3) {
      return {values_[1 - side]};
    }
  }
  std::vector<double> all{anchor_.x - (values_[0] - values_[1]) / slope};
  for (int side = 0; side < 2 && !anchor_.seen.is_float; ++side) {
    if (slopes_[side] != 0) all.push_back(anchor_.x - values_[side] / slopes_[side]);
  }
  std::erase_if(all, [](double root) { return !std::isfinite(root); });
  return all;
}

std::int64_t Model::period() const {
  if (modulus_ == 0) return std::int64_t{1} << rotation_;
  const double slope = std::abs(slopes_[0] + slopes_[1]);
  if (slope < 1) return std::llround(static_cast<double>(modulus_) / slope);
  return modulus_ / std::gcd(modulus_, std::llround(slope));
}

}  // namespace opsweep::guided
