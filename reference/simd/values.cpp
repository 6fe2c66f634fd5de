// The SIMD variants of the sources in reference/families/values.cpp.

#define HWY_TARGET_INCLUDE "reference/simd/values.cpp"
#include "reference/simd/draws.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::simd::HWY_NAMESPACE {
namespace {

struct Dense : Reads<3> {
  HWY_INLINE Ints operator()(const D& d) const {
    return d.float_between(d.dense(d.word(0)), d.word(1), d.word(2));
  }
};

struct Integer : Reads<2> {
  HWY_INLINE Ints operator()(const D& d) const {
    const Ints most = hn::IfThenElse(D::one_in(d.word(0), 4), D::ints(120), D::ints(8));
    return d.from_int64(D::below(d.word(1), most + most + D::ints(1)) - most);
  }
};

// Wide where `is_wide`, and else dense, from this word on.
HWY_INLINE Draws<FullVector>::Ints wide_or_dense(const Draws<FullVector>& d,
                                                 Draws<FullVector>::Choice is_wide, int word) {
  return d.float_between(Draws<FullVector>::either(is_wide, d.wide(), d.dense(d.word(word))),
                         hn::IfThenElse(is_wide, d.word(word), d.word(word + 1)),
                         hn::IfThenElse(is_wide, d.word(word + 1), d.word(word + 2)));
}

struct MostlyDense : Reads<4> {
  HWY_INLINE Ints operator()(const D& d) const {
    return wide_or_dense(d, D::one_in(d.word(0), 4), 1);
  }
};

struct Mixed : Reads<5> {
  std::vector<std::int32_t> specials;

