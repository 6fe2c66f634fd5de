#include "core/given_shapes.hpp"

#include "core/error.hpp"
#include "harness/generate/generate.hpp"
#include "reference/user/user_operator.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::given_shapes_test {
namespace {

// The shapes that each output may have.
std::vector<std::string> outputs_for(const char* op, const Shapes& inputs,
                                     const Attributes& attributes = {}) {
  const GivenShapesOperator as_given(built_in_catalogue().find(op), {});
  const CaseSpec spec(as_given, DType::f32, inputs, attributes, {});
  std::vector<std::string> texts;
  texts.reserve(spec.outputs.size());
  for (std::size_t i = 0; i < spec.outputs.size(); ++i)
    texts.push_back(alternatives(allowed_output_shapes(spec, i)));
  return texts;
}

std::string shape_refusal(const char* op, const Shapes& inputs) {
  return message_of<BadInput>([&] { outputs_for(op, inputs); });
}

TEST_CASE("a result may keep the dimensions that were reduced, and no others") {
  for (const char* op : {"sum", "mean", "reduce_max", "argmax", "logsumexp"}) {
    CHECK(outputs_for(op, {{2, 3, 4}})[0] == "[2,3] or [2,3,1]");
    CHECK(outputs_for(op, {{2, 3, 4}}, {{"axis", -2}})[0] == "[2,4] or [2,1,4]");
    CHECK(outputs_for(op, {{4}})[0] == "[] or [1]");
  }
  CHECK(outputs_for("cross_entropy", {{2, 3}, {2}})[0] == "[] or [1,1] or [1]");
  CHECK(outputs_for("rms_norm_grad", {{2, 3, 4}, {2, 3, 4}, {4}}) ==
        std::vector<std::string>{"[2,3,4]", "[4] or [1,1,4]"});
  CHECK(outputs_for("conv2d_grad", {{2, 5, 4, 4}, {2, 3, 4, 4}, {5, 3, 1, 1}})[2] ==
        "[5] or [1,5,1,1]");
  CHECK(outputs_for("softmax", {{2, 3}})[0] == "[2,3]");
  CHECK(outputs_for("add_grad", {{2, 3}, {2, 3}, {3}})[1] == "[3]");
}

TEST_CASE("the gradient of a loss may keep its dimensions") {
  for (const Shape& dloss : Shapes{{}, {1}, {1, 1}})
    CHECK(outputs_for("cross_entropy_grad", {dloss, {2, 3}, {2}})[0] == "[2,3]");
  CHECK(has(shape_refusal("cross_entropy_grad", {{2}, {2, 3}, {2}}), "dloss must have rank 0"));
  CHECK(has(shape_refusal("cross_entropy_grad", {{1, 1, 1}, {2, 3}, {2}}),
            "dloss has shape [1,1,1]"));
}

TEST_CASE("the gradient that a user's reduction takes may keep its dimensions") {
  const auto op =
      reference::user_operator("f(dy[...], x[...,N]) -> dx[...,N]", "iio", "mine.cu:1", {});
  const GivenShapesOperator as_given(*op, {});
  const auto plain_shapes = [&](const Shape& dy) {
    const Case c{&as_given, DType::f32, {Array(DType::f32, dy), Array(DType::f32, {3, 3})}};
    CHECK(c.spec().outputs == Shapes{{3, 3}});
    return shapes_of(as_given.plain_case(c).inputs);
  };
  CHECK(plain_shapes({3}) == Shapes{{3}, {3, 3}});
  CHECK(plain_shapes({3, 1}) == Shapes{{3}, {3, 3}});
  CHECK(has(message_of<BadInput>([&] { as_given.space({{1, 3}, {3, 3}}, {}); }), "'...' must be"));
}

TEST_CASE("any number of axes may stand for the rows of a product") {
  CHECK(outputs_for("matmul", {{2, 3, 4}, {4, 5}})[0] == "[2,3,5]");
  CHECK(outputs_for("matmul", {{2, 0, 4}, {4, 5}})[0] == "[2,0,5]");
  CHECK(outputs_for("matmul", {{4}, {4, 5}})[0] == "[5]");
  CHECK(outputs_for("linear", {{4}, {5, 4}, {5}})[0] == "[5]");
  CHECK(outputs_for("linear", {{7, 2, 3, 4}, {5, 4}, {5}})[0] == "[7,2,3,5]");
  CHECK(outputs_for("linear_grad", {{2, 3, 5}, {2, 3, 4}, {5, 4}}) ==
        std::vector<std::string>{"[2,3,4]", "[5,4]", "[5] or [1,1,5]"});
  CHECK(has(shape_refusal("matmul", {{2, 3, 4}, {3, 5}}), "a [2,3,4] counts as [6,4]"));
  CHECK(has(shape_refusal("matmul", {{2, 3, 4}, {2, 4, 5}}), "use batched_matmul"));
  CHECK(has(shape_refusal("matmul", {{}, {4, 5}}), "a must have rank 2"));
  CHECK(has(shape_refusal("linear_grad", {{3, 2, 5}, {2, 3, 4}, {5, 4}}),
            "in their last axis alone"));
  CHECK(has(shape_refusal("transpose", {{2, 3, 4}}), "x must have rank 2"));
}

TEST_CASE("a pinned batch is folded into the rows that a kernel gets") {
  CHECK(spec_of(case_named("matmul/f32/dense/1@shape0=2x3x4@shape1=4x5")).inputs ==
        Shapes{{6, 4}, {4, 5}});
}

}  // namespace
}  // namespace opsweep::test::given_shapes_test
