// The numbers that composite operators' families are made of. These never change once released.
// They stay where a correct kernel's intermediates neither overflow nor underflow.
#pragma once

#include "reference/families/values.hpp"

namespace opsweep::reference {

Bits unit_value(Draw& draw);     // a full mantissa, from 1/16 to 4
Bits positive_unit(Draw& draw);  // so that rounding errors cannot cancel
Bits negative_unit(Draw& draw);  // so that a maximum which starts at 0 shows
Bits zero_value(Draw& draw);
Bits scaled_row(Draw& draw);    // each row at a scale of its own
Bits offset_row(Draw& draw);    // a large common offset of either sign, and a small spread
Bits ramp_row(Draw& draw);      // rising or falling, so that a running maximum keeps changing
Bits constant_row(Draw& draw);  // one value, most often 0
Bits masked_row(Draw& draw);    // long runs of -inf, and at least one finite element
Bits nan_row(Draw& draw);       // a NaN in some rows
Bits tied_value(Draw& draw);    // a few values, both zeros among them
Bits extreme_row(Draw& draw);   // rows of -inf or of the least number, with infinities and NaN
Bits index_value(Draw& draw);   // below the bound: even, crowded on a few, or the last

// Exact probes.
Bits small_integer(Draw& draw);   // from -4 to 4
Bits integer_row(Draw& draw);     // small integers, and in some rows 2^(p-2) + 1
Bits one_hot_row(Draw& draw);     // one full mantissa, often in the last place
Bits cancelling_row(Draw& draw);  // large numbers that cancel, around small integers

// Of logits, and of the two sides of a matrix product.
Bits logit_value(Draw& draw);
Bits filled_row(Draw& draw);
Bits unit_or_byte(Draw& draw);
Bits positive_or_extreme(Draw& draw);
Bits spread_value(Draw& draw);
Bits hot_side(Draw& draw);
Bits cold_side(Draw& draw);
Bits bracketing_side(Draw& draw);
Bits bracketed_side(Draw& draw);

// The element of its row that `of_row`'s next draws single out.
std::int64_t chosen_column(const Draw& draw, Random& of_row);
inline bool is_chosen(const Draw& draw, Random& of_row) {
  return draw.column() == chosen_column(draw, of_row);
}

// What the elements of one row share, for the sources above and their SIMD variants.
struct RowFill {
  Bits mask;
  std::int64_t kept_from, kept_to;  // the columns that are not masked
  bool keeps_some;                  // one in four of the others
};
RowFill row_fill(const Draw& draw);
RowFill row_mask(const Draw& draw);
double row_scale(const Draw& draw);
double row_offset(const Draw& draw);
double row_rise(const Draw& draw);

// A family with one source for every input.
Family uniform_family(std::string name, Bits (*source)(Draw&), int inputs = 1, int weight = 1);

// For an operator that adds up its one input, and for one that orders it.
std::vector<Family> sum_families();
std::vector<Family> order_families(bool with_nan);

// Ordinary logits, and one anywhere in the row that exceeds them by more than exp can take.
Bits outlier_row(Draw& draw);

// For logits.
std::vector<Family> softmax_families(bool with_masks);

// For a matrix product. `roles` has a letter for each input: l and r for the two sides, b for a
// bias.
std::vector<Family> product_families(std::string_view roles, bool with_nan = false);

// Adds sources for the inputs before and after the one that these families fill.
std::vector<Family> with_other_inputs(std::vector<Source> before, std::vector<Family> families,
                                      const std::vector<Source>& after);

}  // namespace opsweep::reference
