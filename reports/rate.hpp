// How often something failed, and how sure that figure is.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "core/enum_names.hpp"

namespace opsweep {

struct Rate {
  enum class Over { seeds, reruns };
  enum class Behaviour { bit_stable, varies, flaky, always_fails };

  Over over = Over::seeds;
  std::int64_t runs = 0;
  std::int64_t failures = 0;
  bool simulated = false;  // so it is over the simulator's schedules, and says nothing of a GPU's

  // Of reruns alone.
  std::string case_name = {};
  std::int64_t varied = 0;  // passing runs whose bits were not those of the first to pass

  Behaviour behaviour() const;
};

constexpr auto enum_names(Rate::Over /*any*/) { return std::array{"seeds", "reruns"}; }

constexpr auto enum_names(Rate::Behaviour /*any*/) {
  return std::array{"bit_stable", "varies", "flaky", "always_fails"};
}

struct Interval {
  double low = 0;
  double high = 1;
};

// Clopper and Pearson's: each end leaves 2.5% of the binomial distribution beyond what was seen.
Interval interval_95(std::int64_t failures, std::int64_t runs);

}  // namespace opsweep
