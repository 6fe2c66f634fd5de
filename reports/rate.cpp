#include "reports/rate.hpp"

#include <algorithm>
#include <cmath>

namespace opsweep {
namespace {

// The rate at which `k` or fewer failures in `n` runs have a chance of 2.5%.
double upper_end(std::int64_t k, std::int64_t n) {
  if (k == n) return 1;
  const std::int64_t fewer = std::min(k, n - k);
  if (fewer > 1'000'000) {
    // The exact sum grows with the counts, and by here the normal curve gives the same digits.
    const double share = static_cast<double>(k) / static_cast<double>(n);
    return share + 1.959963984540054 * std::sqrt(share * (1 - share) / static_cast<double>(n));
  }
  double log_ways = 0;
  for (std::int64_t i = 1; i <= fewer; ++i)
    log_ways += std::log(static_cast<double>(n - fewer + i) / i);
  double low = static_cast<double>(k) / n;
  double high = 1;
  for (int step = 0; step < 60; ++step) {
    const double p = (low + high) / 2;
    // Above k / n the terms fall away from the k-th, so the sum can stop early.
    double term = std::exp(log_ways + k * std::log(p) + (n - k) * std::log1p(-p));
    double chance = 0;
    for (std::int64_t i = k; i >= 0 && term > 1e-20; --i) {
      chance += term;
      term *= i * (1 - p) / ((n - i + 1) * p);
    }
    (chance > 0.025 ? low : high) = p;
  }
  return high;
}

}  // namespace

Rate::Behaviour Rate::behaviour() const {
  if (failures > 0) return failures < runs ? Behaviour::flaky : Behaviour::always_fails;
  return varied > 0 ? Behaviour::varies : Behaviour::bit_stable;
}

Interval interval_95(std::int64_t failures, std::int64_t runs) {
  return {1 - upper_end(runs - failures, runs), upper_end(failures, runs)};
}

}  // namespace opsweep
