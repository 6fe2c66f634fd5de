// Draw, for a vector of elements at once. A source's SIMD variant reads the same words of each
// element's random stream, and computes both sides of every branch.

#include "core/runs.hpp"
#include "core/simd.hpp"
#include "reference/bound/arithmetic.hpp"
#include "reference/families/row_values.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::simd::HWY_NAMESPACE {

constexpr std::int64_t block_size = 256;

// One number for each element of a block, and room for a vector more.
template <class T>
using PerElement = T[block_size + hn::MaxLanes(hn::ScalableTag<T>())];

// Copies `count` elements of the table, as the runs lay them out. It may write a vector too many.
template <class T>
HWY_INLINE void spread(const Runs& runs, const T* table, std::int64_t first, std::int64_t count,
                       T* to) {
  constexpr hn::ScalableTag<T> tag;
  for (std::int64_t done = 0; done < count;) {
    const auto [offset, length, step] = runs.at(first + done, count - done);
    if (step == 0) {
      for (std::int64_t i = 0; i < length; i += hn::MaxLanes(tag))
        hn::StoreU(hn::Set(tag, table[offset]), tag, to + done + i);
    } else if (step == 1) {
      std::copy_n(table + offset, length, to + done);
    } else {
      for (std::int64_t i = 0; i < length; ++i) to[done + i] = table[offset + i * step];
    }
    done += length;
  }
}

// The first words of the streams of some consecutive elements, and their partners.
struct Block {
  Block(const FillRequest& of, Array& into);

  // Draws the next block of elements. It returns false at the end.
  bool next(int word_count);

  // Writes `result` into the array.
  void put();

  const FillRequest& request;
  Array& array;
  const Format format;
  const Runs partners;
  std::int64_t first = 0;
  std::int64_t count = 0;
  alignas(64) std::int32_t words[8][block_size];
  alignas(64) PerElement<std::int32_t> partner;
  alignas(64) PerElement<std::int32_t> result;
};

// Integers take a full vector, and a source that needs doubles half of one.
using FullVector = hn::ScalableTag<std::int32_t>;
using HalfVector = hn::Rebind<std::int32_t, decltype(f64)>;

template <class Tag>
struct Draws {
  using Ints = hn::Vec<Tag>;
  using Choice = hn::Mask<Tag>;
  static constexpr Tag tag{};
  static constexpr hn::RebindToUnsigned<Tag> natural{};
  static constexpr hn::RebindToFloat<Tag> single{};
  static constexpr std::int64_t lanes = hn::MaxLanes(tag);

  const Block& block;
  const Format format;
  std::int64_t at;

  static HWY_INLINE Ints ints(std::int64_t x) { return hn::Set(tag, static_cast<std::int32_t>(x)); }
  HWY_INLINE Ints read(const std::int32_t* from) const { return hn::LoadU(tag, from + at); }
  HWY_INLINE Ints word(int number) const { return read(block.words[number]); }
  HWY_INLINE Ints partner() const { return read(block.partner); }
  HWY_INLINE Ints sign_bit() const { return ints(static_cast<std::int64_t>(format.sign_bit())); }

  static HWY_INLINE Choice one_in(Ints word, int n) {
    return hn::Xor(word, ints(INT32_MIN)) < ints((0xffffffffLL + n) / n + INT32_MIN);
  }

  // From 0 to count - 1, for a count below 2^15.
  static HWY_INLINE Ints below(Ints word, Ints count) {
    const auto bits = hn::BitCast(natural, word);
    const auto n = hn::BitCast(natural, count);
    const auto low = hn::ShiftRight<16>(hn::And(bits, hn::Set(natural, 0xffff)) * n);
    return hn::BitCast(tag, hn::ShiftRight<16>(hn::ShiftRight<16>(bits) * n + low));
  }

  // A range of biased exponents, clamped to the dtype's as in float_between.
  struct Range {
    Ints least, count;
  };
  HWY_INLINE Range range(int least, int most) const {
    least = std::max(least, format.min_exponent() - format.precision + 1);
    return {ints(least + format.max_exponent),
            ints(std::min(most, format.max_exponent) - least + 1)};
  }
  static HWY_INLINE Range either(Choice choice, const Range& a, const Range& b) {
    return {hn::IfThenElse(choice, a.least, b.least), hn::IfThenElse(choice, a.count, b.count)};
  }
  HWY_INLINE Range wide() const { return range(-1074, 1023); }
  HWY_INLINE Range dense(Ints word) const {
    return either(one_in(word, 2), range(-3, 2), range(-27, 7));
  }

  HWY_INLINE Ints float_between(const Range& exponents, Ints first, Ints second) const {
    const int fraction_bits = format.precision - 1;
    const Ints biased = exponents.least + below(first, exponents.count);
    const Ints fraction = hn::And(hn::ShiftRight<1>(second), ints((1 << fraction_bits) - 1));
    const Ints normal = hn::Or(hn::ShiftLeftSame(biased, fraction_bits), fraction);
    const auto subnormal = hn::BitCast(natural, hn::Or(fraction, ints(1 << fraction_bits))) >>
                           hn::BitCast(natural, hn::Max(ints(1) - biased, ints(0)));
    const Ints sign = hn::And(hn::ShiftLeftSame(second, 8 * format.bytes - 1), sign_bit());
    return hn::Or(sign, hn::IfThenElse(biased > ints(0), normal, hn::BitCast(tag, subnormal)));
  }

