#include "simulator/cudart/graph.hpp"

#include <algorithm>

namespace opsweep::sim {

size_t Graph::node_count() const {
  return std::ranges::count_if(
      steps, [](const Step& step) { return std::holds_alternative<Task>(step.action); });
}

bool Graph::has_shape_of(const Graph& other) const {
  return std::ranges::equal(steps, other.steps, [](const Step& mine, const Step& theirs) {
    if (mine.branch != theirs.branch || mine.action.index() != theirs.action.index()) return false;
    if (const Task* task = std::get_if<Task>(&mine.action))
      return task->kind == std::get<Task>(theirs.action).kind;
    const Wait* wait = std::get_if<Wait>(&mine.action);
    return wait == nullptr || wait->step == std::get<Wait>(theirs.action).step;
  });
}

size_t Capture::add_branch() {
  clocks_.emplace_back();
  return graph.branches++;
}

void Capture::add_task(size_t branch, Task task) {
  graph.steps.push_back({branch, std::move(task)});
  clocks_[branch].add(Epoch{branch, graph.steps.size()});
}

size_t Capture::record(size_t branch) {
  recorded_[graph.steps.size()] = clocks_[branch];
  graph.steps.push_back({branch, Graph::Record{}});
  return graph.steps.size() - 1;
}

void Capture::wait(size_t branch, size_t step) {
  graph.steps.push_back({branch, Graph::Wait{step}});
  clocks_[branch].add(recorded_.at(step));
}

bool Capture::is_joined() const {
  for (size_t i = 0; i < graph.steps.size(); ++i) {
    const Graph::Step& step = graph.steps[i];
    if (std::holds_alternative<Task>(step.action) && !clocks_[0].covers({step.branch, i + 1}))
      return false;
  }
  return true;
}

}  // namespace opsweep::sim
