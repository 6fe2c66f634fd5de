#include "core/declaration_text.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/text.hpp"

namespace opsweep {
namespace {

// Arguments are n for a number, i for a whole one and t for text. A + repeats the last.
struct Form {
  std::string_view name;
  std::string_view arguments = {};
  std::string_view example = {};
};

constexpr Form forms[] = {{"ulps", "n", "2"},
                          {"tolerance", "nn", "1e-3, 1e-5"},
                          {"accumulates", "t", "f16"},
                          {"multiplies_in", "t", "tf32"},
                          {"depth", "i", "32"},
                          {"exact_quotient"},
                          {"any_zero_sign"},
                          {"flushes_subnormals"},
                          {"either_step"},
                          {"finite_inputs"},
                          {"multiple_of", "iii", "0, -1, 4"},
                          {"dim", "iii+", "0, -1, {64, 128}"},
                          {"zeroed_outputs"},
                          {"strided"},
                          {"broadcast"},
                          {"unaligned"},
                          {"any_axis"},
                          {"any_stream"},
                          {"in_place", "ii", "0, 0"},
                          {"deterministic"}};

const Form& form_named(const std::string& name) {
  if (name == "accepts") throw BadInput(".accepts() takes a C++ function, so only a kernel has it");
  std::vector<std::string> names;
  for (const Form& form : forms) {
    if (form.name == name) return form;
    names.emplace_back(form.name);
  }
  throw BadInput(unknown("declaration", name, names));
}

std::optional<double> number_in(const std::string& word) {
  char* end = nullptr;
  const double value = std::strtod(word.c_str(), &end);
  if (end == word.c_str() || (*end != 0 && lower(end) != "f")) return std::nullopt;
  return value;
}

std::string_view unquoted(std::string_view word) {
  const bool quoted = word.size() > 1 && word.find_first_of("\"'") == 0 && word.back() == word[0];
  return quoted ? word.substr(1, word.size() - 2) : word;
}

Declaration declaration_of(const Form& form, std::string inside) {
  const auto wrong = [&] {
    if (form.arguments.empty()) return BadInput(fmt::format("{} takes no argument", form.name));
    return BadInput(fmt::format("write it as in {}({})", form.name, form.example));
  };
  const bool repeats = form.arguments.ends_with('+');
  const std::size_t count = form.arguments.size() - (repeats ? 1 : 0);
  if (repeats) std::erase_if(inside, [](char c) { return c == '{' || c == '}'; });
  const auto words = trim(inside).empty() ? std::vector<std::string>() : split(inside, ',');
  if (repeats ? words.size() < count : words.size() != count) throw wrong();

  Declaration declaration{std::string(form.name), {}, {}};
  for (std::size_t i = 0; i < words.size(); ++i) {
    const char kind = form.arguments[std::min(i, count - 1)];
    if (kind == 't') {
      declaration.text = lower(unquoted(trim(words[i])));
      continue;
    }
    const auto number = number_in(std::string(trim(words[i])));
    if (!number || (kind == 'i' && *number != std::trunc(*number))) throw wrong();
    declaration.numbers.push_back(*number);
  }
  return declaration;
}

void parse_chain(std::string_view rest, std::vector<Declaration>& declared) {
  const auto skip_separators = [&] {
    rest.remove_prefix(std::min(rest.find_first_not_of(".,; \t\r\n"), rest.size()));
  };
  skip_separators();
  if (rest.empty()) throw BadInput("it is empty");
  for (; !rest.empty(); skip_separators()) {
    const std::string name = lower(rest.substr(0, rest.find_first_of(".,; \t\r\n(=", 1)));
    const Form& form = form_named(name);
    rest = trim(rest.substr(name.size()));
    std::string inside;
    if (rest.starts_with('(')) {
      const std::size_t close = rest.find(')');
      if (close == std::string_view::npos) throw BadInput("a parenthesis is not closed");
      inside = rest.substr(1, close - 1);
      rest.remove_prefix(close + 1);
    }
    declared.push_back(declaration_of(form, inside));
  }
}

}  // namespace

Declarations parse_declarations(const std::vector<std::string>& texts, const Operator& op) {
  std::vector<Declaration> declared;
  for (const std::string& text : texts) {
    try {
      parse_chain(text, declared);
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("declaration '{}': {}", text.substr(0, 200), error.what()));
    }
  }
  return {declared, op};
}

}  // namespace opsweep
