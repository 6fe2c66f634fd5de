#include "simulator/engine/decode/analysis.hpp"

#include <algorithm>
#include <array>

namespace opsweep::sim {
namespace {

using Form = Operand::Form;

bool is_pure(const Statement& statement) {
  static constexpr std::array<std::string_view, 11> of_any_type{
      "mov", "cvta", "cvt", "setp", "selp", "and", "or", "xor", "not", "shl", "shr"};
  // The float forms are excluded, because they may be fused and that is reported.
  static constexpr std::array<std::string_view, 4> of_integers{"add", "sub", "mul", "mad"};
  const auto is_among = [&](const auto& names) {
    return std::find(names.begin(), names.end(), statement.mnemonic()) != names.end();
  };
  const std::string_view opcode = statement.opcode;
  if (is_among(of_any_type) || opcode.starts_with("ld.param.")) return true;
  const auto type = type_named(opcode.substr(opcode.rfind('.') + 1));
  return is_among(of_integers) && type && is_integer(*type) && opcode.find(".cc") == opcode.npos;
}

bool is_invariant(const Operand& operand, const Function& function, const Invariants& known) {
  switch (operand.form) {
    case Form::reg: return known.registers[operand.index];
    case Form::name:
      return !operand.name.starts_with('%') || operand.name.starts_with("%ntid") ||
             operand.name.starts_with("%nctaid");
    case Form::address:
      return operand.parts[0].form == Form::variable &&
             function.variables[operand.parts[0].index].is_kernel_parameter;
    default:
      return std::all_of(operand.parts.begin(), operand.parts.end(),
                         [&](const Operand& part) { return is_invariant(part, function, known); });
  }
}

}  // namespace

Invariants find_invariants(const Function& function, const RegisterUse& use) {
  Invariants found{{}, std::vector<bool>(function.registers.size())};
  for (const Statement& statement : function.statements) {
    const auto& operands = statement.operands;
    const bool invariant =
        !statement.guard && !operands.empty() && operands[0].form == Form::reg &&
        use.is_written_once(operands[0].index) && !use.read_unset[operands[0].index] &&
        is_pure(statement) &&
        std::all_of(operands.begin() + 1, operands.end(),
                    [&](const Operand& operand) { return is_invariant(operand, function, found); });
    found.statements.push_back(invariant);
    if (invariant) found.registers[operands[0].index] = true;
  }
  return found;
}

}  // namespace opsweep::sim
