// A signature does not say how much work its formula does, so a planner has that counted.
#pragma once

#include <mutex>

#include "core/case.hpp"

namespace opsweep::reference {

// The steps for each term of IterationSpace::work, where the longest axis has n elements, are
// `steps` times (n / `length`)^`power`. A formula that is quadratic in a row has the power 1.
struct FormulaCost {
  double steps = 8;
  double length = 1;
  int power = 0;
};

// A user's operator is one of these.
class StepCounter {
 public:
  virtual ~StepCounter() = default;

  // The reads and operations that its reference makes for this case. Throws NoVerdict.
  virtual std::int64_t steps_for(const Case& c) const = 0;

  // Calls `measure` the first time.
  const FormulaCost& cost(auto measure) const {
    std::call_once(measured_, [&] { cost_ = measure(); });
    return cost_;
  }

 private:
  mutable std::once_flag measured_;
  mutable FormulaCost cost_;
};

}  // namespace opsweep::reference
