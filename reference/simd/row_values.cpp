// The SIMD variants of the sources in reference/families/row_values.cpp. The scalar code still
// computes what a row's elements share, and the few elements that stand out.

#include "reference/families/hard_values.hpp"

#define HWY_TARGET_INCLUDE "reference/simd/row_values.cpp"
#include "reference/simd/draws.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::simd::HWY_NAMESPACE {
namespace {

// An input as [outer, columns, inner].
struct Rows {
  Rows(const FillRequest& of, Array& into)
      : request(of),
        array(into),
        columns(request.context.columns),
        inner(request.context.column_stride),
        count(array.size() / columns),
        by_row({count / inner, columns, inner}, {inner, 0, 1}),
        by_column({count / inner, columns, inner}, {0, 1, 0}) {}

  Draw draw(std::int64_t row, std::int64_t column = 0) const {
    const std::int64_t index = (row / inner * columns + column) * inner + row % inner;
    return {array.format(),
            Random::of_element(request.key, index),
            request.first_place + index,
            0,
            index,
            request.context};
  }

  std::vector<double> table(double (*of_row)(const Draw&)) const {
    std::vector<double> values(count);
    for (std::int64_t row = 0; row < count; ++row) values[row] = of_row(draw(row));
    return values;
  }

  void redraw(std::int64_t row, std::int64_t column) const {
    Draw one = draw(row, column);
    array.set(one.index, request.source(one));
  }

  void redraw_chosen() const {
    for (std::int64_t row = 0; row < count; ++row) {
      const Draw first = draw(row);
      Random of_row = first.of_row();
      redraw(row, reference::chosen_column(first, of_row));
    }
  }

  const FillRequest& request;
  Array& array;
  const std::int64_t columns, inner, count;
  const Runs by_row, by_column;
};

using Unit = Between<-4, 1>;

struct SmallInteger : Reads<1> {
  HWY_INLINE Ints operator()(const D& d) const {
    return d.from_int64(D::below(d.word(0), D::ints(9)) - D::ints(4));
  }
};

HWY_INLINE Draws<FullVector>::Ints signed_by(const Draws<FullVector>& d, int word,
                                             Draws<FullVector>::Ints bits) {
  return hn::Or(bits, hn::IfThenElseZero(Draws<FullVector>::one_in(d.word(word), 2), d.sign_bit()));
}

struct NonzeroInteger : Reads<2> {
  HWY_INLINE Ints operator()(const D& d) const {
    return signed_by(d, 1, d.from_int64(D::below(d.word(0), D::ints(4)) + D::ints(1)));
  }
};

struct SignedOne : Reads<1> {
  HWY_INLINE Ints operator()(const D& d) const { return signed_by(d, 0, d.from_int64(D::ints(1))); }
};

struct SignedPower : Reads<2> {
  HWY_INLINE Ints operator()(const D& d) const {
    const Ints biased = D::below(d.word(0), D::ints(3)) + D::ints(d.format.max_exponent - 1);
    return signed_by(d, 1, hn::ShiftLeftSame(biased, d.format.precision - 1));
  }
};

struct Logit : Reads<3, HalfVector> {
  HWY_INLINE Ints operator()(const D& d) const {
    return d.from_double(splat(8) * d.signed_fraction(0));
  }
};

// Its elements take one number from their row, and their place along it.
template <int Words>
struct OfRow : Reads<Words, HalfVector> {
  PerElement<double> of_row = {};
  PerElement<double> along = {};
};

struct Scaled : OfRow<2> {
  HWY_INLINE Ints operator()(const D& d) const {
    return d.from_double(d.to_double(d.unit(d.word(0), d.word(1))) * load(of_row + d.at));
  }
};

struct Offset : OfRow<3> {
  HWY_INLINE Ints operator()(const D& d) const {
    return d.from_double(load(of_row + d.at) + splat(2) * d.signed_fraction(0));
  }
};

struct Ramp : OfRow<3> {
  HWY_INLINE Ints operator()(const D& d) const {
    return d.from_double(load(of_row + d.at) * load(along + d.at) +
                         d.signed_fraction(0) * splat(1.0 / 64));
  }
};

template <class Variant, double (*OfEachRow)(const Draw&)>
void fill_by_rows(const FillRequest& request, Array& array) {
  const Rows rows(request, array);
  const std::vector<double> of_row = rows.table(OfEachRow);
  std::vector<double> along(std::is_same_v<Variant, Ramp> ? rows.columns : 0);
  for (std::size_t column = 0; column < along.size(); ++column)
    along[column] = static_cast<double>(column) / static_cast<double>(rows.columns);
  Variant variant;
  for (Block block(request, array); block.next(Variant::words);) {
    spread(rows.by_row, of_row.data(), block.first, block.count, variant.of_row);
    if (!along.empty())
      spread(rows.by_column, along.data(), block.first, block.count, variant.along);
    run_variant(variant, block);
  }
}

struct Masked : Reads<3> {
  enum Field { mask, kept_from, kept_to, keeps_some, column, fields };
  PerElement<std::int32_t> of[fields] = {};

