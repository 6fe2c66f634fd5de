#include "reference/shapes/signature.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/format.hpp"
#include "core/shape.hpp"
#include "core/text.hpp"

namespace opsweep::reference {
namespace {

void require(bool condition, const std::string& otherwise) {
  if (!condition) throw BadInput(otherwise);
}

ParsedSignature::Tensor read_tensor(Scanner& scanner, bool input) {
  ParsedSignature::Tensor tensor{scanner.name(input ? "an input's name" : "an output's name")};
  if (scanner.take("[")) {
    tensor.leading = scanner.take("...");
    for (bool first = !tensor.leading; !scanner.take("]"); first = false) {
      if (!first && !scanner.take(",")) scanner.refuse("',' or ']'");
      tensor.axes.emplace_back(scanner);
    }
  }
  require(tensor.axes.size() < max_rank, fmt::format("{} has too many axes", tensor.name));
  if (const auto word = scanner.take_name()) tensor.dtype = parse_dtype(*word);
  if (input && scanner.take("<")) {
    require(tensor.dtype && !format_of(*tensor.dtype).is_float(),
            tensor.name + " has a bound, so it needs an integer dtype, as in 'ids[...] i64 < V'");
    tensor.bound.emplace(scanner);
  }
  return tensor;
}

ParsedSignature::Choice read_choice(Scanner& scanner) {
  ParsedSignature::Choice choice{scanner.name("an attribute's name"), {}};
  if (!scanner.take("=")) scanner.refuse("the values to try, as in 'eps = 1e-5 or 1e-6',");
  do {
    const auto value = scanner.take_number();
    if (!value) scanner.refuse("a number");
    choice.values.push_back(value.value_or(0));
  } while (scanner.take("or"));
  return choice;
}

// A case's name has these suffixes already, and `axis` belongs to .any_axis().
bool is_reserved(const std::string& attribute) {
  const std::set<std::string> words{"axis",   "broadcast", "finite",  "in_place",  "nonblocking",
                                    "repeat", "schedule",  "strided", "unaligned", "unfused"};
  return words.contains(attribute) ||
         (attribute.starts_with("shape") && parse_unsigned(attribute.substr(5)));
}

bool lies_along(const ParsedSignature::Tensor& input, const ParsedSignature::Tensor& output) {
  const auto count = [](const ParsedSignature::Tensor& tensor, const SizeExpression& axis) {
    return std::ranges::count(tensor.axes, axis.text(), &SizeExpression::text);
  };
  return (output.leading || !input.leading) &&
         std::ranges::all_of(input.axes, [&](const SizeExpression& axis) {
           return count(output, axis) >= count(input, axis);
         });
}

}  // namespace

std::string ParsedSignature::Tensor::axes_text() const {
  std::vector<std::string> words(leading ? 1 : 0, "...");
  for (const SizeExpression& axis : axes) words.push_back(axis.text());
  return "[" + join(words, ",") + "]";
}

ParsedSignature::ParsedSignature(std::string_view signature, std::string_view parameters) {
  read(signature);
  check_names();
  find_sizes();
  check_parameters(parameters);
}

void ParsedSignature::read(std::string_view signature) {
  Scanner scanner(signature);
  name = scanner.name("the operator's name");
  scanner.expect("(");
  do tensors.push_back(read_tensor(scanner, true));
  while (scanner.take(","));
  inputs = tensors.size();
  if (scanner.take(";")) {
    do attributes.push_back(read_choice(scanner));
    while (scanner.take(","));
  }
  if (!scanner.take(")")) scanner.refuse("')', or ';' and the attributes,");
  scanner.expect("->");
  const bool enclosed = scanner.take("(");
  do tensors.push_back(read_tensor(scanner, false));
  while (scanner.take(","));
  if (enclosed) scanner.expect(")");
  if (!scanner.at_end()) scanner.refuse("the end");
}

void ParsedSignature::check_names() const {
  std::set<std::string> seen;
  for (const Tensor& tensor : tensors)
    require(seen.insert(tensor.name).second, tensor.name + " is named twice");
  for (const Choice& attribute : attributes) {
    require(seen.insert(attribute.name).second, attribute.name + " is named twice");
    require(attribute.name == lower(attribute.name),
            fmt::format("the attribute {} must be in lower case", attribute.name));
    require(!is_reserved(attribute.name),
            fmt::format("an attribute cannot be named {}, which has a meaning in a case's name",
                        attribute.name));
  }
  const auto outputs = tensors.begin() + static_cast<std::ptrdiff_t>(inputs);
  require(std::any_of(tensors.begin(), outputs, [](const Tensor& t) { return t.leading; }) ||
              std::none_of(outputs, tensors.end(), [](const Tensor& t) { return t.leading; }),
          "an output has '...', or no brackets, and no input says which axes those are");
}

void ParsedSignature::find_sizes() {
  Bindings known;
  for (const Choice& attribute : attributes) known[attribute.name] = 1;
  for (std::size_t before = SIZE_MAX; std::exchange(before, sizes.size()) != sizes.size();) {
    for (std::size_t input = 0; input < inputs; ++input) {
      const std::vector<SizeExpression>& axes = tensors[input].axes;
      for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
        if (const auto size = axis->unknown(known)) known[sizes.emplace_back(*size)] = 1;
      }
    }
  }
  for (const Tensor& tensor : tensors) {
    std::vector<SizeExpression> all = tensor.axes;
    if (tensor.bound) all.push_back(*tensor.bound);
    for (const SizeExpression& expression : all) {
      for (const std::string& size : expression.names()) {
        require(known.contains(size),
                fmt::format("{} in {} does not follow from the inputs' shapes or an attribute",
                            size, tensor.name));
      }
    }
  }
}

