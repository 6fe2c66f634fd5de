// Conversion between the floating dtypes.

#include "reference/elementwise.hpp"

namespace opsweep::reference::cast_op {
namespace {

// PyTorch takes a double to 16 bits by way of float, which may make a tie of a near tie.
template <class Real>
Term<Real> converted(const Point<Real>& p) {
  Term<Real> term = p.exactly(p.a);
  if (is_storage_only(p.format)) term.also = p.format.round(p.working().round(p.given.a));
  return term;
}

const Registration cast = define(Unary{
    .name = "cast",
    .description = {"x in another floating dtype", "Correctly rounded, halves to even",
                    "From f64 to 16 bits, rounding by way of f32 passes too, as in PyTorch"},
    .families = cast_families(),
    .y = [](const auto& p) { return converted(p); },
    .dtypes = float_conversions(),
});

}  // namespace
}  // namespace opsweep::reference::cast_op
