#include <fmt/core.h>

#include "core/error.hpp"
#include "harness/generate/generate.hpp"
#include "reference/user/user_operator.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test {
namespace {

auto define(const std::string& signature, const std::string& parameters) {
  return reference::user_operator(signature, parameters, "mine.cu:1", {});
}

std::string refusal(const std::string& signature, const std::string& parameters) {
  return message_of<BadInput>([&] { define(signature, parameters); });
}

TEST_CASE("a signature is spelled one way, whatever its spaces are") {
  CHECK(define(" f ( x [ ... , 2 * H ] ,ids i64<H;eps=1e-5 or 0.5 )->( y[...,H],n[] i32 )", "irroo")
            ->definition ==
        "f(x[...,2*H], ids[...] i64 < H; eps = 1e-05 or 0.5) -> y[...,H], n[] i32");
}

TEST_CASE("a signature that is wrong is refused with the cause") {
  CHECK(has(refusal("", "rw"), "expected the operator's name at the end"));
  CHECK(has(refusal("f(x)", "rw"), "expected '->' at the end"));
  CHECK(has(refusal("f(x[N) -> y", "rw"), "expected ',' or ']' before ') -> y'"));
  CHECK(has(refusal("f(x[N,...]) -> y", "rw"), "expected a size"));
  CHECK(has(refusal("f(x; eps) -> y", "rrw"), "the values to try"));
  CHECK(has(refusal("f(x f23) -> y", "rw"), "unknown dtype"));
  CHECK(has(refusal("f(x < 3) -> y", "rw"), "needs an integer dtype"));
  CHECK(has(refusal("f(x) -> x", "rw"), "x is named twice"));
  CHECK(has(refusal("f(x; axis = 0) -> y", "rnw"), "cannot be named axis"));
  CHECK(has(refusal("f(x[N]) -> y[M]", "io"), "M in y does not follow from the inputs"));
  CHECK(has(refusal("f(x[N]) -> y", "iw"), "no input says which axes"));
  CHECK(has(refusal("f(x[" + std::string(9999, '(') + "]) -> y", "iw"), "fewer parentheses"));
}

TEST_CASE("a reference whose parameters do not fit its signature is refused") {
  CHECK(has(refusal("f(a, b) -> y", "rw"), "must take 2 inputs, 0 attributes and 1 output"));
  CHECK(has(refusal("f(x[...,N]) -> y[...]", "rw"), "does not go element by element"));
  CHECK(has(refusal("f(x[...,N], w[N]) -> y[...,N]", "iro"), "take w[N] as an Input"));
  CHECK(has(refusal("f(x) -> y", "nw"), "take x[...] as an Input or a Real"));
  CHECK(refusal("f(x[...,N], w[N]) -> y[...,N]", "rrw").empty());
}

TEST_CASE("the shape rule gives the outputs' shapes, and names what breaks it") {
  const auto op = define("f(x[...,2*H], w[H,H]; k = 3) -> y[...,(H-k)/2+1]", "iino");
  const IterationSpace space = op->space({{5, 14}, {7, 7}}, {});
  CHECK(space.shapes(space.outputs) == Shapes{{5, 3}});
  const auto broken = [&](const Shapes& shapes, const Attributes& given = {}) {
    return message_of<BadInput>([&] { op->space(shapes, given); });
  };
  CHECK(has(broken({{5, 15}, {7, 7}}), "2*H in x would be 14, not 15"));
  CHECK(has(broken({{14}, {7, 6}}), "H in w would be 7, not 6"));
  CHECK(has(broken({{}, {7, 7}}), "x must have rank 1 or more"));
  CHECK(has(broken({{4}, {2, 2}}), "in y must be a whole number, at least 1"));
  CHECK(has(broken({{14}, {7, 7}}, {{"k", 2.5}}), "in y must be a whole number"));
}

// Like the built-in families, these may never change once released.
TEST_CASE("the names of a user's cases mean what they were pinned to") {
  const std::tuple<const char*, const char*, std::uint32_t> pinned[] = {
      {"f(x) -> y", "rw", 0x63d6f59d},
      {"f(dy, a, b; k = 1 or 2) -> y", "rrrnw", 0xab915bf6},
      {"f(x[...,N], r[...,N], w[N] f32) -> y[...,N]", "iiio", 0xe98cb3a9},
      {"f(t[V,2*H], id i32 < V; k = 3 or 9) -> y[...,H-k]", "irno", 0x577a11e9}};
  for (const auto& [signature, parameters, wanted] : pinned) {
    const auto op = define(signature, parameters);
    std::uint64_t hash = 0;
    const auto add = [&](std::uint64_t word) {
      hash = std::rotl((hash ^ word) * 0x100000001b3, 29);
    };
    for (const Family& family : op->families) {
      for (std::uint64_t seed = 0; seed < shape_kinds; ++seed) {
        CaseName name;
        name.op = op.get();
        name.dtype = seed % 2 == 0 ? DType::f32 : DType::bf16;
        name.family = family.name;
        name.seed = seed;
        for (const Array& input : generate(name).inputs) {
          for (const std::int64_t extent : input.shape()) add(extent);
          for (std::int64_t i = 0; i < input.size(); ++i) add(input[i]);
        }
      }
    }
    INFO(fmt::format("{} {:#x}", signature, hash >> 32));
    CHECK(hash >> 32 == wanted);
  }
}

}  // namespace
}  // namespace opsweep::test
