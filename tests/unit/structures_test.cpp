#include "core/error.hpp"
#include "core/structured_inputs.hpp"
#include "harness/generate/generate.hpp"
#include "harness/generate/planner.hpp"
#include "harness/shrink/shrink.hpp"
#include "reference/user/user_operator.hpp"
#include "reference/user/without_poison.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::structures_test {
namespace {

constexpr DType f32 = DType::f32;

auto define(const std::string& signature, const std::string& parameters) {
  return reference::user_operator(signature, parameters, "mine.cu:1", {});
}

const auto segments = define("f(x[T,D], offsets[S] i32 offsets(T)) -> y[T,D]", "iio");
const auto distinct = define("f(x[N], ids[K] i64 distinct < N) -> y[K]", "iio");
const auto skipping = define("f(x[N], ids[K] i16 distinct < N or -1) -> y[K]", "iio");
const auto paged =
    define("f(cache[P,Z,D], table[B,T] i32 pages(P,Z,lengths), lengths[B] i32) -> y[B,D]", "iiio");
const auto weighted = define("f(p[...,V] probabilities) -> y[...]", "io");
const auto packed = define("f(x[2*H], w[H] u8 packed) -> y[]", "iio");

Case drawn(const Operator& op, std::uint64_t seed, const std::string& family = "dense") {
  CaseName name;
  name.op = &op;
  name.dtype = f32;
  name.family = family;
  name.seed = seed;
  return generate(name);
}

std::string refusal(Case c) {
  return message_of<BadInput>([&] { c.complete(); });
}

// How many of 64 cases it holds for.
int count_cases(const Operator& op, auto holds) {
  int count = 0;
  for (std::uint64_t seed = 0; seed < 64; ++seed) count += holds(drawn(op, seed)) ? 1 : 0;
  return count;
}

bool has_nan(const Array& array) {
  return std::ranges::any_of(values_of(array), [](double x) { return std::isnan(x); });
}

TEST_CASE("every drawn case obeys the rules of its signature") {
  for (const auto* op : {&segments, &distinct, &skipping, &paged, &weighted, &packed}) {
    for (const Family& family : (*op)->families) {
      for (std::uint64_t seed = 0; seed < 16; ++seed) {
        CAPTURE((*op)->definition, family.name, seed);
        CHECK(refusal(drawn(**op, seed, family.name)).empty());
      }
    }
  }
}

TEST_CASE("offsets have empty segments at the start, in the middle and at the end") {
  const auto is_empty_at = [](auto place) {
    return [place](const Case& c) {
      const Values offsets = values_of(c.inputs[1]);
      if (offsets.size() < 4) return false;
      const std::size_t segment = place(offsets.size() - 1);
      return offsets[segment] == offsets[segment + 1];
    };
  };
  CHECK(count_cases(*segments, is_empty_at([](std::size_t) { return 0; })) > 4);
  CHECK(count_cases(*segments, is_empty_at([](std::size_t n) { return n / 2; })) > 4);
  CHECK(count_cases(*segments, is_empty_at([](std::size_t n) { return n - 1; })) > 4);
}

TEST_CASE("skipped indices and all 16 values of each nibble are drawn") {
  CHECK(count_cases(*skipping, [](const Case& c) {
          return std::ranges::count(values_of(c.inputs[1]), -1) > 0;
        }) > 16);
  std::set<Bits> bytes;
  for (std::uint64_t seed = 0; seed < 64; ++seed) {
    const Array w = drawn(*packed, seed).inputs[1];
    for (std::int64_t i = 0; i < w.size(); ++i) bytes.insert(w[i]);
  }
  CHECK(bytes.size() == 256);
}

TEST_CASE("the kernel sees poison in what it must ignore, and a user's reference does not") {
  const auto has_wild_entry = [](const Case& c) {
    const Values table = values_of(c.inputs[1]);
    return std::ranges::min(table) < 0 ||
           std::ranges::max(table) >= static_cast<double>(c.inputs[0].shape()[0]);
  };
  CHECK(count_cases(*paged, [](const Case& c) { return has_nan(c.inputs[0]); }) > 16);
  CHECK(count_cases(*paged, has_wild_entry) > 8);
  CHECK(count_cases(*paged, [&](const Case& c) {
          const Case seen = reference::without_poison(c);
          return has_nan(seen.inputs[0]) || has_wild_entry(seen);
        }) == 0);

  const auto copies = define(
      "f(cache[P,Z], table[B,T] i32 pages(P,Z,lengths), lengths[B] i32) -> out[P,Z]", "iiio");
  CHECK(count_cases(*copies, [](const Case& c) {
          return reference::without_poison(c).inputs[0] == c.inputs[0];
        }) == 64);
}

TEST_CASE("a sweep has long sequences and several segments at a model's size") {
  const auto most = [](const Operator& op, auto measure) {
    const Planner planner(1, op, f32, {}, {});
    std::int64_t largest = 0;
    for (std::int64_t i = 0; i < planner.case_count(200); ++i) {
      const CaseName name = planner.plan(i, [](const CaseSpec&) { return true; });
      largest = std::max(largest, measure(spec_of(name).inputs));
    }
    return largest;
  };
  CHECK(most(*paged, [](const Shapes& s) { return s[0][1] == 16 ? s[1][1] * 16 : 0; }) > 2048);
  CHECK(most(*segments, [](const Shapes& s) { return s[0][1] == 4096 ? s[1][0] : 0; }) >= 8);
}

TEST_CASE("values that break a rule are refused with that rule") {
  const auto integers = [](const Values& values) { return array_of(DType::i32, values); };
  const auto offsets = [&](const Values& values) {
    return refusal({segments.get(), f32, {Array(f32, {5, 1}), integers(values)}});
  };
  CHECK(offsets({0, 0, 3, 5, 5}).empty());
  CHECK(has(offsets({0, 4, 3, 5}), "offsets[2] is 3, and offsets must not fall"));
  CHECK(has(offsets({1, 5}), "offsets must start at 0"));
  CHECK(has(offsets({0, 4}), "the last offset must be the total length, 5"));
  CHECK(has(offsets({0}), "needs an offset for the start and for the end"));

  const auto ids = [&](const Values& values) {
    return refusal({skipping.get(), f32, {Array(f32, {3}), array_of(DType::i16, values)}});
  };
  CHECK(ids({-1, 2, -1, 0}).empty());
  CHECK(has(ids({2, 0, 2}), "ids[2] is 2, and so is ids[0]; they must be distinct"));
  CHECK(has(ids({3}), "must be from 0 to 2, or -1"));
  CHECK(has(ids({-2}), "must be from 0 to 2, or -1"));

  const auto table = [&](const Values& pages, double length) {
    const Array row = array_of(DType::i32, pages, Shape{1, 2});
    return refusal({paged.get(), f32, {Array(f32, {3, 4, 1}), row, integers({length})}});
  };
  CHECK(table({2, 99}, 4).empty());
  CHECK(has(table({2, 99}, 5), "is 99, and must be from 0 to 2, since its sequence reaches"));
  CHECK(has(table({2, 1}, 9), "lengths[0] is 9, and must be from 0 to 8"));

  const auto weights = [&](const Values& values) {
    return refusal({weighted.get(), f32, {array_of(f32, values)}});
  };
  CHECK(weights({0.1, 0, 0.9}).empty());
  CHECK(has(weights({0.1, 0.8}), "probabilities must add up to 1"));
  CHECK(has(weights({1.5, -0.5}), "a probability must be from 0 to 1"));
}

TEST_CASE("a rule that a signature states wrongly is refused with the cause") {
  const auto refused = [](const std::string& inputs) {
    return message_of<BadInput>([&] { define("f(x[P,Z], " + inputs + ") -> y[P]", "iio"); });
  };
  CHECK(has(refused("o[B] offsets(P)"), "needs an integer dtype"));
  CHECK(has(refused("o[B] i32 offsets"), "as in 'offsets(T)'"));
  CHECK(has(refused("o[B] i32 offsets(T)"), "T in o does not follow from the inputs"));
  CHECK(has(refused("o[] i32 distinct < P"), "a named last axis"));
  CHECK(has(refused("o[B] i32 < P or none"), "none, which must be an integer or an attribute"));
  CHECK(has(refused("o[B] i64 packed"), "32 bits or fewer"));
  CHECK(has(refused("o[B] i32 probabilities"), "a float dtype"));
  CHECK(has(refused("o[B,T] i32 pages(P,Z,n)"), "n must be an input"));
  CHECK(has(refused("o[B,T] i32 pages(P,T,x)"), "an input must have those two axes"));
}

// Against a pretended kernel, which is never given an invalid case.
Case shrunk(const Operator& op, auto fails) {
  std::uint64_t seed = 0;
  while (!fails(drawn(op, seed)) || drawn(op, seed).spec().largest_tensor() < 64) ++seed;
  const auto attempt = [&](const Case& c) {
    CHECK(refusal(c).empty());
    return fails(c) ? std::optional(Fault()) : std::nullopt;
  };
  return shrink({drawn(op, seed), {}}, attempt, 300).c;
}

TEST_CASE("shrinking keeps structured inputs valid, and keeps what a fault needs of them") {
  const Case empty = shrunk(*segments, [](const Case& c) {
    const Values offsets = values_of(c.inputs[1]);
    return std::ranges::adjacent_find(offsets) != offsets.end();
  });
  CHECK(empty.spec().inputs == Shapes{{1, 1}, {3}});

  const Case several = shrunk(*distinct, [](const Case& c) { return c.inputs[1].size() >= 3; });
  CHECK(several.spec().inputs == Shapes{{3}, {3}});

  const Case poisoned = shrunk(*paged, [](const Case& c) {
    return has_nan(c.inputs[0]) && !has_nan(reference::without_poison(c).inputs[0]);
  });
  CHECK(poisoned.spec().largest_tensor() <= 2);

  const Case row = shrunk(*weighted, [](const Case& c) { return c.inputs[0].shape().back() > 3; });
  CHECK(values_of(row.inputs[0]) == Values{0, 0, 0, 1});
}

}  // namespace
}  // namespace opsweep::test::structures_test
