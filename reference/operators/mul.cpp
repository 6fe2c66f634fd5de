// A product rounds once, and integers wrap.

#include "reference/elementwise.hpp"

namespace opsweep::reference::mul_op {
namespace {

const Registration mul = define(Binary{
    .name = "mul",
    .description = {"a * b", "Correctly rounded", "Integers wrap"},
    .families = arithmetic_families(),
    .y = [](const auto& p) { return p.exactly(p.a * p.b); },
    .integer = [](WideInt a, WideInt b) { return std::optional(a * b); },
    .simd_rule = simd::Elementwise::mul,
});

const Registration mul_grad = define(BinaryGradient{
    .name = "mul_grad",
    .description = {"da = dy * b, db = dy * a",
                    "Each term is correctly rounded; under broadcasting they are a sum"},
    .families = arithmetic_families(),
    .da = [](const auto& p) { return p.exactly(p.dy * p.b); },
    .db = [](const auto& p) { return p.exactly(p.dy * p.a); },
});

}  // namespace
}  // namespace opsweep::reference::mul_op
