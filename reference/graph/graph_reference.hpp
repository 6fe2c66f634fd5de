// From a graph and a case to what is expected of each output.
#pragma once

#include <mutex>

#include "reference/graph/graph.hpp"

namespace opsweep::reference::graph {

// The judge asks for one output at a time, and gradients share most of their graph. So this keeps
// the latest evaluations of an operator that has several outputs. It is for any thread.
class RecentEvaluations {
 public:
  class Evaluation;

  std::shared_ptr<Evaluation> of(const std::shared_ptr<const Graph>& graph, const Case& c,
                                 const Accuracy& accuracy);

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<Evaluation>> kept_;
};

// Whether the case surely has the values that the graph was traced to branch on.
bool takes_its_branches(const Graph& graph, const Case& c);

std::unique_ptr<Reference> graph_reference(const std::shared_ptr<const Graph>& graph, const Case& c,
                                           int output, const Accuracy& accuracy,
                                           RecentEvaluations& recent);

}  // namespace opsweep::reference::graph
