#include "simulator/engine/ptx/parser.hpp"

#include <fmt/core.h>

#include <bit>

namespace opsweep::sim {
namespace {

using Form = Operand::Form;

constexpr uint64_t max_variable_bytes = uint64_t{1} << 31;
constexpr int max_nesting = 4;

Operand parse_number(Lexer& lexer) {
  const bool negative = lexer.accept("-");
  const std::string_view token = lexer.peek();
  const char mark = token.size() > 2 && token[0] == '0' ? token[1] | ' ' : 0;
  Operand number;
  if (mark == 'f' || mark == 'd') {
    number.form = mark == 'f' ? Form::f32 : Form::f64;
    number.value = lexer.number<uint64_t>(token.substr(2), "a number", 16);
  } else if (mark != 'x' && token.find_first_of(".eE") != std::string_view::npos) {
    number.form = Form::f64;
    number.value = std::bit_cast<uint64_t>(lexer.number<double>(token, "a number"));
  } else {
    number.form = Form::integer;
    number.value = lexer.integer();
  }
  if (negative && number.form == Form::integer) {
    number.value = 0 - number.value;
  } else if (negative) {
    number.value ^= uint64_t{1} << (number.form == Form::f32 ? 31 : 63);
  }
  return number;
}

uint64_t parse_offset(Lexer& lexer) {
  if (!lexer.accept("+") && lexer.peek() != "-") return 0;
  return lexer.accept("-") ? 0 - lexer.integer() : lexer.integer();
}

Operand parse_term(Lexer& lexer, int depth) {
  if (depth > max_nesting) lexer.reject("an operand");
  if (lexer.at_number() || lexer.peek() == "-") return parse_number(lexer);
  Operand operand;
  if (lexer.accept("[")) {
    operand.form = Form::address;
    Operand& base = operand.parts.emplace_back(parse_term(lexer, depth + 1));
    if (base.form == Form::name) std::swap(base.value, operand.value);
    // A texture or a tensor map, and coordinates.
    for (; lexer.accept(","); operand.form = Form::list)
      operand.parts.push_back(parse_term(lexer, depth + 1));
    lexer.expect("]");
  } else if (lexer.peek() == "{" || lexer.peek() == "(") {
    operand.form = lexer.next() == "{" ? Form::vector : Form::list;
    const std::string_view close = operand.form == Form::vector ? "}" : ")";
    while (!lexer.accept(close)) {
      if (!operand.parts.empty()) lexer.expect(",");
      operand.parts.push_back(parse_term(lexer, depth + 1));
    }
  } else if (!lexer.accept("_")) {
    operand.form = Form::name;
    operand.negated = lexer.accept("!");
    operand.name = lexer.name();
    operand.value = parse_offset(lexer);
  }
  return operand;
}

uint64_t checked_size(uint64_t bytes, uint64_t count, std::string_view name) {
  if (count > max_variable_bytes || bytes * count > max_variable_bytes) {
    throw Unsimulated(fmt::format("variable {}, which is past the limit of 2 GiB", name));
  }
  return bytes * count;
}

}  // namespace

std::optional<Space> space_named(std::string_view directive) {
  if (directive == ".global") return Space::global;
  if (directive == ".const") return Space::constant;
  if (directive == ".shared") return Space::shared;
  if (directive == ".local") return Space::local;
  if (directive == ".param") return Space::param;
  return std::nullopt;
}

Variable parse_variable_type(Lexer& lexer, Space space) {
  Variable variable;
  variable.space = space;
  uint64_t elements = 1;
  uint64_t alignment = 0;
  bool describes_pointee = false;
  while (lexer.at_directive()) {
    const std::string_view directive = lexer.next();
    if (const auto type = type_named(directive.substr(1))) {
      variable.type = *type;
      variable.bytes = size_of(*type);
    } else if (directive == ".align") {
      const uint64_t stated = lexer.integer();
      if (!std::has_single_bit(stated) || stated > 65536) lexer.reject("a smaller power of two");
      if (!describes_pointee) alignment = stated;
    } else if (directive == ".v2" || directive == ".v4") {
      elements = directive[2] - '0';
    } else if (directive == ".attribute") {
      lexer.expect("(");
      variable.managed = lexer.peek() == ".managed";
      lexer.skip_past(")");
    } else if (directive == ".ptr") {
      describes_pointee = true;
    } else if (!describes_pointee || !space_named(directive)) {
      throw Unsimulated(fmt::format("a variable declared {}", directive));
    }
  }
  if (variable.bytes == 0) lexer.reject("a type");
  variable.bytes *= elements;
  variable.alignment = alignment != 0 ? alignment : variable.bytes;
  return variable;
}

Variable parse_declarator(Lexer& lexer, Variable type) {
  type.name = lexer.name();
  while (lexer.accept("[")) {
    type.bytes = checked_size(type.bytes, lexer.at_number() ? lexer.integer() : 0, type.name);
    lexer.expect("]");
  }
  if (lexer.accept("=")) {
    const char* start = lexer.position();
    if (lexer.peek() == "{") lexer.skip_braces();
    while (lexer.peek() != ";" && lexer.peek() != ",") lexer.next();
    type.initialiser = {start, lexer.position()};
  }
  return type;
}

Operand parse_operand(Lexer& lexer) {
  Operand first = parse_term(lexer, 0);
  if (!lexer.accept("|")) return first;
  Operand pair;
  pair.form = Form::pair;
  pair.parts = {std::move(first), parse_term(lexer, 0)};
  return pair;
}

std::optional<uint64_t> literal_bits(const Operand& literal, Type type) {
  switch (literal.form) {
    case Form::integer:
      if (is_float(type) && literal.value != 0) break;
      return literal.value;
    case Form::f32:
      if (size_of(type) == 4 && !is_packed(type)) return literal.value;
      if (type != Type::f64) break;
      return std::bit_cast<uint64_t>(double{std::bit_cast<float>(uint32_t(literal.value))});
    case Form::f64:
      if (is_wide(type)) return literal.value;
      if (type != Type::f32) break;
      return std::bit_cast<uint32_t>(float(std::bit_cast<double>(literal.value)));
    default: break;
  }
  return std::nullopt;
}

}  // namespace opsweep::sim
