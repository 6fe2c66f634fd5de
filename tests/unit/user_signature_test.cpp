#include "core/error.hpp"
#include "reference/user/user_operator.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::user_signature_test {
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

TEST_CASE("a built-in operator and a user's of the same signature follow one rule") {
  const auto mine = define("matmul(a[M,K], b[K,N]) -> y[M,N]", "iio");
  for (const Operator* op : {mine.get(), &built_in_catalogue().find("matmul")}) {
    const IterationSpace space = op->space({{2, 3}, {3, 4}}, {});
    CHECK(space.extents == Shape{3, 2, 4});
    CHECK(space.shapes(space.outputs) == Shapes{{2, 4}});
    CHECK(message_of<BadInput>([&] {
            op->space({{2, 3}, {5, 4}}, {});
          }) ==
          "matmul(a[M,K], b[K,N]) -> y[M,N]: K must be 3 in b too, not 5 (given a [2,3], b [5,4])");
  }
}

}  // namespace
}  // namespace opsweep::test::user_signature_test
