// Vector code for the composite references that sweeps spend most on. Each gives Estimates that
// agree with the operator's own rule, which stays the definition. All need has_simd().
#pragma once

#include "reference/context.hpp"

namespace opsweep::simd {

// These two offer the sieve what they can, and leave the rest to `exactly`.
using RestOfRow = std::function<void(const reference::Row&, std::int64_t first_column)>;
void precheck_softmax(const reference::ReferenceContext<double>& ctx, const RestOfRow& scalar_path);

struct Product {
  std::int64_t m, n, k;
  std::int64_t a, b, y;  // where each matrix starts, in inputs 0 and 1 and in the output
};
void precheck_product(const reference::ReferenceContext<double>& ctx, const Product& product,
                      const std::function<void(const Product&)>& scalar_path);

}  // namespace opsweep::simd
