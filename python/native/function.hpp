// The executors of the Python package.
#pragma once

#include <cfenv>

#include "harness/execute/executor.hpp"
#include "python/native/arrays.hpp"
#include "python/native/case_note.hpp"

namespace opsweep::python {

// A library may have the processor flush subnormals, and the references run in the same thread.
class DefaultArithmetic {
 public:
  DefaultArithmetic() { enter(); }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;
  ~DefaultArithmetic() { leave(); }

  void leave() { std::fesetenv(&callers_); }
  void enter() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }

 private:
  std::fenv_t callers_{};
};

// The user's `accepts` and `depth`, through an opsweep._caller.Callbacks.
class PythonExecutor : public Executor {
 public:
  explicit PythonExecutor(nb::handle callbacks)
      : callbacks_(nb::borrow(callbacks)), has_predicate_(!callbacks.attr("predicate").is_none()) {}

  bool accepts(const CaseSpec& spec) override;

 private:
  std::int64_t ask_depth(std::int64_t terms) override;

  nb::object callbacks_;
  bool has_predicate_;
};

// For `check` and `replay`.
class Function final : public PythonExecutor {
 public:
  // `caller` is an opsweep._caller.Caller. The function may write to the inputs in `overwritten`.
  Function(nb::handle caller, std::vector<InPlace> overwritten, CaseNote& note,
           DefaultArithmetic& arithmetic);

  ExecutorTraits traits() const override { return {}; }
  void begin_case(const CaseName& name, const Path& seed_file) override {
    note_.write(seed_file.empty() ? name.text() : seed_file.string());
  }

 private:
  Execution execute(const Case& c, bool zeroed_outputs, const OutputCheck& passes) override;

  nb::object call_;
  std::vector<InPlace> overwritten_;
  CaseNote& note_;
  DefaultArithmetic& arithmetic_;
};

// For `assert_matches`. `outputs` are as take_outputs wants them.
class GivenOutputs final : public PythonExecutor {
 public:
  GivenOutputs(nb::handle callbacks, nb::list outputs)
      : PythonExecutor(callbacks), outputs_(std::move(outputs)) {}

  ExecutorTraits traits() const override { return {.takes_any_case = false}; }

 private:
  Execution execute(const Case& c, bool /*zeroed*/, const OutputCheck& /*passes*/) override {
    return take_outputs(outputs_, c.spec(), "you gave");
  }

  nb::list outputs_;
};

}  // namespace opsweep::python
