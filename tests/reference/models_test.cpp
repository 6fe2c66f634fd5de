// Particular right and wrong results of the lookups, the router, the sampler and the optimiser.
#include <set>

#include "core/error.hpp"
#include "harness/generate/generate.hpp"
#include "tests/reference/samples.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::models_test {
namespace {

constexpr DType f32 = DType::f32;
constexpr double last_uniform = 1 - 0x1p-24;

Values right_values(const Case& c, int output = 0, const Arrays* got = nullptr) {
  const Format& format = c.spec().format(c.inputs.size() + output);
  Values values;
  for (const Expected& expected : expected_once(c, output, got)) {
    CHECK(expected.judged);
    values.push_back(format.value(expected.bits));
  }
  return values;
}

Array one_row(DType dtype, const Values& values) {
  return array_of(dtype, values, Shape{1, std::ssize(values)});
}

TEST_CASE("a cache gets each token in its slot, none for -1, and keeps the rest") {
  const auto write = [](const Values& slots) {
    return make_case("kv_cache_write",
                     {array_of(f32, {1, 2, 3, 4}, Shape{2, 2, 1, 1}),
                      array_of(f32, {7, 8, 9}, Shape{3, 1, 1}), array_of(DType::i64, slots)});
  };
  CHECK(right_values(write({2, -1, 0})) == Values{9, 2, 7, 4});
  CHECK(right_values(write({-1, -1, -1})) == Values{1, 2, 3, 4});
  CHECK(has(message_of<BadInput>([&] { write({2, 1, 2}); }), "must be distinct"));
  CHECK(has(message_of<BadInput>([&] { write({4, 1, 2}); }), "must be from 0 to 3, or -1"));
}

TEST_CASE("repeated ids add up in an embedding's gradient, and an unused row is zero") {
  const Case c = make_case("embedding_grad", {array_of(f32, {1, 2, 4}, Shape{3, 1}),
                                              Array(f32, {3, 1}), array_of(DType::i64, {2, 0, 2})});
  CHECK(right_values(c) == Values{2, 0, 5});
  for (const Expected& expected : expected_once(c, 0)) CHECK(expected.atol == 0);
}

TEST_CASE("an empty group takes no rows, and its matrix is not read") {
  const auto product = [](const Values& offsets) {
    return make_case("grouped_matmul",
                     {array_of(f32, {1, 2, 3}, Shape{3, 1}),
                      array_of(f32, {not_a_number, 10, not_a_number, 100}, Shape{4, 1, 1}),
                      array_of(DType::i32, offsets)});
  };
  CHECK(right_values(product({0, 0, 1, 1, 3})) == Values{10, 200, 300});
  CHECK(has(message_of<BadInput>([&] { product({0, 2, 1, 1, 3}); }), "offsets must not fall"));
}

TEST_CASE("AdamW moves a weight by lr in its first step, and has no correction in a late one") {
  const auto step = [](double number, double m, double v) {
    return make_case(
        "adamw_update",
        {array_of(f32, {8}), array_of(f32, {-2}), array_of(f32, {m}), array_of(f32, {v})},
        {{"lr", 0.5},
         {"beta1", 0.5},
         {"beta2", 0.75},
         {"eps", 0},
         {"weight_decay", 0.25},
         {"step", number}});
  };
  CHECK(right_values(step(1, 0, 0), 0) == Values{7.5});
  CHECK(right_values(step(1, 0, 0), 1) == Values{-1});
  CHECK(right_values(step(1, 0, 0), 2) == Values{1});
  const Case late = step(0x1p40, 10, 20);
  CHECK(right_values(late) == Values{6.5});
  CHECK(expected_once(late, 0)[0].atol < 1e-5);
  CHECK_FALSE(expected_once(step(1, 0, -1), 0)[0].judged);
}

bool routes_to(const Values& logits, const Values& experts) {
  const Case c =
      make_case("moe_route", {one_row(f32, logits)}, {{"k", static_cast<double>(experts.size())}});
  const Arrays got{one_row(f32, experts), one_row(DType::i32, experts)};
  return right_values(c, 1, &got) == experts;
}

TEST_CASE("a router may order ties and near ties as it likes, but not repeat or pass over one") {
  const Values logits{1, 3, 1, 1 + 0x1p-22, 1 - 0x1p-14};
  CHECK(routes_to(logits, {1, 3, 0}));
  CHECK(routes_to(logits, {1, 2, 0}));
  CHECK_FALSE(routes_to(logits, {1, 2, 2}));
  CHECK_FALSE(routes_to(logits, {1, 3, 4}));
  CHECK_FALSE(routes_to(logits, {3, 1, 0}));
  CHECK_FALSE(routes_to(logits, {1, 3, 5}));
  CHECK_FALSE(routes_to(logits, {1, 3, -1}));
}

TEST_CASE("experts whose probabilities underflow or are NaN may be any, if they are distinct") {
  CHECK(routes_to({0, 200, 5, -infinity}, {1, 3, 0}));
  CHECK_FALSE(routes_to({0, 200, 5, -infinity}, {1, 0, 0}));
  CHECK_FALSE(routes_to({0, 60, 5, -infinity}, {1, 0}));
  for (const Values& undefined : {Values{not_a_number, 1, 2}, Values{infinity, 1, 2},
                                  Values{-infinity, -infinity, -infinity}}) {
    CHECK(routes_to(undefined, {1, 2}));
    CHECK_FALSE(routes_to(undefined, {0, 0}));
    CHECK_FALSE(routes_to(undefined, {0, 3}));
  }
}

TEST_CASE("a router's weights are those of the experts that it chose") {
  const Array logits = one_row(f32, {2, 2, 2, 2});
  CHECK(right_values(make_case("moe_route", {logits}, {{"k", 2}})) == Values{0.25, 0.25});
  CHECK(right_values(make_case("moe_route", {logits}, {{"k", 2}, {"renormalize", 1}})) ==
        Values{0.5, 0.5});

  const Case close = make_case("moe_route", {one_row(f32, {0x1p-21, 0})}, {{"k", 1}});
  const Arrays second{one_row(f32, {0.5}), one_row(DType::i32, {1})};
  CHECK(right_values(close)[0] > 0.5);
  CHECK(right_values(close, 0, &second)[0] < 0.5);
}

using Tokens = std::set<int>;

// Each token that passes.
Tokens may_draw(const Values& probs, double uniform, Attributes filters = {}, DType dtype = f32) {
  const Case c =
      make_case("sample", {one_row(dtype, probs), array_of(f32, {uniform})}, std::move(filters));
  Tokens tokens;
  for (int token = -1; token <= std::ssize(probs); ++token) {
    const Arrays got{array_of(DType::i32, {1.0 * token})};
    if (expected_once(c, 0, &got)[0].bits == got[0][0]) tokens.insert(token);
  }
  return tokens;
}

TEST_CASE("either token passes at a boundary, and never one of probability 0") {
  const Values probs{0, 0.25, 0, 0.75, 0};
  CHECK(may_draw(probs, 0) == Tokens{1});
  CHECK(may_draw(probs, 0.25 - 0x1p-18) == Tokens{1});
  CHECK(may_draw(probs, 0.25) == Tokens{1, 3});
  CHECK(may_draw(probs, 0.25 + 0x1p-18) == Tokens{3});
  CHECK(may_draw(probs, last_uniform) == Tokens{3});
  const Case outside = make_case("sample", {one_row(f32, probs), array_of(f32, {1})});
  CHECK_FALSE(expected_once(outside, 0)[0].judged);
}

TEST_CASE("top_p applies to the mass that top_k leaves, and keeps at least one token") {
  const Values probs{0.1, 0.4, 0.3, 0.2};
  CHECK(may_draw(probs, 0, {{"top_k", 3}}) == Tokens{1});
  CHECK(may_draw(probs, 0.8, {{"top_k", 3}}) == Tokens{3});
  CHECK(may_draw(probs, 0.8, {{"top_p", 0.75}}) == Tokens{3});
  CHECK(may_draw(probs, 0.8, {{"top_k", 3}, {"top_p", 0.75}}) == Tokens{2});
  CHECK(may_draw(probs, last_uniform, {{"top_p", 0}}) == Tokens{1});
  CHECK(may_draw(probs, 0, {{"top_k", 9}}) == Tokens{0});
}

TEST_CASE("a cutoff may fall either way at a tie, and where the mass just reaches top_p") {
  const Values tied{0.2, 0.5, 0.2, 0.1};
  CHECK(may_draw(tied, 0, {{"top_k", 2}}) == Tokens{0, 1});
  CHECK(may_draw(tied, 0.5, {{"top_k", 2}}) == Tokens{1});
  CHECK(may_draw(tied, last_uniform, {{"top_k", 2}}) == Tokens{1, 2});
  CHECK(may_draw(tied, 0, {{"top_k", 3}}) == Tokens{0});
  const Values exact{0.5, 0.375, 0.125};
  CHECK(may_draw(exact, last_uniform, {{"top_p", 0.5}}) == Tokens{0, 1});
  CHECK(may_draw(exact, last_uniform, {{"top_p", 0.499}}) == Tokens{0});
}

TEST_CASE("with no filter, a sampler may take a rounded row to add up to 1") {
  const Values probs{0.5, 0.5 - 0x1p-9};
  CHECK(may_draw(probs, 0.5005, {}, DType::bf16) == Tokens{0, 1});
  CHECK(may_draw(probs, 0.51, {}, DType::bf16) == Tokens{1});
}

enum class SamplerFault {
  none,
  one_more_than_k,
  top_p_of_all,  // and not of what top_k leaves
  drops_token_that_reaches_p,
  sums_in_f16,
};

// A sampler that sorts, keeps just enough tokens, and scales them to add up to 1, all in float.
int sorting_sampler(const Values& row, double uniform, const Attributes& given, SamplerFault fault,
                    Random& random) {
  using enum SamplerFault;
  std::vector<int> order;
  for (int token = 0; token < std::ssize(row); ++token)
    order.insert(order.begin() + random.between(0, token), token);
  std::ranges::stable_sort(order, [&](int a, int b) { return row[a] > row[b]; });
  const auto top_k = static_cast<std::size_t>(given.at("top_k"));
  if (top_k > 0 && top_k < order.size()) order.resize(top_k + (fault == one_more_than_k ? 1 : 0));
  float total = 0, mass = 0;
  for (const int token : order) total += static_cast<float>(row[token]);
  if (fault == top_p_of_all) total = 1;
  std::set<int> kept;
  for (const int token : order) {
    const auto p = static_cast<float>(row[token]);
    const float reached = fault == drops_token_that_reaches_p ? mass + p : mass;
    if (p == 0 || (!kept.empty() && reached / total >= given.at("top_p"))) break;
    kept.insert(token);
    mass += p;
  }
  float sum = 0;
  for (const int token : kept) {
    sum += static_cast<float>(row[token]) / mass;
    if (fault == sums_in_f16) sum = static_cast<float>(format_of(DType::f16).round(sum));
    if (sum > uniform) return token;
  }
  return *kept.rbegin();
}

struct SamplerCounts {
  int failed = 0;
  int inexact = 0;  // cases in which a token is not that of exact arithmetic
};

// Over about as many cases as a sweep has.
SamplerCounts try_sampler(DType dtype, SamplerFault fault) {
  SamplerCounts counts;
  for (const CaseName& name : small_cases(built_in_catalogue().find("sample"), 20, 4000, 0)) {
    if (name.dtype != dtype) continue;
    const Case c = generate(name);
    Random random{Key(name.seed)};
    const Values probs = values_of(c.inputs[0]), uniform = values_of(c.inputs[1]);
    const std::int64_t width = c.inputs[0].shape()[1];
    Values tokens;
    for (auto row = probs.begin(); row != probs.end(); row += width) {
      tokens.push_back(
          sorting_sampler({row, row + width}, uniform[tokens.size()], c.attributes, fault, random));
    }
    const Arrays got{array_of(DType::i32, tokens)};
    counts.failed += right_values(c, 0, &got) != tokens ? 1 : 0;
    counts.inexact += right_values(c) != tokens ? 1 : 0;
  }
  return counts;
}

TEST_CASE("a sampler that breaks ties at random passes, and one with a wrong filter or sum fails") {
  using enum SamplerFault;
  for (const DType dtype : {DType::f16, DType::bf16, f32}) {
    const SamplerCounts right = try_sampler(dtype, none);
    CHECK(right.failed == 0);
    CHECK(right.inexact >= 10);
    for (const auto fault :
         {one_more_than_k, top_p_of_all, drops_token_that_reaches_p, sums_in_f16}) {
      CAPTURE(name_of(dtype), fault);
      CHECK(try_sampler(dtype, fault).failed >= 5);
    }
  }
}

}  // namespace
}  // namespace opsweep::test::models_test
