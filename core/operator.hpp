// An operator is a contract: a signature, input families, a reference and an error bound.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/accuracy.hpp"
#include "core/array.hpp"
#include "core/family.hpp"
#include "core/frame.hpp"

namespace opsweep {

// The reference for one output of one set of inputs. It borrows the inputs and the accuracy.
class Reference {
 public:
  virtual ~Reference() = default;

  // Consecutive elements from `first`, computed with at least 20 bits more than the dtype has.
  virtual void expect(std::int64_t first, std::span<Expected> elements) const = 0;

  // One element again, with MPFR.
  virtual Expected settle(std::int64_t index) const = 0;

  // A clause on the whole quotient behind this element, or "" where the operator has none.
  virtual std::string explain_step(std::int64_t index) const = 0;
};

struct Signature {
  std::string name;
  std::string meaning;  // a formula
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<DType> dtypes;
  std::vector<Family> families;
  int first_operand = 0;  // inputs before this one (dy) always have the frame's whole shape
};

class Operator : public Signature {
 public:
  explicit Operator(Signature signature) : Signature(std::move(signature)) {}
  virtual ~Operator() = default;

  // Throws BadInput with the rule that the shapes break.
  virtual Frame frame(const Shapes& input_shapes) const = 0;

  virtual std::unique_ptr<Reference> reference(const Arrays& arrays, int output,
                                               const Accuracy& accuracy) const = 0;

  bool has(DType dtype) const;

  // These throw BadInput.
  void require(DType dtype) const;
  const Family& family(std::string_view family_name, DType dtype) const;
};

// A namespace-scope Registration adds an operator, so that no central list names them.
struct Registration {
  explicit Registration(std::unique_ptr<const Operator> op);
};

// Sorted by name.
std::vector<const Operator*> all_operators();

// Throws BadInput.
const Operator& find_operator(std::string_view name);

}  // namespace opsweep
