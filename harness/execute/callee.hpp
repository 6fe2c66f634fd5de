// A kernel that is called in this process, in place of a worker: a Python function.
#pragma once

#include <string>

#include "core/case.hpp"

namespace opsweep {

struct Execution;

// Each member stands for WorkerExecutor's of the same name, and may throw NoVerdict.
class Callee {
 public:
  virtual ~Callee() = default;

  virtual void begin_case(const std::string& replayed_by) = 0;
  virtual Execution run(const Case& c) = 0;
  virtual bool accepts(const CaseSpec& spec) = 0;
  virtual std::int64_t depth(std::int64_t terms) = 0;
};

}  // namespace opsweep
