// Requests whose kernels are functions in this process.
#pragma once

#include "harness/judge/judge.hpp"
#include "harness/request/request.hpp"

namespace opsweep::test {

// Right for `op`, whatever operator its cases are of.
class Computes final : public Executor {
 public:
  Computes(const char* op, ExecutorTraits traits)
      : op_(built_in_catalogue().find(op)), traits_(traits) {}

  ExecutorTraits traits() const override { return traits_; }

 private:
  Execution execute(const Case& c, bool /*zeroed*/, const OutputCheck& /*passes*/) override {
    Case own = c;
    own.op = &op_;
    Execution execution;
    execution.outputs = Arrays{expected_output(own, 0)};
    return execution;
  }

  const Operator& op_;
  ExecutorTraits traits_;
};

// One kernel for add in each of these, which computes the operator that it is named for.
inline Request sweep_of(const std::vector<const char*>& kernels, ExecutorTraits traits = {}) {
  const Operator& add = built_in_catalogue().find("add");
  Request request;
  request.command = "run";
  for (const char* name : kernels) {
    request.kernels.push_back({.name = name,
                               .op = &add,
                               .dtype = DType::f32,
                               .declarations = {},
                               .executor = std::make_shared<Computes>(name, traits)});
  }
  request.targets.push_back({"add", {&add}});
  request.seed = 1;
  request.overrides.shapes[0] = {8};
  request.settings.cases = 20;
  return request;
}

inline Results results_of(const Request& request) {
  RunObserver silent;
  return run(request, silent);
}

}  // namespace opsweep::test
