// Sums along an axis. Their bound, and their exact probes, are Total's.

#include "reference/composite.hpp"
#include "reference/families/row_values.hpp"

namespace opsweep::reference {
namespace {

template <class Real>
Total<Real> row_total(const Work<Real>& w, const Row& row) {
  Total<Real> total = w.total();
  for (std::int64_t k = 0, n = w.sizes['N']; k < n; ++k) total.add(w.at(0, row[k]));
  return total;
}

// A kernel may divide partial sums and not the whole, so the division's 4 u are of the terms'
// sizes.
template <class Real>
void mean_of(const Work<Real>& w) {
  const auto n = w.count(w.sizes['N']);
  w.each_row([&](const Row& row) {
    const Total<Real> total = row_total(w, row);
    w.put(row.number, total.result().widened(4 * w.arithmetic.u * total.sizes) / n);
  });
}

// Each prefix is a sum of its own, no deeper than the whole row's.
template <class Real>
void prefixes(const Work<Real>& w) {
  const std::int64_t n = w.sizes['N'];
  w.each_row([&](const Row& row) {
    Total<Real> total = w.total();
    for (std::int64_t k = 0; k < n; ++k) {
      total.add(w.at(0, row[k]));
      total.terms = n;
      w.put(row[k], total.result());
    }
  });
}

const Registration sum = composite({
    .name = "sum",
    .description = {"the sum along the axis", "A sum of N terms", "An empty row gives 0"},
    .inputs = {{"x", "*N"}},
    .outputs = {{"y", "*"}},
    .attributes = {axis_attribute()},
    .families = sum_families(),
    .draw = draw_any_rows,
    .compute =
        [](const auto& w) {
          w.each_row([&](const Row& row) { w.put(row.number, row_total(w, row).result()); });
        },
});

const Registration mean = composite({
    .name = "mean",
    .description = {"the sum along the axis, over N",
                    "A sum of N terms, and 4 u of the terms and of the result for the division",
                    "N is at least 1"},
    .inputs = {{"x", "*N"}},
    .outputs = {{"y", "*"}},
    .attributes = {axis_attribute()},
    .families = sum_families(),
    .draw = draw_full_rows,
    .rules = require_full_rows,
    .compute = [](const auto& w) { mean_of(w); },
});

const Registration cumsum = composite({
    .name = "cumsum",
    .description = {"the sum along the axis up to each element, itself included",
                    "A sum of those terms"},
    .inputs = {{"x", "*N"}},
    .outputs = {{"y", "*N"}},
    .attributes = {axis_attribute()},
    .families = sum_families(),
    .draw = draw_any_rows,
    .compute = [](const auto& w) { prefixes(w); },
});

}  // namespace
}  // namespace opsweep::reference
