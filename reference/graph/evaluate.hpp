// One pass over a graph, for one case.
#pragma once

#include "reference/graph/operations.hpp"

namespace opsweep::reference::graph {

template <class Real>
using SharedTensor = std::shared_ptr<const Tensor<Real>>;

// The format whose arithmetic the bounds assume. With only integers, that is float.
const Format& arithmetic_format(const Case& c);

// Whether any sum has terms with errors, so that samples would tighten its bound.
bool has_sums_of_errors(const Graph& graph);

// The values of these nodes. Each other node is computed only if needed, and freed after its last
// use.
template <class Real>
std::vector<SharedTensor<Real>> evaluate(const Graph& graph, const std::vector<int>& wanted,
                                         const Case& c, const Accuracy& accuracy, Pass& pass);

}  // namespace opsweep::reference::graph
