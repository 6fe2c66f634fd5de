// The twins of the sources in reference/families/row_values.cpp. What a row's elements share is
// worked out once, by the source's own code, which also makes the few elements that stand out.

#define HWY_TARGET_INCLUDE "reference/simd/row_values.cpp"
#include "reference/simd/draws.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::lanes::HWY_NAMESPACE {
namespace {

// An input as [outer, columns, inner].
struct Rows {
  Rows(const Filling& of, Array& into)
      : filling(of),
        array(into),
        columns(filling.plot.columns),
        inner(filling.plot.column_stride),
        count(array.size() / columns),
        by_row({count / inner, columns, inner}, {inner, 0, 1}),
        by_column({count / inner, columns, inner}, {0, 1, 0}) {}

  Draw draw(std::int64_t row, std::int64_t column = 0) const {
    const std::int64_t index = (row / inner * columns + column) * inner + row % inner;
    return {array.format(),
            Random::of_element(filling.key, index),
            filling.first_place + index,
            0,
            index,
            filling.plot};
  }

  std::vector<double> table(double (*of_row)(const Draw&)) const {
    std::vector<double> values(count);
    for (std::int64_t row = 0; row < count; ++row) values[row] = of_row(draw(row));
    return values;
  }

  void redraw(std::int64_t row, std::int64_t column) const {
    Draw one = draw(row, column);
    array.set(one.index, filling.source(one));
  }

  void redraw_chosen() const {
    for (std::int64_t row = 0; row < count; ++row) {
      const Draw first = draw(row);
      Random of_row = first.of_row();
      redraw(row, reference::chosen_column(first, of_row));
    }
  }