  HWY_INLINE Ints unit(Ints first, Ints second) const {
    return float_between(range(-4, 1), first, second);
  }

  static HWY_INLINE Ints integer_of_bits(Ints first, Ints second, int most_bits) {
    const auto shift = hn::BitCast(natural, below(first, ints(most_bits)));
    const Ints top = hn::BitCast(tag, hn::Set(natural, 1) << shift);
    return hn::Or(top, hn::And(second, top - ints(1)));
  }

  HWY_INLINE Ints jittered(Ints word, Ints bits, int most) const {
    const Ints places = below(word, ints(4L * most)) - ints(2L * most);
    const Ints largest = ints(static_cast<std::int64_t>(format.infinity_bits()) - 1);
    const Ints magnitude = hn::Min(hn::AndNot(sign_bit(), bits), largest) +
                           hn::IfThenZeroElse(hn::Abs(places) > ints(most), places);
    return hn::Or(hn::And(bits, sign_bit()), hn::Min(hn::Max(magnitude, ints(0)), largest));
  }

  // The bits of numbers that the dtype holds exactly.
  HWY_INLINE Ints bits_of(hn::Vec<decltype(single)> x) const {
    if (format.bytes == 4) return hn::BitCast(tag, x);
    if (!reference::has_narrow_range(format))
      return hn::BitCast(tag, hn::ShiftRight<16>(hn::BitCast(natural, x)));
    const auto half = hn::DemoteTo(hn::Rebind<hwy::float16_t, Tag>(), x);
    return hn::PromoteTo(tag, hn::BitCast(hn::Rebind<std::uint16_t, Tag>(), half));
  }
  HWY_INLINE Ints from_int64(Ints x) const { return bits_of(hn::ConvertTo(single, x)); }

  // The rest are for Half. No source gives them a NaN.
  HWY_INLINE Ints from_double(Doubles x) const {
    return bits_of(hn::DemoteTo(single, format.bytes == 4 ? x : Rounding(format).round(x)));
  }

  HWY_INLINE Doubles to_double(Ints bits) const {
    if (reference::has_narrow_range(format)) {
      const auto half = hn::DemoteTo(hn::Rebind<std::uint16_t, Tag>(), bits);
      return hn::PromoteTo(
          f64, hn::PromoteTo(single, hn::BitCast(hn::Rebind<hwy::float16_t, Tag>(), half)));
    }
    return hn::PromoteTo(f64, hn::BitCast(single, hn::ShiftLeftSame(bits, 32 - 8 * format.bytes)));
  }

  static HWY_INLINE Doubles real(Ints x) { return hn::PromoteTo(f64, x); }

  // A word's top bit is clear for one in two.
  static HWY_INLINE Doubles with_either_sign(Ints word, Doubles x) {
    return hn::Xor(x, hn::AndNot(real(word), splat(-0.0)));
  }

  HWY_INLINE Doubles signed_fraction(int first_word) const {
    const Doubles low = real(hn::Xor(word(first_word), ints(INT32_MIN))) + splat(0x1p31);
    const Doubles high = real(hn::And(word(first_word + 1), ints((1 << 21) - 1)));
    return with_either_sign(word(first_word + 2), (high * splat(0x1p32) + low) * splat(0x1p-53));
  }

  static HWY_INLINE Doubles pick(Ints word, const std::array<double, 4>& choices) {
    const Doubles place = real(word);
    return hn::IfThenElse(
        place < splat(0),
        hn::IfThenElse(place < splat(-0x1p30), splat(choices[2]), splat(choices[3])),
        hn::IfThenElse(place < splat(0x1p30), splat(choices[0]), splat(choices[1])));
  }
};

// One block's results. `Variant` has `words`, a `Tag`, and gives the bits for some Draws.
template <class Variant>
HWY_INLINE void run_variant(const Variant& variant, Block& block) {
  using Tag = typename Variant::Tag;
  const std::int64_t count = block.count;
  for (Draws<Tag> draws{block, block.format, 0}; draws.at < count; draws.at += draws.lanes)
    hn::StoreU(variant(draws), Tag(), block.result + draws.at);
  block.put();
}

template <class Variant>
void fill_with(const FillRequest& request, Array& array) {
  const Variant variant;
  for (Block block(request, array); block.next(Variant::words);) run_variant(variant, block);
}

template <int Words, class Lanes = FullVector>
struct Reads {
  static constexpr int words = Words;
  using Tag = Lanes;
  using D = Draws<Lanes>;
  using Ints = typename D::Ints;
};

enum class Sign { either, positive, negative };

template <int Least, int Most, Sign Signs = Sign::either>
struct Between : Reads<2> {
  HWY_INLINE Ints operator()(const D& d) const {
    const Ints bits = d.float_between(d.range(Least, Most), d.word(0), d.word(1));
    if (Signs == Sign::either) return bits;
    return Signs == Sign::positive ? hn::AndNot(d.sign_bit(), bits) : hn::Or(d.sign_bit(), bits);
  }
};

}  // namespace opsweep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
