#include <opsweep/kernel.hpp>

#include "row_sum.hpp"

OPSWEEP_KERNEL("row_sum", "sum", "f32", [](opsweep::Call& call) {
  const auto x = call.input(0);
  const auto y = call.output(0);
  row_sum(x.data<float>(), y.data<float>(), y.size(), x.dim(-1), call.stream());
});