  const Filling& filling;
  Array& array;
  const std::int64_t columns, inner, count;
  const Runs by_row, by_column;
};

enum class Sign { either, positive, negative };

template <int Least, int Most, Sign Which = Sign::either>
struct Between : Reads<2> {
  HWY_INLINE Ints operator()(const D& d) const {
    const Ints bits = d.float_between(d.range(Least, Most), d.word(0), d.word(1));
    if (Which == Sign::either) return bits;
    return Which == Sign::positive ? hn::AndNot(d.sign_bit(), bits) : hn::Or(d.sign_bit(), bits);
  }
};
using Unit = Between<-4, 1>;

struct TinyWhole : Reads<1> {
  HWY_INLINE Ints operator()(const D& d) const {
    return d.from_int64(D::below(d.word(0), D::ints(9)) - D::ints(4));
  }
};

HWY_INLINE Draws<Whole>::Ints signed_by(const Draws<Whole>& d, int word, Draws<Whole>::Ints bits) {
  return hn::Or(bits, hn::IfThenElseZero(Draws<Whole>::one_in(d.word(word), 2), d.sign_bit()));
}

struct NonzeroWhole : Reads<2> {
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

struct Logit : Reads<3, Half> {
  HWY_INLINE Ints operator()(const D& d) const {
    return d.from_double(all(8) * d.signed_fraction(0));
  }
};

// Its elements take one number from their row, and their place along it.
template <int Words>
struct OfRow : Reads<Words, Half> {
  PerElement<double> own = {};
  PerElement<double> along = {};
};

struct Scaled : OfRow<2> {
  HWY_INLINE Ints operator()(const D& d) const {
    return d.from_double(d.to_double(d.unit(d.word(0), d.word(1))) * load(own + d.at));
  }
};

struct Offset : OfRow<3> {
  HWY_INLINE Ints operator()(const D& d) const {
    return d.from_double(load(own + d.at) + all(2) * d.signed_fraction(0));
  }
};

struct Ramp : OfRow<3> {
  HWY_INLINE Ints operator()(const D& d) const {
    return d.from_double(load(own + d.at) * load(along + d.at) +
                         d.signed_fraction(0) * all(1.0 / 64));
  }
};

template <class Twin, double (*Own)(const Draw&)>
void fill_by_rows(const Filling& filling, Array& array) {
  const Rows rows(filling, array);
  const std::vector<double> own = rows.table(Own);
  std::vector<double> along(std::is_same_v<Twin, Ramp> ? rows.columns : 0);
  for (std::size_t column = 0; column < along.size(); ++column)
    along[column] = static_cast<double>(column) / static_cast<double>(rows.columns);
  Twin twin;
  for (Block block(filling, array); block.next(Twin::words);) {
    spread(rows.by_row, own.data(), block.first, block.count, twin.own);
    if (!along.empty()) spread(rows.by_column, along.data(), block.first, block.count, twin.along);
    run_twin(twin, block);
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
void fill_masked(const Filling& filling, Array& array) {
  const Rows rows(filling, array);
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
  Masked twin;
  for (Block block(filling, array); block.next(Masked::words);) {
    for (int field = 0; field < Masked::fields; ++field) {
      spread(field == Masked::column ? rows.by_column : rows.by_row, tables[field].data(),
             block.first, block.count, twin.of[field]);
    }
    run_twin(twin, block);
  }
}

void fill_constant(const Filling& filling, Array& array) {
  const Rows rows(filling, array);
  std::vector<std::int32_t> values(rows.count);
  for (std::int64_t row = 0; row < rows.count; ++row) {
    Draw first = rows.draw(row);
    values[row] = static_cast<std::int32_t>(filling.source(first));
  }
  for (Block block(filling, array); block.next(0); block.put())
    spread(rows.by_row, values.data(), block.first, block.count, block.result);
}

void fill_zeros(const Filling& /*filling*/, Array& array) {
  std::memset(array.bytes().data(), 0, array.bytes().size());
}

template <VectorSource Rest>
void but_for_chosen(const Filling& filling, Array& array) {
  Rest(filling, array);
  Rows(filling, array).redraw_chosen();
}

void fill_bracketed(const Filling& filling, Array& array) {
  fill_with<SignedOne>(filling, array);
  const Rows rows(filling, array);
  for (std::int64_t row = 0; row < rows.count; ++row) {
    rows.redraw(row, 0);
    rows.redraw(row, rows.columns - 1);
  }
}

void fill_cold(const Filling& filling, Array& array) {
  (Random(filling.plot.case_key).one_in(2) ? fill_with<SignedPower> : fill_with<Unit>)(filling,
                                                                                       array);
}

}  // namespace
}  // namespace opsweep::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace opsweep::lanes::HWY_NAMESPACE {
namespace {

using namespace reference;

const VectorTwins twins(HWY_TARGET == HWY_AVX3,
                        {{unit_value, fill_with<Unit>},
                         {unit_or_byte, fill_with<Unit>},
                         {positive_unit, fill_with<Between<-4, 1, Sign::positive>>},
                         {positive_or_extreme, fill_with<Between<-4, 1, Sign::positive>>},
                         {negative_unit, fill_with<Between<-4, 1, Sign::negative>>},
                         {spread_value, fill_with<Between<-12, 4>>},
                         {small_whole, fill_with<TinyWhole>},
                         {logit_value, fill_with<Logit>},
                         {zero_value, fill_zeros},
                         {scaled_row, fill_by_rows<Scaled, row_scale>},
                         {offset_row, fill_by_rows<Offset, row_offset>},
                         {ramp_row, fill_by_rows<Ramp, row_rise>},
                         {constant_row, fill_constant},
                         {filled_row, fill_masked<row_fill>},
                         {masked_row, but_for_chosen<fill_masked<row_mask>>},
                         {nan_row, but_for_chosen<fill_with<Unit>>},
                         {whole_row, but_for_chosen<fill_with<NonzeroWhole>>},
                         {one_hot_row, but_for_chosen<fill_zeros>},
                         {hot_side, but_for_chosen<fill_zeros>},
                         {cold_side, fill_cold},
                         {bracketing_side, fill_bracketed},
                         {bracketed_side, fill_bracketed}});

}  // namespace
}  // namespace opsweep::lanes::HWY_NAMESPACE
