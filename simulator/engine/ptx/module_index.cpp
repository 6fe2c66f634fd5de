#include "simulator/engine/ptx/module_index.hpp"

#include <algorithm>
#include <charconv>

#include "simulator/engine/ptx/lexer.hpp"
#include "simulator/engine/ptx/parser.hpp"

namespace opsweep::sim {
namespace {

// Where `directive` stands outside comments and strings. A plugin holds megabytes of PTX, so this
// hops between the occurrences of one letter that is rare in instructions.
std::vector<size_t> find_directive(std::string_view text, std::string_view directive, char rare) {
  const size_t lead = directive.find(rare);
  std::vector<size_t> found;
  for (size_t at = text.find(rare, lead); at != text.npos; at = text.find(rare, at + 1)) {
    const size_t start = at - lead;
    if (text[start] != '.' || text.substr(start, directive.size()) != directive) continue;
    const size_t line = text.rfind('\n', start) + 1;
    const bool is_code = text.substr(line, start - line).find_first_of("/\"") == text.npos;
    if (is_code && Lexer(text.substr(start)).peek() == directive) found.push_back(start);
  }
  return found;
}

void index_function(Lexer& lexer, ModuleIndex& index) {
  const char* start = lexer.position();
  const bool is_kernel = lexer.next() == ".entry";
  if (lexer.peek() == "(") lexer.skip_past(")");
  const std::string_view name = lexer.name();
  while (lexer.peek() != "{") {
    if (lexer.accept(".pragma")) {
      lexer.skip_past(";");
    } else if (lexer.next() == ";") {
      return;
    }
  }
  lexer.skip_braces();
  index.function_numbers[name] = index.functions.size();
  index.functions.push_back({name, {start, lexer.position()}, is_kernel});
}

void index_variables(Lexer& lexer, Space space, bool external, ModuleIndex& index) {
  try {
    Variable type = parse_variable_type(lexer, space);
    type.external = external;
    do {
      const Variable variable = parse_declarator(lexer, type);
      index.variables[variable.name] = variable;
    } while (lexer.accept(","));
    lexer.expect(";");
  } catch (const Unsimulated&) {
    // A texture reference, say. Only an instruction that names it is then unsimulated.
    lexer.skip_past(";");
  }
}

void index_file(Lexer& lexer, ModuleIndex& index) {
  const uint64_t number = lexer.integer();
  if (lexer.peek().size() < 2 || !lexer.peek().starts_with('"')) lexer.reject("a file name");
  const std::string_view quoted = lexer.next();
  index.files[number] = quoted.substr(1, quoted.size() - 2);
  while (lexer.accept(",")) lexer.integer();
}

void index_target(Lexer& lexer, ModuleIndex& index) {
  do {
    const std::string_view name = lexer.name();
    if (!name.starts_with("sm_")) continue;
    index.target_name = name;
    std::from_chars(name.data() + 3, name.data() + name.size(), index.target);
  } while (lexer.accept(","));
}

}  // namespace

std::vector<std::string_view> split_modules(std::string_view text) {
  std::vector<size_t> starts = find_directive(text, ".version", 'v');
  starts.push_back(text.size());
  std::vector<std::string_view> modules;
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    modules.push_back(text.substr(starts[i], starts[i + 1] - starts[i]));
  }
  return modules;
}

std::vector<std::string_view> kernel_names(std::string_view module) {
  std::vector<std::string_view> names;
  for (const size_t start : find_directive(module, ".entry", 'y')) {
    Lexer lexer(module.substr(start));
    lexer.next();
    names.push_back(lexer.peek());
  }
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

ModuleIndex index_module(std::string_view module) {
  ModuleIndex index;
  Lexer lexer(module);
  while (!lexer.done()) {
    const bool external = lexer.accept(".extern");
    if (lexer.peek() == ".entry" || lexer.peek() == ".func") {
      index_function(lexer, index);
      continue;
    }
    if (!lexer.at_directive()) lexer.reject("a directive");
    const std::string_view directive = lexer.next();
    if (const auto space = space_named(directive)) {
      index_variables(lexer, *space, external, index);
    } else if (directive == ".file") {
      index_file(lexer, index);
    } else if (directive == ".target") {
      index_target(lexer, index);
    } else if (directive == ".version") {
      index.version = lexer.next();
    } else if (directive == ".address_size") {
      if (lexer.integer() != 64) throw Unsimulated("PTX with 32-bit addresses");
    } else if (directive == ".section") {
      lexer.next();
      lexer.skip_braces();
    } else if (directive != ".visible" && directive != ".weak" && directive != ".common") {
      lexer.skip_past(";");
    }
  }
  return index;
}

}  // namespace opsweep::sim
