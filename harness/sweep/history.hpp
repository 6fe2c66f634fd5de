#pragma once

#include "core/case_name.hpp"
#include "harness/execute/worker_executor.hpp"

namespace opsweep {

// The first and the latest of the cases that a worker has run.
class History {
 public:
  const std::vector<CaseName>& names() const { return names_; }

  void add(const CaseName& name, const Execution& execution) {
    if (execution.worker_ended) return names_.clear();
    if (names_.size() == 2) {
      names_.back() = name;
    } else {
      names_.push_back(name);
    }
  }

 private:
  std::vector<CaseName> names_;
};

}  // namespace opsweep
