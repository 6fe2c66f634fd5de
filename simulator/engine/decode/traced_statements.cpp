#include "simulator/engine/decode/traced_statements.hpp"

#include "simulator/engine/decode/decoder.hpp"
#include "simulator/engine/machine/warp.hpp"
#include "simulator/engine/ptx/parser.hpp"

namespace opsweep::sim {
namespace {

using TracedKind = TracedStatement::Kind;

template <bool is_done>
void notify_statement(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  warp.launch().notify(&Observer::on_statement, warp, instruction, lanes, is_done);
}

TracedKind traced_kind(const Statement& statement, const std::vector<Type>& types) {
  if (statement.is_any_of({"ld", "ldu", "ldmatrix"}) || statement.mentions("wmma.load"))
    return TracedKind::load;
  if (statement.is_any_of({"st", "stmatrix", "atom", "red", "cp"}) ||
      statement.mentions("wmma.store"))
    return TracedKind::store;
  if (statement.mnemonic() == "shfl") return TracedKind::shuffle;
  if (statement.mnemonic() == "selp") return TracedKind::select;
  const bool has_all_types = statement.mnemonic() != "cvt" || types.size() == 2;
  return has_all_types && !types.empty() && is_float(types[0]) && statement.mnemonic() != "set"
             ? TracedKind::compute
             : TracedKind::move;
}

class OperandLister {
 public:
  OperandLister(Linker& linker, const FunctionState& state) : linker_(linker), state_(state) {}

  void add(std::vector<TracedOperand>& all, const Operand& operand, Type type) const {
    if (operand.form == Operand::Form::address) return;
    for (const Operand& part : operand.parts) add(all, part, type);
    if (operand.form == Operand::Form::reg) {
      const Type declared = state_.function.registers[operand.index];
      if (declared == Type::pred) return;
      const bool fits = is_float(type) && size_of(type) == size_of(declared);
      all.push_back({state_.registers[operand.index], fits                ? type
                                                      : is_wide(declared) ? Type::b64
                                                                          : Type::b32});
    } else if (operand.form == Operand::Form::integer || operand.form == Operand::Form::f32 ||
               operand.form == Operand::Form::f64) {
      all.push_back(
          {linker_.constant(literal_bits(operand, type).value_or(0), is_wide(type)), type, true});
    }
  }

 private:
  Linker& linker_;
  const FunctionState& state_;
};

Type type_of_operand(const Statement& statement, const std::vector<Type>& types, size_t position) {
  if (statement.mnemonic() == "cvt")
    return types.size() == 2 ? types[position == 0 ? 0 : 1] : Type::b32;
  return types.empty() ? Type::b32 : types.back();
}

bool is_traced_elsewhere(const Statement& statement) {
  return statement.is_any_of({"call", "bra", "mma", "wgmma"}) || statement.mentions("wmma.mma") ||
         statement.mentions(".bulk") ||
         (statement.is_any_of({"st", "red"}) && statement.mentions(".async"));
}

uint8_t element_bytes_of(const Statement& statement, Type type, const TracedStatement& traced) {
  const size_t bytes = std::min(size_of(type), 8U);
  if (statement.is_any_of({"ldmatrix", "stmatrix", "movmatrix", "wmma"}))
    return std::max<size_t>(bytes, 4);
  const size_t parts =
      statement.mnemonic() == "mov" ? std::max(traced.sources.size(), traced.results.size()) : 1;
  return std::max<size_t>(bytes / std::max<size_t>(parts, 1), 1);
}

}  // namespace

bool begin_tracing(Linker& linker, FunctionState& state, uint32_t number, bool is_user_code) {
  const Statement& statement = state.function.statements[number];
  const std::vector<Operand>& operands = statement.operands;
  if (!statement.parse_error.empty() || is_traced_elsewhere(statement)) return false;
  const std::vector<Type> types = statement.types();
  TracedStatement traced{traced_kind(statement, types), statement.opcode};
  traced.in_math_library =
      !is_user_code && statement.source.author == Author::user && !statement.source.is_merged;
  const OperandLister lister(linker, state);
  const auto fused = state.fusion.sums.find(number);
  for (size_t position = 0; position < operands.size(); ++position) {
    const Type type = type_of_operand(statement, types, position);
    const bool is_result = position == 0 && has_result(statement);
    // A fused product is not rounded, so it cannot overflow on its own.
    if (fused != state.fusion.sums.end() && position == fused->second.operand &&
        !state.fusion.products.at(fused->second.product)) {
      const Statement& product = state.function.statements[fused->second.product];
      lister.add(traced.sources, product.operands[1], type);
      lister.add(traced.sources, product.operands[2], type);
      traced.opcode = "mul and " + statement.opcode + ", fused,";
    } else {
      lister.add(is_result ? traced.results : traced.sources, operands[position], type);
    }
  }
  if (traced.results.empty() && traced.kind != TracedKind::store) return false;
  traced.element_bytes = element_bytes_of(statement, type_of_operand(statement, types, 0), traced);
  traced.transposes = statement.mentions(".trans");
  if (traced.kind == TracedKind::select) {
    if (traced.sources.size() != 2 || operands.back().form != Operand::Form::reg) return false;
    traced.condition = state.registers[operands.back().index];
  }
  std::vector<TracedStatement>& all = linker.program().traced;
  Decoder(linker, state, number).emit_effect(notify_statement<false>).immediate = all.size();
  all.push_back(std::move(traced));
  return true;
}

void end_tracing(Linker& linker, FunctionState& state, uint32_t number) {
  Decoder(linker, state, number).emit_effect(notify_statement<true>).immediate =
      linker.program().traced.size() - 1;
}

}  // namespace opsweep::sim