  HWY_INLINE Ints operator()(const D& d) const {
    const Ints place = d.read(of[column]);
    const D::Choice inside = hn::AndNot(place < d.read(of[kept_from]), place < d.read(of[kept_to]));
    const D::Choice by_chance =
        hn::And(d.read(of[keeps_some]) > D::ints(0), D::one_in(d.word(0), 4));
    const Ints value = d.unit(hn::IfThenElse(inside, d.word(0), d.word(1)),
                              hn::IfThenElse(inside, d.word(1), d.word(2)));
    return hn::IfThenElse(hn::Or(inside, by_chance), value, d.read(of[mask]));
  }
};

template <reference::RowFill (*Fill)(const Draw&)>
void fill_masked(const FillRequest& request, Array& array) {
  const Rows rows(request, array);
  std::vector<std::int32_t> tables[Masked::fields];
  for (auto& table : tables) table.reserve(rows.count);
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const reference::RowFill fill = Fill(rows.draw(row));
    tables[Masked::mask].push_back(static_cast<std::int32_t>(fill.mask));
    tables[Masked::kept_from].push_back(static_cast<std::int32_t>(fill.kept_from));
    tables[Masked::kept_to].push_back(static_cast<std::int32_t>(fill.kept_to));
    tables[Masked::keeps_some].push_back(fill.keeps_some ? 1 : 0);
  }
  for (std::int32_t column = 0; column < rows.columns; ++column)
    tables[Masked::column].push_back(column);
  Masked variant;
  for (Block block(request, array); block.next(Masked::words);) {
    for (int field = 0; field < Masked::fields; ++field) {
      spread(field == Masked::column ? rows.by_column : rows.by_row, tables[field].data(),
             block.first, block.count, variant.of[field]);
    }
    run_variant(variant, block);
  }
}

struct Large : Reads<2> {
  PerElement<std::int32_t> exponent = {}, column = {};

  HWY_INLINE Ints operator()(const D& d) const {
    const D::Range range{d.read(exponent) + D::ints(d.format.max_exponent - 1), D::ints(2)};
    const Ints bits = d.float_between(range, d.word(0), d.word(1));
    const D::Choice even = hn::And(d.read(column), D::ints(1)) == D::ints(0);
    return hn::IfThenElse(even, hn::AndNot(d.sign_bit(), bits), bits);
  }
};

void fill_large(const FillRequest& request, Array& array) {
  const Rows rows(request, array);
  std::vector<std::int32_t> exponents(rows.count), columns(rows.columns);
  for (std::int64_t row = 0; row < rows.count; ++row)
    exponents[row] = reference::large_exponent(rows.draw(row));
  for (std::int32_t column = 0; column < rows.columns; ++column) columns[column] = column;
  Large variant;
  for (Block block(request, array); block.next(Large::words);) {
    spread(rows.by_row, exponents.data(), block.first, block.count, variant.exponent);
    spread(rows.by_column, columns.data(), block.first, block.count, variant.column);
    run_variant(variant, block);
  }
}

void fill_nonfinite(const FillRequest& request, Array& array) {
  fill_with<Unit>(request, array);
  const Rows rows(request, array);
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const Draw first = rows.draw(row);
    const reference::NonfiniteRun run = reference::nonfinite_run(first);
    for (std::int64_t column = run.first; column < run.end; ++column)
      array.set(first.index + column * rows.inner, run.value);
  }
}

void fill_constant(const FillRequest& request, Array& array) {
  const Rows rows(request, array);
  std::vector<std::int32_t> values(rows.count);
  for (std::int64_t row = 0; row < rows.count; ++row) {
    Draw first = rows.draw(row);
    values[row] = static_cast<std::int32_t>(request.source(first));
  }
  for (Block block(request, array); block.next(0); block.put())
    spread(rows.by_row, values.data(), block.first, block.count, block.result);
}

void fill_zeros(const FillRequest& /*request*/, Array& array) {
  std::memset(array.bytes().data(), 0, array.bytes().size());
}

template <SimdSource Rest>
void but_for_chosen(const FillRequest& request, Array& array) {
  Rest(request, array);
  Rows(request, array).redraw_chosen();
}

void fill_bracketed(const FillRequest& request, Array& array) {
  fill_with<SignedOne>(request, array);
  const Rows rows(request, array);
  for (std::int64_t row = 0; row < rows.count; ++row) {
    rows.redraw(row, 0);
    rows.redraw(row, rows.columns - 1);
  }
}

void fill_cold(const FillRequest& request, Array& array) {
  (Random(request.context.case_key).one_in(2) ? fill_with<SignedPower> : fill_with<Unit>)(request,
                                                                                          array);
}

}  // namespace
}  // namespace opsweep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace opsweep::simd::HWY_NAMESPACE {
namespace {

using namespace reference;

const SimdVariants variants(HWY_TARGET == HWY_AVX3,
                            {{unit_value, fill_with<Unit>},
                             {unit_or_byte, fill_with<Unit>},
                             {positive_unit, fill_with<Between<-4, 1, Sign::positive>>},
                             {positive_or_extreme, fill_with<Between<-4, 1, Sign::positive>>},
                             {negative_unit, fill_with<Between<-4, 1, Sign::negative>>},
                             {spread_value, fill_with<Between<-12, 4>>},
                             {small_integer, fill_with<SmallInteger>},
                             {logit_value, fill_with<Logit>},
                             {zero_value, fill_zeros},
                             {scaled_row, fill_by_rows<Scaled, row_scale>},
                             {offset_row, fill_by_rows<Offset, row_offset>},
                             {ramp_row, fill_by_rows<Ramp, row_rise>},
                             {constant_row, fill_constant},
                             {filled_row, fill_masked<row_fill>},
                             {masked_row, but_for_chosen<fill_masked<row_mask>>},
                             {nan_row, but_for_chosen<fill_with<Unit>>},
                             {integer_row, but_for_chosen<fill_with<NonzeroInteger>>},
                             {one_hot_row, but_for_chosen<fill_zeros>},
                             {hot_side, but_for_chosen<fill_zeros>},
                             {cold_side, fill_cold},
                             {large_value, fill_large},
                             {nonfinite_value, fill_nonfinite},
                             {bracketing_side, fill_bracketed},
                             {bracketed_side, fill_bracketed}});

}  // namespace
}  // namespace opsweep::simd::HWY_NAMESPACE
