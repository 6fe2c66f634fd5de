#pragma once

#include <opsweep/kernel.hpp>

using Add = void(const float*, const float*, float*, std::int64_t);

template <Add& add>
void launch(opsweep::Call& call) {
  const auto y = call.output(0);
  if (y.size() > 0)
    add(call.input(0).data<float>(), call.input(1).data<float>(), y.data<float>(), y.size());
}
