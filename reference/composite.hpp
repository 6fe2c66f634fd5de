// Makes an operator whose results combine many elements, from its tensors' axes and a reference.
#pragma once

#include <array>

#include "reference/context.hpp"

namespace opsweep::reference {

struct Tensor {
  std::string name;
  std::string axes;                 // a pattern, as Sizes reads it
  std::optional<DType> dtype = {};  // where it does not follow the case's
  char indexes = 0;                 // the letter whose size its values stay below; '2' for a mask
};

// `compute` has no empty state, so an operator without a reference does not compile.
struct Composite {
  std::string name;
  Description description;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<Attribute> attributes = {};
  std::vector<Family> families;

  // Chooses the sizes and attributes that are not pinned, but for those that `rules` derives.
  void (*draw)(Sizes& sizes, int kind, Random& random);
  void (*derive_defaults)(Sizes& sizes) =
      nullptr;  // an attribute whose usual value follows from sizes
  void (*rules)(Sizes& sizes) = nullptr;
  Compute compute;

  std::string row =
      "N";  // these three are the IterationSpace's, as letters; a star is its first axis
  std::string long_axes = "*N";
  char batch = '*';
  std::string loops = {};  // the axes of its loop nest, where that is not all of them
  std::vector<DTypes> dtypes = float_dtypes();
};

Registration composite(Composite op);

// Attributes that several operators have.
inline Attribute integer_attribute(std::string name, double least,
                                   std::optional<double> usual = {}) {
  return {std::move(name), true, least, 1 << 20, usual};
}
inline Attribute real_attribute(std::string name, double least, double most,
                                std::optional<double> usual = {}) {
  return {std::move(name), false, least, most, usual};
}
inline Attribute axis_attribute() { return {"axis", true, -max_rank, max_rank - 1, -1}; }

// `draw` and `rules` for "*N", with a row that may be empty or that may not.
void draw_any_rows(Sizes& sizes, int kind, Random& random);
void draw_full_rows(Sizes& sizes, int kind, Random& random);
void require_full_rows(Sizes& sizes);

// `draw` for "*" alone.
void draw_elements(Sizes& sizes, int kind, Random& random);

// `draw` for "MN", with M and N at least so large.
void draw_matrix(Sizes& sizes, int kind, Random& random, std::int64_t least);

}  // namespace opsweep::reference
