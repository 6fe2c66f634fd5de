// Branches and calls. A caller leaves the return address in transfer row 0 and its arguments in the
// rows after it, and finds the results there too, so it need not know which function it calls.
#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <vector>

#include "simulator/engine/decode/lanes.hpp"
#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/instructions/instructions.hpp"
#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {
namespace {

using Form = Operand::Form;

void emit_branch(Decoder& decoder, const Operand& label, Slot condition) {
  if (label.form != Form::label) decoder.reject("a target that is no label");
  decoder.emit(Flow::branch, {condition});
  decoder.linker().branch_to_statement(label.index);
}

void decode_branch(Decoder& decoder) {
  decoder.take("uni");
  emit_branch(decoder, decoder.operand(0), true_slot);
}

void stop_invalid_jump(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  warp.fail(instruction, first_lane(lanes), Status::trap,
            "jumped through an invalid index or function pointer");
}

void decode_indexed_branch(Decoder& decoder) {
  decoder.take("uni");
  decoder.require(decoder.take("idx") && decoder.operand(1).form == Form::table);
  const Slot index = decoder.source(0, Type::u32);
  const auto& labels = decoder.state().function.branch_tables[decoder.operand(1).index];
  for (size_t i = 0; i < labels.size(); ++i) {
    emit_branch(decoder, labels[i],
                decoder.apply(equal_handler(Type::u32), {index, decoder.constant(i)}));
  }
  decoder.emit_effect(stop_invalid_jump);
}

// The rows of local memory that hold these variables of the function, in order.
std::vector<Slot> rows_of(Decoder& decoder, const std::vector<uint32_t>& variables) {
  std::vector<Slot> rows;
  for (const uint32_t index : variables) {
    const Variable& variable = decoder.state().function.variables[index];
    decoder.require(variable.space == Space::param && !variable.is_kernel_parameter);
    const uint64_t start = decoder.linker().layout().offsets.at(&variable);
    for (uint64_t offset = 0; offset < variable.bytes; offset += 8)
      rows.push_back(local_row(start + offset));
  }
  return rows;
}

std::span<const Operand> take_list(Decoder& decoder, size_t& position) {
  if (position == decoder.operand_count() || decoder.operand(position).form != Form::list)
    return {};
  return decoder.operand(position++).parts;
}

// A register or a vector of them is passed as its bytes, like a .param variable. This calls
// visit(register, its type, the bit that it starts at) for each.
template <class Visit>
void for_each_passed_register(Decoder& decoder, const Operand& value, Visit visit) {
  size_t bit = 0;
  for (const Operand& part :
       value.form == Form::vector ? std::span(value.parts) : std::span(&value, 1)) {
    const Type type =
        part.form == Form::reg ? decoder.state().function.registers[part.index] : Type::pred;
    if (type == Type::pred) decoder.reject("an argument of this form");
    visit(part, type, bit);
    bit += size_t{8} * size_of(type);
  }
}

// A float literal takes the width of its parameter, which only a direct call knows.
Slot literal_argument(Decoder& decoder, const Operand& literal, const Operand& target,
                      size_t position) {
  Module& module = decoder.linker().module();
  Type type = literal.form == Form::f32 ? Type::f32 : Type::b64;
  if (const auto number = module.find_function(target.name);
      number && literal.form != Form::integer) {
    const Function& callee = module.function(*number);
    decoder.require(position < callee.parameters.size());
    type = callee.variables[callee.parameters[position]].bytes == 8 ? Type::f64 : Type::f32;
  }
  const Slot value = decoder.source(literal, type);
  return is_wide(type) ? value : decoder.widen(value, false);
}

std::vector<Slot> argument_rows(Decoder& decoder, std::span<const Operand> arguments,
                                const Operand& target) {
  const Handler insert = map_alike<uint64_t, 3>([](uint64_t low, uint64_t part, uint64_t bit) {
    return (low & ((uint64_t{1} << bit) - 1)) | part << bit;
  });
  std::vector<Slot> rows;
  for (const Operand& argument : arguments) {
    if (argument.form == Form::variable) {
      std::ranges::copy(rows_of(decoder, {argument.index}), std::back_inserter(rows));
    } else if (argument.form == Form::integer || argument.form == Form::f32 ||
               argument.form == Form::f64) {
      rows.push_back(literal_argument(decoder, argument, target, &argument - arguments.data()));
    } else {
      for_each_passed_register(decoder, argument, [&](const Operand& part, Type type, size_t bit) {
        Slot value = decoder.source(part, type);
        if (!is_wide(type)) value = decoder.widen(value, false);
        if (bit % 64 == 0) return rows.push_back(value);
        rows.back() =
            decoder.apply(insert, {rows.back(), value, decoder.constant(bit % 64, Type::b64)});
      });
    }
  }
  return rows;
}

void send(Decoder& decoder, const std::vector<Slot>& rows) {
  for (size_t i = 0; i < rows.size(); ++i)
    decoder.copy(decoder.linker().transfer(i + 1), rows[i], Type::b64);
}

// Returns the number of the transfer row after the last that it took.
size_t receive(Decoder& decoder, const std::vector<Slot>& rows, size_t next = 1) {
  for (const Slot row : rows) decoder.copy(row, decoder.linker().transfer(next++), Type::b64);
  return next;
}

void receive_results(Decoder& decoder, std::span<const Operand> results) {
  size_t next = 1;
  for (const Operand& result : results) {
    if (result.form == Form::variable) {
      next = receive(decoder, rows_of(decoder, {result.index}), next);
      continue;
    }
    for_each_passed_register(decoder, result, [&](const Operand& part, Type type, size_t bit) {
      if (bit % 64 == 0) ++next;
      const Slot row = decoder.linker().transfer(next - 1);
      decoder.assign(part, type,
                     is_wide(type) ? row : decoder.apply(extract_handler(), {row}, bit % 64));
    });
  }
}

uint32_t frame_of(Decoder& decoder, std::string_view name) {
  const Layout& layout = decoder.linker().layout();
  const auto number = decoder.linker().module().find_function(name);
  if (number && layout.unreadable.contains(*number))
    throw Unsimulated(layout.unreadable.at(*number));
  const auto callees_end = layout.functions.end() - 1;
  const auto found = std::find(layout.functions.begin(), callees_end, number);
  if (found == callees_end) throw Unsimulated(fmt::format("a call of {}", readable_name(name)));
  return found - layout.functions.begin();
}

// Each function is tried in turn, and all return to the instruction after the last try.
void emit_indirect_call(Decoder& decoder, Slot pointer) {
  Linker& linker = decoder.linker();
  const auto& functions = linker.layout().functions;
  const size_t callees = functions.size() - 1;
  const size_t return_address = linker.program().code.size() + 2 * callees + 2;
  decoder.copy(linker.transfer(0), decoder.constant(return_address), Type::u32);
  for (size_t frame = 0; frame < callees; ++frame) {
    const Slot token = decoder.constant(function_window + functions[frame], Type::u64);
    decoder.emit(Flow::branch, {decoder.apply(equal_handler(Type::u64), {pointer, token})});
    linker.branch_to_frame(frame);
  }
  if (linker.layout().unreadable.empty()) {
    decoder.emit_effect(stop_invalid_jump);
  } else {
    decoder.emit_unsimulated(linker.layout().unreadable.begin()->second);
  }
}

void decode_call(Decoder& decoder) {
  decoder.take("uni");
  size_t position = 0;
  const auto results = take_list(decoder, position);
  const Operand& target = decoder.operand(position++);
  const std::vector<Slot> arguments = argument_rows(decoder, take_list(decoder, position), target);
  Linker& linker = decoder.linker();

  if (const Handler builtin = find_builtin(target.name, arguments.size())) {
    Instruction& call = decoder.emit_effect(builtin, {linker.transfer(1)});
    std::copy(arguments.begin(), arguments.end(), call.slots.begin() + 1);
    return receive_results(decoder, results);
  }
  send(decoder, arguments);
  if (target.form == Form::reg) {
    decoder.operand(position);  // its prototype
    emit_indirect_call(decoder, decoder.source(target, Type::u64));
  } else {
    const uint32_t frame = frame_of(decoder, target.name);
    decoder.copy(linker.transfer(0), decoder.constant(linker.program().code.size() + 2), Type::u32);
    decoder.emit(Flow::branch, {true_slot});
    linker.branch_to_frame(frame);
  }
  receive_results(decoder, results);
}

Slot return_address_of(Decoder& decoder) {
  return decoder.linker().program().frames[decoder.state().frame].return_address;
}

void decode_exit(Decoder& decoder) { decoder.emit(Flow::exit); }

void decode_return(Decoder& decoder) {
  decoder.take("uni");
  if (decoder.state().function.is_kernel) return decode_exit(decoder);
  send(decoder, rows_of(decoder, decoder.state().function.results));
  decoder.emit(Flow::jump, {return_address_of(decoder)});
}

void decode_trap(Decoder& decoder) {
  decoder.emit_effect([](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    warp.fail(instruction, first_lane(lanes), Status::trap, "executed a trap");
  });
}

// A function has only one frame, which a recursive call would overwrite.
void refuse_recursion(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Program& program = warp.launch().program();
  const uint32_t frame = warp.origin_of(instruction).frame;
  for_each_lane(lanes, [&](unsigned lane) {
    const Instruction& call = program.code[warp.row<uint32_t>(instruction.slots[0])[lane] - 1];
    for (const Instruction* site = &call; site != nullptr; site = warp.caller_of(*site, lane)) {
      if (warp.origin_of(*site).frame != frame) continue;
      warp.fail_unsimulated(call, lane,
                            "a recursive call of " + readable_name(program.frames[frame].function));
    }
  });
}

}  // namespace

void decode_prologue(Decoder& decoder) {
  const Slot return_address = decoder.linker().transfer(0);
  if (decoder.linker().layout().may_recurse) decoder.emit(refuse_recursion, {return_address});
  decoder.copy(return_address_of(decoder), return_address, Type::u32);
  receive(decoder, rows_of(decoder, decoder.state().function.parameters));
}

const Rules control_rules = {{"bra", decode_branch}, {"brx", decode_indexed_branch},
                             {"call", decode_call},  {"ret", decode_return},
                             {"exit", decode_exit},  {"trap", decode_trap}};

}  // namespace opsweep::sim
