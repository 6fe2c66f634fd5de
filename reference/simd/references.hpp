// SIMD variants of the composite references that sweeps spend most time on. The operator's scalar
// reference stays the definition. All need has_simd().
#pragma once

#include "reference/context.hpp"

namespace opsweep::simd {

// These two pre-check what they can, and leave the rest to `scalar_path`.
using RestOfRow = std::function<void(const reference::Row&, std::int64_t first_column)>;
void precheck_softmax(const reference::ReferenceContext<double>& ctx, const RestOfRow& scalar_path);

struct Product {
  std::int64_t m, n, k;
  std::int64_t a, b, y;  // where each matrix starts, in inputs 0 and 1 and in the output
};
void precheck_product(const reference::ReferenceContext<double>& ctx, const Product& product,
                      const std::function<void(const Product&)>& scalar_path);

}  // namespace opsweep::simd
