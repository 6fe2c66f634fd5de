// A set of operators, by name: the built-in ones, with any that the user's plugins define.
#pragma once

#include <set>

#include "core/operator.hpp"

namespace opsweep {

using OperatorSet = std::set<const Operator*>;

// Copies share their operators. Cases and kernels point to those, so a copy must outlive them.
class Catalogue {
 public:
  // It replaces one of the same name, so that a release which adds that name breaks no plugin.
  void add(std::shared_ptr<const Operator> op, std::string defined_at = {});

  // The file and line of a user's operator.
  const std::string& defined_at(const Operator& op) const { return places_.at(op.name); }

  // Sorted by name.
  std::vector<const Operator*> all() const;

  // Null where there is none.
  const Operator* named(std::string_view name) const;

  // These throw BadInput where there is none. A pattern is a name or a glob.
  const Operator& find(std::string_view name) const;
  OperatorSet match(const std::string& pattern) const;

 private:
  std::map<std::string, std::shared_ptr<const Operator>, std::less<>> operators_;
  std::map<std::string, std::string> places_;
};

// Those of every Registration. It is complete, and constant, from the start of main.
const Catalogue& built_in_catalogue();

}  // namespace opsweep
