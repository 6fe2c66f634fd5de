// Parses declarations, operands and functions.
#pragma once

#include <optional>
#include <string_view>

#include "simulator/engine/ptx/lexer.hpp"
#include "simulator/engine/ptx/syntax.hpp"

namespace opsweep::sim {

// The state space of a directive such as ".shared".
std::optional<Space> space_named(std::string_view directive);

// Reads what stands between a declaration's state space and its first name.
Variable parse_variable_type(Lexer& lexer, Space space);

// Reads a name, its dimensions and its initialiser, as one variable of `type`.
Variable parse_declarator(Lexer& lexer, Variable type);

// Leaves every name as Form::name.
Operand parse_operand(Lexer& lexer);

// The bits of a literal as a value of `type`, or nothing where PTX defines no such conversion.
std::optional<uint64_t> literal_bits(const Operand& literal, Type type);

// Parses one function and binds each name to its declaration in the nearest scope. Unreadable
// operands set their statement's `parse_error`; other malformed text throws Unsimulated.
Function parse_function(std::string_view text, const FileTable& files);

}  // namespace opsweep::sim
