// The Decoder's modifiers and its emission of instructions.
#include "simulator/engine/decode/decoder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {
namespace {

void report_diagnostic(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  if (!warp.launch().is_first_report(instruction.immediate)) return;
  const auto& [kind, message] = warp.launch().program().diagnostics[instruction.immediate];
  if (kind == FindingKind::unsimulated)
    warp.fail_unsimulated(instruction, first_lane(lanes), message);
  warp.launch().context().sink.report(warp.finding(instruction, first_lane(lanes), kind, message));
}

}  // namespace

Decoder::Decoder(Linker& linker, FunctionState& state, uint32_t number)
    : linker_(linker),
      state_(state),
      number_(number),
      statement_(state.function.statements[number]),
      mnemonic_(statement_.mnemonic()) {
  std::string_view rest = std::string_view(statement_.opcode).substr(mnemonic_.size());
  while (!rest.empty()) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers_.back().size() + 1);
  }
  // The parser makes a .b128 register a vector of two halves, which is how it is moved.
  const bool moves = mnemonic_ == "mov" || mnemonic_.starts_with("ld") || mnemonic_ == "st";
  if (moves && take("b128")) modifiers_.insert(modifiers_.end(), {"v2", "b64"});
  const auto& guard = statement_.guard;
  if (guard && guard->form == Operand::Form::reg &&
      state.function.registers[guard->index] == Type::pred) {
    guard_ = state.registers[guard->index];
    guard_flip_ = guard->negated ? all_lanes : 0;
  }
}

void Decoder::begin() {
  if (statement_.guard && guard_ == true_slot) reject("a guard that is no predicate");
  if (!statement_.parse_error.empty()) reject(statement_.parse_error);
  // In `@p setp p|q`, writing the first result would change the guard, so copy the guard.
  if (statement_.guard && operand_count() != 0 &&
      statement_.operands[0].form == Operand::Form::pair) {
    narrow_guard(true_slot);
  }
}

void Decoder::narrow_guard(Slot predicate) {
  const Slot guard = std::exchange(guard_, true_slot);
  const Slot holds = apply(move_handler(Type::pred), {guard}, std::exchange(guard_flip_, 0));
  guard_ = apply(logic_handler(Logic::bit_and, Type::pred), {holds, predicate});
}

void Decoder::finish() const { require(modifiers_.empty() && operands_taken_ == operand_count()); }

void Decoder::reject(std::string_view detail) const {
  if (detail.empty()) throw Unsimulated(fmt::format("the instruction {}", statement_.opcode));
  throw Unsimulated(fmt::format("the instruction {} ({})", statement_.opcode, detail));
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::optional<size_t> Decoder::take_any(std::initializer_list<std::string_view> choices) {
  for (const std::string_view& choice : choices) {
    if (take(choice)) return &choice - choices.begin();
  }
  return std::nullopt;
}

size_t Decoder::take_one(std::initializer_list<std::string_view> choices) {
  if (const auto choice = take_any(choices)) return *choice;
  reject();
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const auto type = type_named(modifier)) {
      take(modifier);
      return *type;
    }
  }
  reject();
}

bool Decoder::has_float_type() const {
  return std::any_of(modifiers_.begin(), modifiers_.end(), [](std::string_view modifier) {
    return is_float(type_named(modifier).value_or(Type::pred));
  });
}

Instruction& Decoder::emit(Handler handler, std::initializer_list<Slot> slots) {
  results_.clear();
  linker_.program().origins.push_back({statement_.source, state_.frame});
  Instruction& instruction = linker_.program().code.emplace_back();
  instruction.run = handler;
  std::copy(slots.begin(), slots.end(), instruction.slots.begin());
  instruction.guard = guard_;
  instruction.guard_flip = guard_flip_;
  return instruction;
}

Instruction& Decoder::emit_effect(Handler handler, std::initializer_list<Slot> slots) {
  Instruction& instruction = emit(handler, slots);
  instruction.has_effect = true;
  return instruction;
}

Instruction& Decoder::emit(Flow flow, std::initializer_list<Slot> slots) {
  Instruction& instruction = emit(nullptr, slots);
  instruction.flow = flow;
  return instruction;
}

Slot Decoder::add_result(size_t position) {
  const Slot slot = linker_.temporary(temporaries_++);
  linker_.program().code.back().slots[position] = slot;
  results_.push_back({slot, position});
  return slot;
}

Slot Decoder::apply(Handler handler, std::span<const Slot> sources, uint64_t immediate) {
  Instruction& instruction = emit(handler);
  std::copy(sources.begin(), sources.end(), instruction.slots.begin() + 1);
  instruction.immediate = immediate;
  return add_result(0);
}

void Decoder::copy(Slot to, Slot from, Type type) {
  const auto result = std::find_if(results_.begin(), results_.end(),
                                   [&](const Result& made) { return made.slot == from; });
  if (result == results_.end()) {
    emit(move_handler(type), {to, from});
  } else {
    linker_.program().code.back().slots[result->position] = to;
    results_.erase(result);
  }
}

void Decoder::emit_diagnostic(FindingKind kind, std::string message) {
  emit(report_diagnostic).immediate = linker_.diagnostic(kind, std::move(message));
}

void Decoder::emit_unsimulated(std::string what) {
  emit_effect(report_diagnostic).immediate =
      linker_.diagnostic(FindingKind::unsimulated, std::move(what));
}

}  // namespace opsweep::sim
