#include "reference/shapes/signature.hpp"

#include <fmt/core.h>

#include "core/containers.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace opsweep::reference {
namespace {

ParsedSignature::Tensor read_tensor(Scanner& scanner, bool input) {
  ParsedSignature::Tensor tensor{scanner.name(input ? "an input's name" : "an output's name")};
  if (scanner.take("[")) {
    tensor.leading = scanner.take("...");
    for (bool first = !tensor.leading; !scanner.take("]"); first = false) {
      if (!first && !scanner.take(",")) scanner.refuse("',' or ']'");
      tensor.axes.emplace_back(scanner);
    }
  }
  if (tensor.axes.size() >= max_rank) throw BadInput(tensor.name + " has too many axes");
  if (const auto word = scanner.take_name()) tensor.dtype = parse_dtype(*word);
  if (input && scanner.take("<")) {
    if (!tensor.dtype || format_of(*tensor.dtype).is_float()) {
      throw BadInput(tensor.name +
                     " has a bound, so it needs an integer dtype, as in 'ids[...] i64 < V'");
    }
    tensor.bound.emplace(scanner);
  }
  return tensor;
}

}  // namespace

std::string ParsedSignature::Tensor::axes_text() const {
  std::vector<std::string> words(leading ? 1 : 0, "...");
  for (const SizeExpression& axis : axes) words.push_back(axis.text());
  return "[" + join(words, ",") + "]";
}

ParsedSignature::ParsedSignature(std::string_view signature) {
  Scanner scanner(signature);
  name = scanner.name("the operator's name");
  scanner.expect("(");
  do tensors.push_back(read_tensor(scanner, true));
  while (scanner.take(","));
  inputs = tensors.size();
  for (bool more = scanner.take(";"); more; more = scanner.take(",")) read_attribute(scanner);
  if (!scanner.take(")")) scanner.refuse("')', or ';' and the attributes,");
  scanner.expect("->");
  const bool enclosed = scanner.take("(");
  do tensors.push_back(read_tensor(scanner, false));
  while (scanner.take(","));
  if (enclosed) scanner.expect(")");
  if (!scanner.at_end()) scanner.refuse("the end");
  place_axes();
}

void ParsedSignature::read_attribute(Scanner& scanner) {
  const std::string attribute = scanner.name("an attribute's name");
  if (!scanner.take("=")) scanner.refuse("the values to try, as in 'eps = 1e-5 or 1e-6',");
  std::vector<double>& values = choices[attribute];
  do {
    const auto value = scanner.take_number();
    if (!value) scanner.refuse("a number");
    values.push_back(value.value_or(0));
  } while (scanner.take("or"));
  // It is never marked as an integer, so that shrinking leaves it at a listed value.
  const double most = std::numeric_limits<double>::max();
  attributes.push_back({attribute, false, -most, most, values[0]});
}

void ParsedSignature::place_axes() {
  for (const Tensor& tensor : tensors) {
    for (const SizeExpression& axis : tensor.axes) {
      const auto needed = std::ranges::count(tensor.axes, axis.text(), &SizeExpression::text);
      if (std::ranges::count(axes, axis.text()) < needed) axes.push_back(axis.text());
    }
  }
  std::ranges::sort(axes);
  for (Tensor& tensor : tensors) {
    for (const SizeExpression& axis : tensor.axes) {
      auto place = static_cast<int>(std::ranges::find(axes, axis.text()) - axes.begin());
      while (IterationSpace::find(tensor.places, place) >= 0) ++place;
      tensor.places.push_back(place);
    }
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
  for (const Attribute& attribute : attributes) {
    arguments += fmt::format("{} {}", &attribute == attributes.data() ? ';' : ',', attribute.name);
    if (!choices.contains(attribute.name)) continue;
    const auto text_of = [](double value) { return fmt::format("{}", value); };
    arguments += " = " + join(map_to_vector(choices.at(attribute.name), text_of), " or ");
  }
  return fmt::format("{}({}) -> {}", name, arguments, join(sides[1], ", "));
}

Signature ParsedSignature::described(Description description, std::vector<DTypes> dtypes,
                                     std::vector<Family> families) const {
  Signature result{name, std::move(description), {}, {}, std::move(dtypes), std::move(families)};
  result.attributes = attributes;
  for (const Tensor& tensor : tensors) {
    (result.inputs.size() < inputs ? result.inputs : result.outputs).push_back(tensor.name);
    result.axes.push_back(tensor.axes_text());
    if (tensor.dtype) result.fixed_dtypes[tensor.name] = *tensor.dtype;
  }
  return result;
}

}  // namespace opsweep::reference
