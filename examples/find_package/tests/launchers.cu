#include <opsweep/kernel.hpp>

#include "softmax.hpp"

OPSWEEP_KERNEL("softmax", "softmax", "f32", [](opsweep::Call& call) {
  const auto x = call.input(0);
  if (x.size() == 0) return;
  softmax(x.data<float>(), call.output(0).data<float>(), x.size() / x.dim(-1), x.dim(-1),
          call.stream());
});
