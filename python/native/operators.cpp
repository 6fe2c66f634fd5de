#include "python/native/operators.hpp"

#include <nanobind/stl/string.h>

#include "core/attribute_names.hpp"
#include "harness/record/seed_file.hpp"
#include "python/native/requests.hpp"

namespace opsweep::python {
namespace {

nb::list attribute_names(const OperatorHandle& handle) {
  nb::list names;
  for (const std::string& name : accepted_attribute_names(*handle.op)) names.append(name);
  return names;
}

// Of each input, then of each output.
nb::tuple tensor_dtypes(const OperatorHandle& handle, const std::string& dtype_name) {
  const Operator& op = *handle.op;
  const DTypes dtype = parse_dtypes(dtype_name);
  op.require(dtype);
  nb::list inputs;
  nb::list outputs;
  for (std::size_t i = 0; i < op.inputs.size() + op.outputs.size(); ++i)
    (i < op.inputs.size() ? inputs : outputs).append(name_of(op.dtype_of(i, dtype)));
  return nb::make_tuple(inputs, outputs);
}

}  // namespace

void define_operators(nb::module_& module) {
  nb::class_<OperatorHandle>(module, "Operator")
      .def("__init__",
           [](OperatorHandle* handle, const std::string& name) {
             new (handle) OperatorHandle{built_in_catalogue(), &built_in_catalogue().find(name)};
           })
      .def("attribute_names", attribute_names)
      .def("tensor_dtypes", tensor_dtypes);
  module.def("identify", [](nb::handle replayed) {
    const CaseName name = read_file_or_name(path_of(replayed), built_in_catalogue()).name;
    return nb::make_tuple(name.op->name, name_of(name.dtype));
  });
}

}  // namespace opsweep::python
