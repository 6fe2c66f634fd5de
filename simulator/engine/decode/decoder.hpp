// Reads one PTX statement and emits the instructions that perform it.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "simulator/engine/decode/linker.hpp"

namespace opsweep::sim {

// A rule takes the modifiers and operands that it knows, builds its result from simple steps with
// `apply`, and ends with `assign`. What it leaves untaken makes the statement unsimulated, so no
// modifier is ever ignored by accident. Every member may throw Unsimulated.
class Decoder {
 public:
  Decoder(Linker& linker, FunctionState& state, uint32_t number);

  // Called before and after the rule.
  void begin();
  void finish() const;

  Linker& linker() const { return linker_; }
  FunctionState& state() const { return state_; }
  uint32_t number() const { return number_; }
  const Statement& statement() const { return statement_; }
  std::string_view mnemonic() const { return mnemonic_; }
  [[noreturn]] void reject(std::string_view detail = {}) const;
  void require(bool condition) const {
    if (!condition) reject();
  }

  // Consumes a modifier, given without its dot, and returns whether it was there.
  bool take(std::string_view modifier);
  // The position in `choices` of the one that was taken.
  std::optional<size_t> take_any(std::initializer_list<std::string_view> choices);
  size_t take_one(std::initializer_list<std::string_view> choices);
  // Consumes the first type modifier that is left.
  Type take_type();
  bool has_float_type() const;
  // Whether the opcode contains `text`, taken or not.
  bool mentions(std::string_view text) const { return statement_.mentions(text); }

  size_t operand_count() const { return statement_.operands.size(); }
  const Operand& operand(size_t position);
  // The variable, of this function or of the module, that an operand names; or null.
  const Variable* variable_of(const Operand& operand) const;

  Slot source(const Operand& operand, Type type);
  Slot source(size_t position, Type type) { return source(operand(position), type); }
  // With an 8-bit or 16-bit value extended to 32 bits, as its type says.
  Slot extended_source(size_t position, Type type);
  Slot extend(Slot value, Type type);
  // Extends a 32-bit value to 64 bits.
  Slot widen(Slot value, bool is_signed);
  Slot constant(uint64_t value, Type type = Type::b32) {
    return linker_.constant(value, is_wide(type));
  }

  // The reference lasts until the next instruction is emitted.
  Instruction& emit(Handler handler, std::initializer_list<Slot> slots = {});
  // For a handler that does more than set registers.
  Instruction& emit_effect(Handler handler, std::initializer_list<Slot> slots = {});
  Instruction& emit(Flow flow, std::initializer_list<Slot> slots = {});
  // Gives the last instruction a temporary to write at slots[position].
  Slot add_result(size_t position);
  Slot apply(Handler handler, std::span<const Slot> sources, uint64_t immediate = 0);
  Slot apply(Handler handler, std::initializer_list<Slot> sources, uint64_t immediate = 0) {
    return apply(handler, std::span(sources.begin(), sources.size()), immediate);
  }
  void copy(Slot to, Slot from, Type type);

  // What `body` emits runs only in the lanes where `predicate` holds.
  template <class Body>
  void where(Slot predicate, const Body& body) {
    const Slot guard = guard_;
    const LaneMask flip = guard_flip_;
    narrow_guard(predicate);
    body();
    guard_ = guard;
    guard_flip_ = flip;
  }

  // Writes a result, extended if the register is wider than `type`. `value` is invalid afterwards.
  void assign(const Operand& destination, Type type, Slot value);
  void assign(Type type, Slot value) { assign(operand(0), type, value); }

  void emit_diagnostic(FindingKind kind, std::string message);
  void emit_unsimulated(std::string what);

 private:
  struct Result {
    Slot slot;
    size_t position;
  };

  void narrow_guard(Slot predicate);
  Slot register_source(const Operand& operand, Type type);
  Slot named_source(const Operand& operand, Type type);
  // %tid.x and the like, in 32 bits; empty for a name that is not simulated.
  std::optional<Slot> special_register(std::string_view name);
  uint64_t address_of(const Variable& variable) const;

  Linker& linker_;
  FunctionState& state_;
  uint32_t number_;
  const Statement& statement_;
  std::string_view mnemonic_;
  std::vector<std::string_view> modifiers_;
  size_t operands_taken_ = 0;
  size_t temporaries_ = 0;
  std::vector<Result> results_;  // of the last instruction; copy() may redirect them
  Slot guard_ = true_slot;
  LaneMask guard_flip_ = 0;
};

}  // namespace opsweep::sim