void ParsedSignature::check_parameters(std::string_view parameters) {
  const std::size_t outputs = tensors.size() - inputs;
  require(parameters.size() == tensors.size() + attributes.size(),
          fmt::format("the reference must take {}, {} and {}, in that order, and may return the "
                      "last; it has {} in all",
                      counted(static_cast<std::int64_t>(inputs), "input"),
                      counted(std::ssize(attributes), "attribute"),
                      counted(static_cast<std::int64_t>(outputs), "output"), parameters.size()));
  elementwise = parameters.find_first_of("io") == std::string_view::npos;
  for (std::size_t i = 0; i < attributes.size(); ++i) {
    require(parameters[inputs + i] == 'r' || parameters[inputs + i] == 'n',
            "the reference must take " + attributes[i].name + " as a Real or an integer");
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    const bool input = i < inputs;
    const char letter = parameters[input ? i : i + attributes.size()];
    const bool fits_a_number = elementwise || tensor.axes.empty();
    require(letter == (input ? 'i' : 'o') || (letter == (input ? 'r' : 'w') && fits_a_number),
            fmt::format("the reference must take {}{} as {}{}", tensor.name, tensor.axes_text(),
                        input ? "an Input" : "an Output",
                        !fits_a_number ? ""
                        : input        ? " or a Real"
                                       : " or a Real&"));
    require(!elementwise || (input ? lies_along(tensor, tensors.back())
                                   : tensor.axes_text() == tensors.back().axes_text()),
            fmt::format("{}{} does not go element by element with {}{}, so the reference must "
                        "take each tensor as an Input or an Output",
                        tensor.name, tensor.axes_text(), tensors.back().name,
                        tensors.back().axes_text()));
  }
}

std::string ParsedSignature::text() const {
  std::vector<std::string> sides[2];
  for (const Tensor& tensor : tensors) {
    std::string& word = sides[sides[0].size() < inputs ? 0 : 1].emplace_back(tensor.name);
    word += tensor.axes_text();
    if (tensor.dtype) word += fmt::format(" {}", name_of(*tensor.dtype));
    if (tensor.bound) word += fmt::format(" < {}", tensor.bound->text());
  }
  std::string arguments = join(sides[0], ", ");
  for (const Choice& attribute : attributes) {
    arguments += fmt::format("{} {}", &attribute == attributes.data() ? ';' : ',', attribute.name);
    for (const double& value : attribute.values)
      arguments += fmt::format(" {} {}", &value == attribute.values.data() ? "=" : "or", value);
  }
  return fmt::format("{}({}) -> {}", name, arguments, join(sides[1], ", "));
}

}  // namespace opsweep::reference
