#include "python/native/function.hpp"

#include <fmt/core.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include "core/text.hpp"
#include "harness/execute/worker_executor.hpp"

namespace opsweep::python {
namespace {

constexpr std::align_val_t alignment{256};

// NumPy has no bf16, so that travels as its bits.
nb::dlpack::dtype numpy_dtype(const Format& format) {
  const bool floating = format.is_float() && format.dtype != DType::bf16;
  return {static_cast<std::uint8_t>(floating ? nb::dlpack::dtype_code::Float
                                             : nb::dlpack::dtype_code::Int),
          static_cast<std::uint8_t>(8 * format.bytes), 1};
}

nb::dict keywords_of(const CaseSpec& spec) {
  nb::dict keywords;
  for (const auto& [name, value] : spec.space.attributes) {
    const Attribute& attribute = spec.op->attribute(name);
    if (!attribute.whole) {
      keywords[name.c_str()] = value;
    } else if (attribute.least == 0 && attribute.most == 1) {
      keywords[name.c_str()] = value != 0;
    } else {
      keywords[name.c_str()] = static_cast<std::int64_t>(value);
    }
  }
  return keywords;
}

nb::tuple tuple_of(const Shape& shape) {
  nb::list items;
  for (const std::int64_t item : shape) items.append(item);
  return nb::tuple(items);
}

// From an opsweep._caller.Complaint. One that is not the function's fault ends the sweep.
Fault fault_of(nb::handle complaint) {
  const auto text = [&](const char* field) { return nb::cast<std::string>(complaint.attr(field)); };
  if (!text("reason_code").empty()) throw NoVerdict(text("reason_code"), text("message"));
  Fault fault = make_fault(Cause::launch_error, text("message"), text("site"));
  fault.source = text("source");
  fault.output = text("traceback");
  return fault;
}

// `returned` has a pair of an array and its dtype's name for each output.
void take_outputs(const nb::list& returned, const CaseSpec& spec, Execution& execution) {
  const Operator& op = *spec.op;
  const auto refuse = [&](const char* site, const std::string& what) {
    execution.faults.push_back(
        make_fault(Cause::launch_error, "your function returned " + what, site));
  };
  if (returned.size() != op.outputs.size()) {
    return refuse("count",
                  fmt::format("{}, and {} has {}: {}",
                              counted(static_cast<std::int64_t>(returned.size()), "array"), op.name,
                              counted(std::ssize(op.outputs), "output"), join(op.outputs, ", ")));
  }
  Arrays outputs;
  for (std::size_t i = 0; i < op.outputs.size(); ++i) {
    const DType dtype = spec.format(op.inputs.size() + i).dtype;
    if (const auto got = nb::cast<std::string>(returned[i][1]); got != name_of(dtype)) {
      return refuse("dtype", fmt::format("{} with dtype {}, and it must have dtype {}",
                                         op.outputs[i], got, name_of(dtype)));
    }
    const Shape& shape = outputs.emplace_back(array_from(returned[i][0], dtype)).shape();
    if (shape != spec.outputs[i]) {
      return refuse("shape",
                    fmt::format("{} with shape {}, and it must have shape {}", op.outputs[i],
                                bracketed(shape), bracketed(spec.outputs[i])));
    }
  }
  execution.outputs = std::move(outputs);
}

}  // namespace

Array array_from(nb::handle array, DType dtype) {
  const auto view = nb::cast<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>(array, false);
  if (std::cmp_not_equal(view.itemsize(), format_of(dtype).bytes))
    throw std::logic_error("an array's elements are not of its dtype's size");
  Array copy = Array::unfilled(dtype, Shape(view.shape_ptr(), view.shape_ptr() + view.ndim()));
  std::copy_n(static_cast<const std::byte*>(view.data()), copy.bytes().size(), copy.bytes().data());
  return copy;
}

Function::Function(nb::handle caller, std::vector<InPlace> overwritten, CaseNote& note,
                   DefaultArithmetic& arithmetic)
    : caller_(nb::borrow(caller)),
      call_(caller.attr("call")),
      overwritten_(std::move(overwritten)),
      note_(note),
      arithmetic_(arithmetic) {}

Execution Function::run(const Case& c) {
  if (c.setup.repeats != 1)
    throw NoVerdict("not_applicable", "a case of the large tier is for a CUDA kernel alone");
  const CaseSpec spec = c.spec();
  const DeviceBuffer buffer(spec);
  // Fresh memory for each call, since the function may keep what it is given.
  const std::span memory(static_cast<std::byte*>(operator new(buffer.bytes(), alignment)),
                         buffer.bytes());
  const nb::capsule owner(memory.data(),
                          [](void* block) noexcept { operator delete(block, alignment); });
  buffer.write(c, memory);
  const std::vector<std::byte> before(memory.begin(), memory.end());

  nb::list inputs;
  for (std::size_t i = 0; i < c.inputs.size(); ++i) {
    const protocol::TensorPlace& place = buffer.places()[i];
    const std::vector<std::size_t> shape(place.dims.begin(), place.dims.end());
    inputs.append(nb::ndarray<nb::numpy>(&memory[place.offset], shape.size(), shape.data(), owner,
                                         place.strides.data(), numpy_dtype(spec.format(i))));
  }
  const nb::dict keywords = keywords_of(spec);
  arithmetic_.leave();
  const nb::object returned = call_(inputs, keywords);
  arithmetic_.enter();

  Execution execution;
  if (!nb::isinstance<nb::list>(returned)) {
    execution.faults.push_back(fault_of(returned));
    return execution;
  }
  take_outputs(nb::borrow<nb::list>(returned), spec, execution);
  for (const InPlace& allowed : overwritten_) {
    const protocol::TensorPlace& place = buffer.places()[allowed.input];
    std::memcpy(&memory[place.offset], &before[place.offset], place.bytes);
  }
  if (std::memcmp(before.data(), memory.data(), before.size()) != 0)
    buffer.read(before, memory, execution.faults);
  return execution;
}

bool Function::accepts(const CaseSpec& spec) {
  nb::list inputs;
  for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
    const Shape& shape = spec.inputs[i];
    inputs.append(nb::make_tuple(tuple_of(shape), tuple_of(spec.setup.layouts[i].strides(shape)),
                                 name_of(spec.format(i).dtype)));
  }
  const nb::object answer = caller_.attr("accepts")(inputs, keywords_of(spec));
  if (!nb::isinstance<bool>(answer)) fault_of(answer);
  return nb::cast<bool>(answer);
}

std::int64_t Function::depth(std::int64_t terms) {
  const nb::object answer = caller_.attr("depth")(terms);
  if (!nb::isinstance<nb::int_>(answer)) fault_of(answer);
  return nb::cast<std::int64_t>(answer);
}

}  // namespace opsweep::python