  HWY_INLINE Ints operator()(const D& d) const {
    const Ints choice = D::below(d.word(1), D::ints(std::ssize(specials)));
    return hn::IfThenElse(D::one_in(d.word(0), 3), hn::GatherIndex(D::tag, specials.data(), choice),
                          wide_or_dense(d, hn::Not(D::one_in(d.word(1), 2)), 2));
  }
};

void fill_mixed(const FillRequest& request, Array& array) {
  const auto values = reference::special_values(array.format());
  const Mixed variant{{}, {values.begin(), values.end()}};
  for (Block block(request, array); block.next(Mixed::words);) run_variant(variant, block);
}

// The second input's values move on by one more each time that the first's come round.
template <bool Slow>
void fill_special(const FillRequest& request, Array& array) {
  const auto values = reference::special_values(array.format());
  const std::uint64_t n = values.size();
  std::vector<std::int32_t> twice(values.begin(), values.end());
  twice.insert(twice.end(), values.begin(), values.end());
  std::uint64_t place = request.first_place % n;
  std::uint64_t shift = Slow ? request.first_place / n % n : 0;
  for (Block block(request, array); block.next(0); block.put()) {
    for (std::uint64_t done = 0, count = block.count; done < count;) {
      const std::uint64_t length = std::min(n - place, count - done);
      std::copy_n(&twice[place + shift], length, block.result + done);
      done += length;
      place += length;
      if (place < n) continue;
      place = 0;
      if (Slow && ++shift == n) shift = 0;
    }
  }
}

struct StepDivisor : Reads<3> {
  HWY_INLINE Ints operator()(const D& d) const {
    return d.float_between(D::either(D::one_in(d.word(0), 8), d.wide(), d.range(-10, 3)), d.word(1),
                           d.word(2));
  }
};

struct Close : Reads<2> {
  HWY_INLINE Ints operator()(const D& d) const {
    const Ints flip = hn::IfThenElseZero(D::one_in(d.word(0), 2), d.sign_bit());
    return d.jittered(d.word(1), hn::Xor(d.partner(), flip), 2);
  }
};

struct Threshold : Reads<4, HalfVector> {
  HWY_INLINE Ints operator()(const D& d) const {
    const Doubles b = d.to_double(d.partner());
    const Doubles edge = D::pick(d.word(0), reference::range_ends(d.format));
    const Doubles way = D::real(D::below(d.word(1), D::ints(3)));
    const Doubles a = hn::IfThenElse(way == splat(0), edge - hn::Abs(b),
                                     hn::IfThenElse(way == splat(1), edge / b, edge * b));
    return d.jittered(d.word(3), d.from_double(D::with_either_sign(d.word(2), a)), 2);
  }
};

struct NearMultiple : Reads<4, HalfVector> {
  HWY_INLINE Ints operator()(const D& d) const {
    const Doubles k = D::real(D::integer_of_bits(d.word(0), d.word(1), d.format.precision + 1));
    const Doubles product = D::with_either_sign(d.word(2), k) * d.to_double(d.partner());
    return d.jittered(d.word(3), d.from_double(product), 2);
  }
};

struct Decimal : Reads<4, HalfVector> {
  HWY_INLINE Ints operator()(const D& d) const {
    const Doubles digits = D::real(D::integer_of_bits(d.word(0), d.word(1), 10));
    const Doubles magnitude = digits / D::pick(d.word(2), reference::decimal_scales);
    return d.from_double(D::with_either_sign(d.word(3), magnitude));
  }
};

struct Uniform : Reads<4, HalfVector> {
  HWY_INLINE Ints operator()(const D& d) const {
    return d.from_double(D::pick(d.word(0), reference::uniform_limits(d.format)) *
                         d.signed_fraction(1));
  }
};

constexpr auto edges = [] {
  std::array<double, 6 * reference::edge_powers.size()> table{};
  auto* next = table.begin();
  for (const int power : reference::edge_powers)
    next = std::ranges::copy(reference::exponential_edges(power), next).out;
  return table;
}();

struct ExponentialEdge : Reads<8, HalfVector> {
  HWY_INLINE Ints operator()(const D& d) const {
    const Ints place = D::below(d.word(0), D::ints(reference::edge_powers.size())) * D::ints(6) +
                       D::below(d.word(1), D::ints(6));
    const Doubles edge = hn::GatherIndex(f64, edges.data(),
                                         hn::PromoteTo(hn::RebindToSigned<decltype(f64)>(), place));
    const D::Choice plain = D::one_in(d.word(2), 2);
    const Doubles shift =
        hn::IfThenElseZero(D::real(d.word(2)) < splat(0), d.signed_fraction(3) * splat(0.0625));
    const Doubles value =
        D::with_either_sign(hn::IfThenElse(plain, d.word(3), d.word(6)), edge * (splat(1) + shift));
    return d.jittered(hn::IfThenElse(plain, d.word(4), d.word(7)), d.from_double(value), 4);
  }
};

}  // namespace
}  // namespace opsweep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace opsweep::simd::HWY_NAMESPACE {
namespace {

using namespace reference;

const SimdVariants variants(HWY_TARGET == HWY_AVX3,
                            {{dense_value, fill_with<Dense>},
                             {wide_value, fill_with<Between<-1074, 1023>>},
                             {positive_value, fill_with<Between<-1074, 1023, Sign::positive>>},
                             {upstream_value, fill_with<Between<-4, 2>>},
                             {integer_value, fill_with<Integer>},
                             {mostly_dense, fill_with<MostlyDense>},
                             {mixed_value, fill_mixed},
                             {special_fast, fill_special<false>},
                             {special_slow, fill_special<true>},
                             {step_divisor, fill_with<StepDivisor>},
                             {close_to_partner, fill_with<Close>},
                             {at_threshold, fill_with<Threshold>},
                             {near_multiple, fill_with<NearMultiple>},
                             {decimal_value, fill_with<Decimal>},
                             {uniform_value, fill_with<Uniform>},
                             {exponential_edge, fill_with<ExponentialEdge>}});

}  // namespace
}  // namespace opsweep::simd::HWY_NAMESPACE
