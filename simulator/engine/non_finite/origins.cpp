#include "simulator/engine/non_finite/origins.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "simulator/engine/instructions/float_bits.hpp"

namespace opsweep::sim {
namespace {

// Past this many, a value has no origin. A shrunk case has a handful.
constexpr size_t most_origins = 1 << 18;

}  // namespace

double value_at(const std::byte* place, Type type) {
  uint64_t bits = 0;
  std::memcpy(&bits, place, size_of(type));
  switch (type) {
    case Type::f64: return std::bit_cast<double>(bits);
    case Type::f32: return f32_of(bits);
    case Type::f16: return F16::widen(bits);
    case Type::bf16: return Bf16::widen(bits);
    case Type::e4m3: return E4m3::widen(bits);
    case Type::e5m2: return E5m2::widen(bits);
    default: return 0;
  }
}

std::string value_text(double value, Type type) {
  if (std::isnan(value)) return "NaN";
  return is_wide(type) ? fmt::format("{}", value) : fmt::format("{}", float(value));
}

Tag Origins::add(Finding finding, Kind kind) {
  if (origins_.size() >= (kind == Kind::constant ? most_origins / 2 : most_origins)) return 0;
  origins_.push_back({std::move(finding), kind});
  return origins_.size();
}

Tag Origins::earlier(Tag a, Tag b) const {
  if (a == 0 || b == 0) return a | b;
  const auto rank = [&](Tag tag) { return std::pair(origins_[tag - 1].kind, tag); };
  return rank(a) < rank(b) ? a : b;
}

Tag Origins::derive(double result, std::span<const TaggedValue> operands,
                    const std::function<Finding()>& describe) {
  Tag tag = 0;
  bool passes_on = false;
  for (const TaggedValue& operand : operands) {
    if (std::isfinite(operand.value)) continue;
    tag = earlier(tag, operand.tag);
    passes_on |= std::isnan(operand.value) || !std::isnan(result);
  }
  return passes_on || is_computed(tag) ? tag : add(describe(), Kind::computed);
}

Tag Origins::at(const std::byte* place) const {
  const auto found = tags_.find(place);
  return found == tags_.end() ? 0 : found->second;
}

void Origins::set(const std::byte* place, size_t bytes, Tag tag) {
  tags_.erase(tags_.lower_bound(place), tags_.lower_bound(place + bytes));
  for (size_t i = 0; i < bytes && tag != 0; ++i) tags_.emplace(place + i, tag);
}

void Origins::copy(const std::byte* to, const std::byte* from, size_t bytes) {
  std::vector<std::pair<const std::byte*, Tag>> moved;
  if (from != nullptr) moved.assign(tags_.lower_bound(from), tags_.lower_bound(from + bytes));
  set(to, bytes, 0);
  for (const auto& [place, tag] : moved) tags_.emplace(to + (place - from), tag);
}

}  // namespace opsweep::sim
