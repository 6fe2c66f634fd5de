// opsweep._native, which only the package calls. Its types are in _native.pyi.

#include <nanobind/stl/string.h>

#include "core/error.hpp"
#include "core/operator.hpp"
#include "harness/record/results_file.hpp"
#include "harness/system/installation.hpp"
#include "python/native/function.hpp"
#include "python/native/requests.hpp"
#include "reports/read_results.hpp"

namespace opsweep::python {
namespace {

std::string text(nb::handle value) { return nb::cast<std::string>(value); }

// Paths come as os.fsencode gives them, since they need not be UTF-8.
std::string path(nb::handle value) {
  const auto bytes = nb::cast<nb::bytes>(value);
  return {bytes.c_str(), bytes.size()};
}

template <class Number>
std::vector<Number> numbers(nb::handle items) {
  std::vector<Number> all;
  for (const nb::handle item : items) all.push_back(nb::cast<Number>(item));
  return all;
}

Attributes attributes_of(const nb::dict& given) {
  Attributes attributes;
  for (const auto [name, value] : given) attributes[text(name)] = nb::cast<double>(value);
  return attributes;
}

Arrays arrays_of(nb::handle pairs) {
  Arrays arrays;
  for (const nb::handle pair : pairs)
    arrays.push_back(array_from(pair[0], parse_dtype(text(pair[1]))));
  return arrays;
}

// The array of a pair is None where its dtype is not one of ours.
Outputs outputs_of(nb::handle pairs) {
  Outputs outputs;
  for (const nb::handle pair : pairs) {
    const nb::object array = pair[0];
    const std::string& dtype = outputs.dtypes.emplace_back(text(pair[1]));
    if (!array.is_none()) outputs.arrays.push_back(array_from(array, parse_dtype(dtype)));
  }
  return outputs;
}

Subject subject_of(const std::string& name, const std::string& op, nb::handle declarations) {
  Subject subject;
  subject.name = name;
  subject.op = op;
  for (const nb::handle one : declarations)
    subject.declarations.push_back({text(one[0]), text(one[1]), numbers<double>(one[2])});
  return subject;
}

// From an opsweep._check.Request.
std::string sweep(nb::handle request, nb::handle caller, nb::handle begin) {
  Subject subject = subject_of(text(request.attr("name")), text(request.attr("op")),
                               request.attr("declarations"));
  subject.dtype = text(request.attr("dtype"));
  const nb::object device = request.attr("device");
  subject.device.kind = text(device.attr("kind"));
  subject.device.name = text(device.attr("name"));
  subject.device.arch = text(device.attr("arch"));
  subject.device.index = nb::cast<int>(device.attr("number"));

  Plan plan;
  plan.seed = nb::cast<std::uint64_t>(request.attr("seed"));
  plan.cases = nb::cast<std::int64_t>(request.attr("cases"));
  plan.reruns = nb::cast<int>(request.attr("reruns"));
  for (const nb::handle shape : nb::object(request.attr("shapes")))
    plan.shapes.push_back(numbers<std::int64_t>(shape));
  plan.attributes = attributes_of(nb::cast<nb::dict>(request.attr("attributes")));
  plan.seed_folder = path(request.attr("seed_folder"));
  plan.replayed = path(request.attr("replayed"));

  DefaultArithmetic arithmetic;
  std::optional<CaseNote> note;
  std::optional<Function> function;
  return sweep_function(subject, plan, [&](const std::vector<InPlace>& overwritten) -> Callee& {
    const nb::object place = begin();
    note.emplace(path(place[0]), path(place[1]), path(place[2]), nb::cast<int>(place[3]));
    return function.emplace(caller, overwritten, note.value(), arithmetic);
  });
}

std::string compare(const std::string& name, const std::string& op, nb::handle declarations,
                    nb::handle inputs, nb::handle got, const nb::dict& attributes,
                    nb::handle depth) {
  Subject subject = subject_of(name, op, declarations);
  if (!depth.is_none()) {
    subject.depth = [depth](std::int64_t terms) { return nb::cast<std::int64_t>(depth(terms)); };
  }
  const DefaultArithmetic arithmetic;
  return compare_arrays(subject, arrays_of(inputs), outputs_of(got), attributes_of(attributes));
}

nb::list attribute_names(const std::string& op) {
  nb::list names;
  for (const Attribute& attribute : find_operator(op).attributes) names.append(attribute.name);
  return names;
}

// Of each input, then of each output.
nb::tuple tensor_dtypes(const std::string& op_name, const std::string& dtype_name) {
  const Operator& op = find_operator(op_name);
  const DTypes dtype = parse_dtypes(dtype_name);
  op.require(dtype);
  nb::list inputs;
  nb::list outputs;
  for (std::size_t i = 0; i < op.inputs.size() + op.outputs.size(); ++i)
    (i < op.inputs.size() ? inputs : outputs).append(name_of(op.dtype_of(i, dtype)));
  return nb::make_tuple(inputs, outputs);
}

void raise(PyObject* type, const std::string& message) {
  const nb::object decoded = nb::steal(PyUnicode_DecodeFSDefault(message.c_str()));
  PyErr_SetObject(type, decoded.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const BadInput& error) {
    raise(PyExc_ValueError, error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    raise(PyExc_OSError, error.what());
  }
}

void define(nb::module_& module) {
  nb::register_exception_translator(translate);
  module.attr("version") = installation::version();
  module.def("sweep", sweep);
  module.def("compare", compare, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none());
  module.def("attribute_names", attribute_names);
  module.def("tensor_dtypes", tensor_dtypes);
  module.def("identify", [](nb::handle replayed) {
    const auto [op, dtype] = identify(path(replayed));
    return nb::make_tuple(op, dtype);
  });
  module.def("results_text", results_text);
  module.def("write_results", [](nb::handle folder, const std::string& json) {
    write_results(path(folder), parse_results(json));
  });
  module.def("mark_superseded", [](nb::handle folder) { mark_superseded(path(folder)); });
  module.def("main", [](nb::handle arguments) {
    std::vector<std::string> words;
    for (const nb::handle word : arguments) words.push_back(path(word));
    return run_command_line(words);
  });
}

}  // namespace
}  // namespace opsweep::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it
NB_MODULE(_native, module) { opsweep::python::define(module); }
