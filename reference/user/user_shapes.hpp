// The shapes of a user's operator: what its signature allows, and which a case's seed stands for.
#pragma once

#include "core/operator.hpp"
#include "reference/shapes/signature.hpp"

namespace opsweep::reference {

// The sizes behind some or all of a case's shapes. It borrows the notation.
class ShapeRule {
 public:
  // An attribute that is not given takes its usual value. With `conforming`, an axis that does not
  // fit the others is passed over; else that is BadInput, as every broken rule is.
  ShapeRule(const ParsedSignature& parsed, const std::map<int, Shape>& shapes, Attributes given,
            bool conforming = false);

  // Draws the sizes that are still free. Like a family, this never changes once released.
  void draw(int kind, Random& random);

  Shape shape(std::size_t tensor) const;
  IterationSpace space() const;

  const Attributes& attributes() const { return attributes_; }

 private:
  void bind(const std::map<int, Shape>& shapes, bool conforming);
  std::int64_t size_of(const SizeExpression& formula, const std::string& tensor) const;
  bool is_sound() const;
  double largest_tensor() const;
  [[noreturn]] void refuse(const std::string& rule) const;

  const ParsedSignature& parsed_;
  Attributes attributes_;
  Bindings sizes_;
  std::optional<Shape> leading_;
  std::string given_;  // for messages
};

}  // namespace opsweep::reference
