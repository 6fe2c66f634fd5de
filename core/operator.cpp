#include "core/operator.hpp"

#include <fmt/core.h>

#include <map>

#include "core/error.hpp"
#include "core/text.hpp"

namespace opsweep {
namespace {

auto& registry() {
  static std::map<std::string, std::unique_ptr<const Operator>, std::less<>> operators;
  return operators;
}

}  // namespace

bool Operator::has(DType dtype) const {
  return std::find(dtypes.begin(), dtypes.end(), dtype) != dtypes.end();
}

void Operator::require(DType dtype) const {
  if (has(dtype)) return;
  std::vector<std::string> names;
  for (const DType own : dtypes) names.emplace_back(name_of(own));
  throw BadInput(
      fmt::format("{} has no dtype {}; it has {}", name, name_of(dtype), join(names, ", ")));
}

const Family& Operator::family(std::string_view family_name, DType dtype) const {
  std::vector<std::string> names;
  for (const Family& candidate : families) {
    if (!candidate.applies_to(dtype)) continue;
    if (candidate.name == family_name) return candidate;
    names.push_back(candidate.name);
  }
  throw BadInput(unknown("input family", family_name, names));
}

Registration::Registration(std::unique_ptr<const Operator> op) {
  auto& slot = registry()[op->name];
  if (slot) throw std::logic_error("two operators are named " + op->name);
  slot = std::move(op);
}

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> operators;
  for (const auto& entry : registry()) operators.push_back(entry.second.get());
  return operators;
}

const Operator& find_operator(std::string_view name) {
  if (const auto found = registry().find(name); found != registry().end()) return *found->second;
  std::vector<std::string> names;
  for (const auto& entry : registry()) names.push_back(entry.first);
  throw BadInput(unknown("operator", name, names));
}

}  // namespace opsweep
