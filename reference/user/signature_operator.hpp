// All that follows from a user's signature, whatever their reference is written in: the dtypes, the
// input families and the shapes.
#pragma once

#include "reference/shapes/sizes.hpp"
#include "reference/user/user_signature.hpp"

namespace opsweep::reference {

class SignatureOperator : public Operator {
 public:
  // `source` is the reference's file and line. The last `weights` inputs are a model's parameters.
  SignatureOperator(const UserSignature& parsed, const std::string& source,
                    std::size_t weights = 0);

  Overrides draw(Overrides overrides, int kind, Random& random) const override;
  Shapes conform(const Shapes& shapes, const Attributes& given) const override;

 protected:
  IterationSpace make_space(const Shapes& shapes, const Attributes& given) const override;
  Sizes sizes_of(const Shapes& shapes, const Attributes& given, bool conforming = false) const;

  const UserSignature parsed_;
};

}  // namespace opsweep::reference
