// A user's operator whose reference runs in the test's own process.
#pragma once

#include <opsweep/operator.hpp>

#include "harness/judge/judge.hpp"
#include "reference/user/number/evaluate.hpp"
#include "reference/user/user_operator.hpp"
#include "tests/support/cases.hpp"

namespace opsweep::test {

class Formula {
 public:
  template <class Lambda>
  Formula(const char* signature, Lambda lambda) {
    detail::add_operator(signature, "formula", 0, lambda);
    const OpsweepOperators& all = *detail::describe_operators();
    const OpsweepOperator own = all.operators[all.count - 1];
    const auto evaluator = [own](const reference::LoopNest& nest, const Case& c, const Array* got,
                                 const Accuracy& accuracy, const reference::OutcomeSink& sink) {
      std::vector<const std::byte*> memory;
      for (const Array& input : c.inputs) memory.push_back(input.bytes().data());
      memory.push_back(got != nullptr ? got->bytes().data() : nullptr);
      const std::string problem = reference::evaluate(own, nest, memory, accuracy, sink);
      if (!problem.empty()) throw std::runtime_error(problem);
    };
    op_ = reference::user_operator(signature, own.parameters, own.source, evaluator);
  }

  Case operator()(Arrays inputs, std::optional<DTypes> dtype = {}) const {
    Case c{op_.get(), dtype.value_or(inputs[0].dtype()), std::move(inputs), {}};
    c.complete();
    return c;
  }

 private:
  std::unique_ptr<const Operator> op_;
};

// Of a case with one output. "pass" needs most of it to have been judged.
inline std::string verdict_on(const Case& c, const Values& got, const Accuracy& accuracy = {}) {
  const Judgement result = judge(c, {array_of(c.dtype.output, got, c.spec().outputs[0])}, accuracy);
  if (!result.faults.empty()) return "fail";
  return result.errors.judged > result.errors.not_judged ? "pass" : "not judged";
}

}  // namespace opsweep::test
