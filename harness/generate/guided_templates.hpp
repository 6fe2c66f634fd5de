// The planned cases that a guided search starts from. It keeps all of each but its sizes.
#pragma once

#include "harness/generate/guided_space.hpp"

namespace opsweep::guided {

struct Templates {
  // One of each rank and kind of layout. Plain matrices come first, as they have rows and a width.
  std::vector<PlacedCase> cases;
  // That the sweep draws from, with those first that show a wrong index best.
  std::vector<std::string> families;
};

Templates choose_templates(const Planner& planner, const Planner::Predicate& accepts);

}  // namespace opsweep::guided
