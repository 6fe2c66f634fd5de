// Defines a built-in operator whose results combine many elements.
#pragma once

#include "reference/context.hpp"
#include "reference/families/row_values.hpp"
#include "reference/shapes/draw.hpp"

namespace opsweep::reference {

// Axes as the signature spells them. "..." stands for the first of its axes.
using AxisNames = std::vector<std::string>;

// `compute` has no empty state, so an operator without a reference does not compile.
struct Composite {
  // As a user writes it, but without the attributes. Its sizes may be 0 unless `rules` forbids it.
  std::string signature;
  Description description;
  std::vector<Attribute> attributes = {};
  std::vector<Family> families;
  bool adds_hard_values = true;  // unless the families have every magnitude and special value

  // Chooses the sizes and attributes that are not given, except those that `rules` derives.
  void (*draw)(Sizes& sizes, int kind, Random& random);
  void (*derive_defaults)(Sizes& sizes) = nullptr;  // of attributes whose default depends on sizes
  void (*rules)(Sizes& sizes) = nullptr;            // what the signature cannot say
  Compute compute;

  // The IterationSpace's fields of these names. The defaults come from the first input that is not
  // a scalar: its last named axis, all of its axes, and its first. An empty `batch` means none.
  std::optional<AxisNames> row = {}, long_axes = {}, batch = {};
  double (*work)(const Sizes& sizes) = nullptr;  // where it is not the product of all the axes
  double (*overhead)(const Sizes& sizes) = nullptr;
  std::vector<DTypes> dtypes = float_dtypes();
  ModelSizes model_sizes = {};

  // For tensors that share an axis in some cases only, which the signature cannot say.
  void (*relate_axes)(const Sizes& sizes, IterationSpace& space) = nullptr;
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

// `rules` for x[...,N] and for x[M,N].
void require_full_rows(Sizes& sizes);
void require_full_matrix(Sizes& sizes);

// The product of the sizes with these letters, for `work`.
double product_of(const Sizes& sizes, std::string_view letters);

}  // namespace opsweep::reference
