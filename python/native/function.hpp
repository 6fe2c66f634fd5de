// A Python function as a kernel, and arrays on their way to it and back.
#pragma once

#include <nanobind/nanobind.h>

#include <cfenv>

#include "harness/execute/callee.hpp"
#include "python/native/case_note.hpp"

namespace opsweep::python {

namespace nb = nanobind;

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

// A copy of a contiguous array in host memory whose elements have this dtype's size.
Array array_from(nb::handle array, DType dtype);

class Function final : public Callee {
 public:
  // `caller` is an opsweep._caller.Caller. The function may write to the inputs in `overwritten`.
  Function(nb::handle caller, std::vector<InPlace> overwritten, CaseNote& note,
           DefaultArithmetic& arithmetic);

  void begin_case(const std::string& replayed_by) override { note_.write(replayed_by); }
  Execution run(const Case& c) override;
  bool accepts(const CaseSpec& spec) override;
  std::int64_t depth(std::int64_t terms) override;

 private:
  nb::object caller_;
  nb::object call_;
  std::vector<InPlace> overwritten_;
  CaseNote& note_;
  DefaultArithmetic& arithmetic_;
};

}  // namespace opsweep::python
