#include "harness/record/dump.hpp"

#include <fmt/core.h>

#include "core/operator.hpp"
#include "harness/record/npy.hpp"

namespace opsweep {

void dump_case(const Path& folder, const Case& c) {
  for (std::size_t i = 0; i < c.inputs.size(); ++i) {
    replace_file(folder / (c.op->inputs[i] + ".npy"), npy_bytes(c.inputs[i]));
  }
  const Format& format = format_of(c.dtype());
  const Bits blank = format.is_float() ? format.from_double(not_a_number) : 0;
  const Accuracy accuracy;
  const Shapes shapes = c.outline().outputs;
  for (int output = 0; output < std::ssize(shapes); ++output) {
    const auto reference = c.op->reference(c.inputs, output, accuracy);
    Array array(c.dtype(), shapes[output]);
    std::vector<Expected> block;
    for (std::int64_t i = 0; i < array.size();) {
      block.resize(std::min<std::int64_t>(1024, array.size() - i));
      reference->expect(i, block);
      for (const Expected& expected : block)
        array.set(i++, expected.judged ? expected.bits : blank);
    }
    replace_file(folder / (c.op->outputs[output] + "_expected.npy"), npy_bytes(array));
  }
}

void dump_outputs(const Path& folder, const Operator& op, const Arrays& outputs,
                  const std::string& suffix) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    replace_file(folder / fmt::format("{}_got{}.npy", op.outputs[i], suffix),
                 npy_bytes(outputs[i]));
  }
}

}  // namespace opsweep
