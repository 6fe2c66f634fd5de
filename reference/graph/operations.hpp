// The rule for each kind of node. Each is defined for double and for Quad.
#pragma once

#include "reference/graph/context.hpp"

namespace opsweep::reference::graph {

// input, constant, iota and unknown
template <class Real>
Tensor<Real> source(const Context<Real>& ctx, const Arrays& inputs);

// view, update and gather
template <class Real>
Tensor<Real> moved(const Context<Real>& ctx);

template <class Real>
Tensor<Real> elementwise(const Context<Real>& ctx);

// sum, cumsum and scatter_add
template <class Real>
Tensor<Real> summed(const Context<Real>& ctx);

template <class Real>
Tensor<Real> running_product(const Context<Real>& ctx);

// max, argmax, sort and argsort
template <class Real>
Tensor<Real> ordered(const Context<Real>& ctx);

template <class Real>
Tensor<Real> matrix_product(const Context<Real>& ctx);

// The catalogue's case for a `call`, with its inputs rounded to the dtype. `is_exact` says whether
// they were numbers of it already, and had no error.
struct CalledCase {
  Case c;
  bool is_exact;
};

template <class Real>
CalledCase called_case(const Context<Real>& ctx);

// The formula, operand 0, is needed only where the case is not exact.
template <class Real>
Tensor<Real> called(const Context<Real>& ctx, const CalledCase& call);

}  // namespace opsweep::reference::graph

#define OPSWEEP_GRAPH_RULE(rule)                            \
  template Tensor<double> rule(const Context<double>& ctx); \
  template Tensor<Quad> rule(const Context<Quad>& ctx)
