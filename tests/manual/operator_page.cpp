// Prints docs/operators.md from the registry. Given that file, it checks that it is up to date.

#include <fmt/core.h>

#include "core/text.hpp"
#include "tests/manual/generated_page.hpp"

namespace opsweep::test {
namespace {

constexpr const char* introduction = R"(# Operators

<!-- Made by scripts/operator-page. Edit the operator's file under reference/operators/. -->

Tensors are row-major, in the order of `call.input(i)` and `call.output(i)`, and attributes follow the
semicolon. A tensor has the kernel's dtype unless its own is given. `...` stands for any axes; beside
it, N is the last axis or the one that `axis` names. Where no shapes are given, the operator is
elementwise, and two operands may broadcast. Where this page is silent, an operator means what it means
in ONNX and PyTorch.

[Numerics](numerics.md) explains u, the bound of a sum and what is not judged, and
[Cases](cases.md#families) the families.
)";

// Asterisks and bars are arithmetic here, and never Markdown.
std::string escaped(const std::string& text) {
  return join(split(join(split(text, '*'), "\\*"), '|'), "\\|");
}

std::string section(const Operator& op) {
  std::vector<std::string> dtypes, families, attributes;
  dtypes.reserve(op.dtypes.size());
  for (const DTypes dtype : op.dtypes) dtypes.push_back(name_of(dtype));
  families.reserve(op.families.size());
  for (const Family& family : op.families) families.push_back(family.name);
  attributes.reserve(op.attributes.size());
  for (const Attribute& attribute : op.attributes) {
    attributes.push_back(
        fmt::format("`{}` from {} to {}{}", attribute.name, attribute.least, attribute.most,
                    attribute.usual ? fmt::format(", usually {}", *attribute.usual) : ""));
  }
  std::string text = fmt::format("\n## {}\n\n`{}`\n\n", op.name, op.signature());
  const auto item = [&](const char* label, const std::string& content) {
    if (!content.empty()) text += fmt::format("- **{}:** {}.\n", label, escaped(content));
  };
  item("Result", op.description.meaning);
  item("Attributes", join(attributes, "; "));
  item("Edge cases", op.description.edges);
  item("Bound", op.description.bound);
  item("Dtypes", join(dtypes, ", "));
  item("Families", join(families, ", "));
  return text;
}

std::string page() {
  std::vector<std::string> links;
  std::string sections;
  for (const Operator* op : built_in_catalogue().all()) {
    links.push_back(fmt::format("[{0}](#{0})", op->name));
    sections += section(*op);
  }
  return fmt::format("{}\n{}\n{}", introduction, join(links, ",\n"), sections);
}

}  // namespace
}  // namespace opsweep::test

int main(int /*argc*/, char** argv) {
  return opsweep::test::print_or_check(opsweep::test::page(), argv[1], "scripts/operator-page");
}
