// The executors of the Python package.
#pragma once

#include <nanobind/ndarray.h>

#include <cfenv>

#include "harness/execute/adaptive_timeout.hpp"
#include "harness/execute/device.hpp"
#include "harness/execute/executor.hpp"
#include "python/native/arrays.hpp"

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
  // `runner` is an opsweep._runner.Runner. The function may write to the inputs in `overwritten`.
  Function(nb::handle callbacks, nb::handle runner, const Device& device, double timeout,
           std::vector<InPlace> overwritten, DefaultArithmetic& arithmetic);

  ExecutorTraits traits() const override { return traits_; }
  void restart() override { runner_.attr("restart")(); }
  std::int64_t starts() const override { return nb::cast<std::int64_t>(runner_.attr("starts")); }
  std::int64_t retries() const override { return retries_; }
  bool is_autotuned() const override { return is_autotuned_; }
  bool repeats_config(std::uint32_t draw) override {
    return is_autotuned_ && nb::cast<bool>(runner_.attr("configs").attr("repeats")(draw));
  }

 private:
  using Bytes = nb::ndarray<std::uint8_t, nb::c_contig>;

  Execution execute(const Case& c, bool zeroed_outputs, const OutputCheck& passes) override;
  Execution execute_once(const Case& c);

  nb::object runner_;
  nb::object run_;
  Device device_;
  ExecutorTraits traits_;
  AdaptiveTimeout timeout_;
  std::vector<InPlace> overwritten_;
  DefaultArithmetic& arithmetic_;
  Bytes memory_;  // shared with the worker
  std::int64_t retries_ = 0;
  bool is_autotuned_ = false;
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
