#include "simulator/engine/decode/linker.hpp"

#include <algorithm>
#include <utility>

#include "simulator/engine/decode/decoder.hpp"
#include "simulator/engine/decode/instrument.hpp"
#include "simulator/engine/decode/traced_statements.hpp"
#include "simulator/engine/mutation/user_code.hpp"

namespace opsweep::sim {
namespace {

constexpr uint32_t max_register_bytes = 1 << 28;

uint32_t row_bytes(Type type) {
  return type == Type::pred ? sizeof(LaneMask) : is_wide(type) ? wide_row_bytes : narrow_row_bytes;
}

}  // namespace

Program link_kernel(Module& module, std::string_view name, const LinkOptions& options) {
  const auto number = module.find_kernel(name);
  if (!number) throw Unsimulated("a kernel that the plugin's PTX does not define");
  return Linker(module, *number, options).link();
}

Linker::Linker(Module& module, uint32_t kernel, const LinkOptions& options)
    : module_(module),
      options_(options),
      layout_(lay_out(module, kernel, options.variant.mutant, options.architecture, program_)) {
  const Function& function = module.function(kernel);
  program_.name = readable_name(function.name);
  program_.max_threads = function.max_threads;
  program_.required_block = function.required_block;
  program_.cluster = function.cluster;
  program_.register_bytes = local_row(program_.local.bytes);
  program_.constants.push_back({true_slot, all_lanes, false});
  carry_ = allocate(Type::u32);
  for (const uint32_t number : layout_.functions) {
    program_.frames.push_back({module.function(number).name, allocate(Type::u32)});
  }
}

Program Linker::link() {
  std::vector<uint32_t> starts;
  for (uint32_t frame = 0; frame < layout_.functions.size(); ++frame) {
    starts.push_back(program_.code.size());
    link_function(frame);
  }
  resolve(frame_fixups_, starts);
  program_.entry = starts.back();

  summarise();
  return std::move(program_);
}

void Linker::summarise() {
  uint32_t straight_line = 0;
  for (size_t pc = program_.code.size(); pc-- > 0;) {
    Instruction& instruction = program_.code[pc];
    straight_line = instruction.flow == Flow::next ? straight_line + 1 : 0;
    instruction.straight_line = straight_line;
    program_.has_barriers |= instruction.flow == Flow::barrier;
    program_.has_loops |= instruction.flow == Flow::branch && instruction.immediate <= pc;
    if (instruction.flow != Flow::next) continue;
    const MemoryForm& form = instruction.memory;
    program_.has_fences |= form.releases();
    program_.has_pretests |= form.role.use == LoadUse::pretest;
    program_.has_volatile_loads |= form.is_volatile && form.kind == AccessKind::read;
    program_.has_async_copies |= form.is_async;
    program_.has_ordered_blocks |= form.is_strong() && form.space != Space::shared;
  }
}

void Linker::link_function(uint32_t frame) {
  const Function& function = module_.function(layout_.functions[frame], options_.variant.mutant);
  const FlowGraph graph(function);
  const RegisterUse use = find_register_use(function, graph);
  const Invariants invariants = find_invariants(function, use);
  const PureRegions regions = find_pure_regions(function, graph, use);
  FunctionState state{
      function,   frame, {},      options_.variant.fuse ? plan_fusion(function) : FusionPlan{},
      invariants, use,   regions, find_access_roles(function, use, invariants, regions)};
  state.wgmma_registers = find_wgmma_registers(function);
  if (module_.is_from_triton()) allow_shared_copies(function, state.roles);
  for (const Type type : function.registers) {
    const bool unset = state.register_use.read_unset[state.registers.size()];
    state.registers.push_back(allocate(type));
    if (unset) program_.unset_registers.push_back({state.registers.back(), row_bytes(type)});
  }
  if (!function.is_kernel) {
    // The last statement is the parser's own ret, which has no guard.
    Decoder decoder(*this, state, function.statements.size() - 1);
    options_.instructions.decode_prologue(decoder);
  }
  Instrumenter instrumenter(*this, state, graph, options_.variant.traces_comparisons);
  std::vector<bool> is_user_code;
  if (options_.variant.traces_values)
    is_user_code = find_user_code(function, DataFlow(function), false);
  std::vector<uint32_t> addresses;
  for (uint32_t number = 0; number < function.statements.size(); ++number) {
    addresses.push_back(program_.code.size());
    instrument(instrumenter, number);
    const size_t start = program_.code.size();
    const bool is_traced =
        options_.variant.traces_values && begin_tracing(*this, state, number, is_user_code[number]);
    link_statement(state, number);
    if (is_traced) end_tracing(*this, state, number);
    for (Origin& origin : std::span(program_.origins).subspan(start))
      origin.select_side = instrumenter.side_of(number);
  }
  resolve(statement_fixups_, addresses);
  describe_branches(state, graph, addresses);
  program_.frames[frame].addresses = std::move(addresses);
}

void Linker::instrument(Instrumenter& instrumenter, uint32_t number) {
  const size_t start = program_.code.size();
  try {
    may_wait_ = false;
    instrumenter.before(number);
  } catch (const Unsimulated&) {
    truncate(start);  // the statement itself says what is wrong
  }
  // They are no line's code, or a kernel would have other lines when it is traced.
  for (Origin& origin : std::span(program_.origins).subspan(start)) origin.source = {};
}

// Fills in the tables that a warp with shadow registers looks up at a branch.
void Linker::describe_branches(const FunctionState& state, const FlowGraph& graph,
                               const std::vector<uint32_t>& addresses) {
  const Function& function = state.function;
  const auto ranges_of = [&](const std::vector<uint32_t>& indices,
                             std::vector<RegisterRange> ranges) {
    ranges.reserve(ranges.size() + indices.size());
    for (const uint32_t index : indices)
      ranges.push_back({state.registers[index], row_bytes(function.registers[index])});
    return ranges;
  };
  // A write with a guard may keep the old value, so such a register always counts as live.
  std::vector<uint32_t> guarded;
  for (const Statement& statement : function.statements) {
    if (statement.guard) for_each_result(statement, [&](uint32_t i) { guarded.push_back(i); });
  }
  const PureRegions& regions = state.pure_regions;
  for (uint32_t number = 0; number + 1 < function.statements.size(); ++number) {
    const Statement& statement = function.statements[number];
    if (statement.mnemonic() != "bra") continue;
    Instruction& branch = program_.code[addresses[number + 1] - 1];
    if (branch.flow != Flow::branch) continue;
    if (const auto region = regions.find(number); region != regions.end()) {
      program_.selects.push_back(
          {addresses[region->second.join], ranges_of(region->second.results, {})});
      branch.slots[branch_select] = program_.selects.size();
    }
    if (const uint32_t target = statement.operands[0].index;
        target <= number && function.is_kernel) {
      program_.live_registers.push_back(
          ranges_of(guarded, ranges_of(state.register_use.live[graph.block_of[target]], {})));
      branch.slots[branch_live_registers] = program_.live_registers.size();
    }
  }
}

void Linker::link_statement(FunctionState& state, uint32_t number) {
  const size_t start = program_.code.size();
  const auto emitted = [&](const auto& test) {
    return std::any_of(program_.code.begin() + start, program_.code.end(), test);
  };
  try {
    may_wait_ = false;
    decode(state, number);
    // While some lanes wait, others run on and reuse the pooled temporaries, possibly at another
    // width. So a statement that may wait is decoded again, with temporaries of its own.
    if (emitted([](const Instruction& step) { return step.flow != Flow::next; })) {
      truncate(start);
      may_wait_ = true;
      decode(state, number);
    }
    const auto is_strong = [](const Instruction& step) {
      return step.flow == Flow::next && step.memory.is_strong();
    };
    if (emitted(is_strong)) {
      // Split the warp only at non-atomics: that is where code relies on lockstep without a race.
      const bool splits =
          !emitted([](const Instruction& step) { return step.memory.kind == AccessKind::atomic; });
      Decoder(*this, state, number).emit(Flow::yield).immediate = splits ? 1 : 0;
      program_.has_yields = true;
    }
    const auto& operands = state.function.statements[number].operands;
    program_.has_ordered_blocks |= std::ranges::any_of(
        operands, [](const Operand& operand) { return operand.name == "vprintf"; });
    if (state.invariants.statements[number]) {
      program_.preamble.insert(program_.preamble.end(), program_.code.begin() + start,
                               program_.code.end());
      truncate(start);
    }
  } catch (const Unsimulated& error) {
    truncate(start);
    Decoder(*this, state, number).emit_unsimulated(error.what());
  }
}

void Linker::decode(FunctionState& state, uint32_t number) {
  Decoder decoder(*this, state, number);
  decoder.begin();
  options_.instructions.decode_statement(decoder);
  decoder.finish();
}

void Linker::truncate(size_t size) {
  program_.code.resize(size);
  program_.origins.resize(size);
  const auto undone = [&](const Fixup& fixup) { return fixup.instruction >= size; };
  std::erase_if(statement_fixups_, undone);
  std::erase_if(frame_fixups_, undone);
}

void Linker::resolve(std::vector<Fixup>& fixups, const std::vector<uint32_t>& addresses) {
  for (const Fixup& fixup : fixups)
    program_.code[fixup.instruction].immediate = addresses[fixup.target];
  fixups.clear();
}

Slot Linker::allocate(Type type) {
  if (type == Type::pred) {
    if (next_predicate_ % narrow_row_bytes == 0) next_predicate_ = allocate(Type::b32);
    return std::exchange(next_predicate_, next_predicate_ + sizeof(LaneMask));
  }
  if (program_.register_bytes > max_register_bytes)
    throw Unsimulated("a kernel with millions of registers");
  const Slot slot = program_.register_bytes;
  program_.register_bytes += row_bytes(type);
  return slot;
}

Slot Linker::constant(uint64_t value, bool wide) {
  if (!wide) value = uint32_t(value);
  Slot& slot = constants_[{value, wide}];
  if (slot == 0) {
    slot = allocate(wide ? Type::b64 : Type::b32);
    program_.constants.push_back({slot, value, wide});
  }
  return slot;
}

Slot Linker::pooled(std::vector<Slot>& pool, size_t number) {
  while (pool.size() <= number) pool.push_back(allocate(Type::b64));
  return pool[number];
}

uint32_t Linker::diagnostic(FindingKind kind, std::string message) {
  auto& diagnostics = program_.diagnostics;
  const auto known =
      std::find_if(diagnostics.begin(), diagnostics.end(), [&](const Diagnostic& diagnostic) {
        return diagnostic.kind == kind && diagnostic.message == message;
      });
  if (known != diagnostics.end()) return known - diagnostics.begin();
  diagnostics.push_back({kind, std::move(message)});
  return diagnostics.size() - 1;
}

void Linker::branch_to_statement(uint32_t statement) {
  statement_fixups_.push_back({program_.code.size() - 1, statement});
}

void Linker::branch_to_frame(uint32_t frame) {
  frame_fixups_.push_back({program_.code.size() - 1, frame});
}

}  // namespace opsweep::sim
