// A user's signature, read:
//   rotate(x[...,2*H], position[...] i32 < S, angle[S,H]; scale = 1 or 0.5) -> y[...,2*H]
#pragma once

#include <opsweep/dtype.hpp>

#include "reference/shapes/size_expression.hpp"

namespace opsweep::reference {

struct ParsedSignature {
  struct Tensor {
    std::string name;
    bool leading = true;  // it starts with "...", which is the same axes in every tensor
    std::vector<SizeExpression> axes = {};
    std::optional<DType> dtype = {};
    std::optional<SizeExpression> bound = {};  // its values are from 0 to this, less 1

    std::string axes_text() const;
  };

  struct Choice {
    std::string name;
    std::vector<double> values;  // the usual one first
  };

  // `parameters` are as in OpsweepOperator. Throws BadInput.
  ParsedSignature(std::string_view signature, std::string_view parameters);

  std::string name;
  std::vector<Tensor> tensors;  // inputs first
  std::size_t inputs = 0;
  std::vector<Choice> attributes;
  std::vector<std::string> sizes;  // the free ones, from the last axis of the first input onward
  bool elementwise = false;        // the reference is called for each element, and not each slice

  // Spelled one way, whatever its spaces were.
  std::string text() const;

 private:
  void read(std::string_view signature);
  void check_names() const;
  void find_sizes();
  void check_parameters(std::string_view parameters);
};

}  // namespace opsweep::reference
