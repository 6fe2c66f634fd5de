// CUDA graphs, and the capture that makes one.
#pragma once

#include <memory>
#include <thread>
#include <variant>
#include <vector>

#include "simulator/cudart/graph_allocation.hpp"
#include "simulator/cudart/task.hpp"
#include "simulator/engine/checkers/stream_order.hpp"

namespace opsweep::sim {

// What the captured streams were given, in order. Each of them is a branch, and the origin is 0.
struct Graph {
  struct Record {};
  struct Wait {
    size_t step;  // of the Record
  };
  struct Step {
    size_t branch;
    std::variant<Task, Record, Wait> action;
  };

  size_t node_count() const;
  // Whether they differ only in what their nodes do, as cudaGraphExecUpdate demands.
  bool has_shape_of(const Graph& other) const;
  bool has_memory_nodes() const { return !allocated.empty() || !freed.empty(); }

  size_t branches = 1;
  std::vector<Step> steps;
  std::vector<std::shared_ptr<GraphAllocation>> allocated;
  std::vector<std::shared_ptr<GraphAllocation>> freed;
};

class Capture {
 public:
  enum class State : uint8_t { active, invalidated, ended };

  Capture(uint64_t number, cudaStreamCaptureMode chosen) : id(number), mode(chosen) {}

  size_t add_branch();
  void add_task(size_t branch, Task task);
  // Returns the step, for `wait`.
  size_t record(size_t branch);
  void wait(size_t branch, size_t step);
  // Whether the origin waits for the work of every branch.
  bool is_joined() const;

  const uint64_t id;
  const cudaStreamCaptureMode mode;
  const std::thread::id thread = std::this_thread::get_id();
  State state = State::active;
  Graph graph;

 private:
  // An epoch here is a branch, and a count of steps from the start of the capture.
  std::vector<StreamClock> clocks_{1};      // by branch
  std::map<size_t, StreamClock> recorded_;  // by step
};

}  // namespace opsweep::sim
