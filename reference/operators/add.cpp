// Sums and differences round once, and integers wrap.

#include "reference/elementwise.hpp"

namespace opsweep::reference::add_op {
namespace {

const Registration add = define(Binary{
    .name = "add",
    .description = {"a + b", "Correctly rounded", "Integers wrap"},
    .families = arithmetic_families(),
    .y = [](const auto& p) { return p.exactly(p.a + p.b); },
    .integer = [](WideInt a, WideInt b) { return std::optional(a + b); },
    .simd_rule = simd::Elementwise::add,
});

const Registration sub = define(Binary{
    .name = "sub",
    .description = {"a - b", "Correctly rounded", "Integers wrap"},
    .families = arithmetic_families(),
    .y = [](const auto& p) { return p.exactly(p.a - p.b); },
    .integer = [](WideInt a, WideInt b) { return std::optional(a - b); },
    .simd_rule = simd::Elementwise::sub,
});

const Registration add_grad = define(BinaryGradient{
    .name = "add_grad",
    .description = {"da = dy, db = dy",
                    "Each term is correctly rounded; under broadcasting they are a sum"},
    .families = comparison_families(),
    .da = [](const auto& p) { return p.exactly(p.dy); },
    .db = [](const auto& p) { return p.exactly(p.dy); },
});

const Registration sub_grad = define(BinaryGradient{
    .name = "sub_grad",
    .description = {"da = dy, db = -dy",
                    "Each term is correctly rounded; under broadcasting they are a sum"},
    .families = comparison_families(),
    .da = [](const auto& p) { return p.exactly(p.dy); },
    .db = [](const auto& p) { return p.exactly(-p.dy); },
});

}  // namespace
}  // namespace opsweep::reference::add_op
