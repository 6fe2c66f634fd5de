#include "core/catalogue.hpp"

#include <fmt/core.h>

#include "core/containers.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace opsweep {
namespace {

Catalogue& registered() {
  static Catalogue catalogue;
  return catalogue;
}

}  // namespace

Registration::Registration(std::unique_ptr<const Operator> op) {
  if (registered().named(op->name) != nullptr)
    throw std::logic_error("two operators are named " + op->name);
  registered().add(std::move(op));
}

const Catalogue& built_in_catalogue() { return registered(); }

void Catalogue::add(std::shared_ptr<const Operator> op, std::string defined_at) {
  places_[op->name] = std::move(defined_at);
  auto& slot = operators_[op->name];
  slot = std::move(op);
}

std::vector<const Operator*> Catalogue::all() const {
  return map_to_vector(operators_,
                       [](const auto& entry) -> const Operator* { return entry.second.get(); });
}

const Operator* Catalogue::named(std::string_view name) const {
  const auto found = operators_.find(name);
  return found != operators_.end() ? found->second.get() : nullptr;
}

const Operator& Catalogue::find(std::string_view name) const {
  if (const Operator* op = named(name)) return *op;
  const auto names = map_to_vector(operators_, [](const auto& entry) { return entry.first; });
  throw BadInput(unknown("operator", name, names));
}

OperatorSet Catalogue::match(const std::string& pattern) const {
  if (pattern.ends_with(".cu") || pattern.ends_with(".so"))
    throw BadInput(fmt::format("'{0}' is not an operator; did you mean --impl {0}?", pattern));
  if (pattern.find_first_of("*?[") == std::string::npos) return {&find(pattern)};
  OperatorSet matched;
  for (const auto& [name, op] : operators_) {
    if (glob_matches(pattern, name)) matched.insert(op.get());
  }
  if (!matched.empty()) return matched;
  throw BadInput(fmt::format("no operator matches '{}'; `opsweep list` shows them", pattern));
}

}  // namespace opsweep
