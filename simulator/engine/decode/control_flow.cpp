#include "simulator/engine/decode/analysis.hpp"

#include <algorithm>
#include <utility>

namespace opsweep::sim {
namespace {

using Form = Operand::Form;

// By basic block.
using Lists = std::vector<std::vector<uint32_t>>;

Lists find_predecessors(const Function& function, const std::vector<uint32_t>& block_of) {
  Lists predecessors(block_of.back() + 1);
  for (size_t i = 0; i < function.statements.size(); ++i) {
    const Statement& statement = function.statements[i];
    const auto lead_to = [&](const Operand& target) {
      if (target.form == Form::label) predecessors[block_of[target.index]].push_back(block_of[i]);
    };
    for (const Operand& operand : statement.operands) {
      lead_to(operand);
      if (operand.form == Form::table)
        std::ranges::for_each(function.branch_tables[operand.index], lead_to);
    }
    const std::string_view name = statement.mnemonic();
    const bool leaves = !statement.guard && (name == "bra" || name == "brx" || name == "ret" ||
                                             name == "exit" || name == "trap");
    if (!leaves && block_of[i + 1] != block_of[i])
      predecessors[block_of[i + 1]].push_back(block_of[i]);
  }
  return predecessors;
}

}  // namespace

std::vector<bool> find_block_starts(const Function& function) {
  std::vector<bool> starts(function.statements.size() + 1);
  const auto mark_labels = [&](const std::vector<Operand>& operands) {
    for (const Operand& operand : operands) {
      if (operand.form == Form::label) starts[operand.index] = true;
    }
  };
  for (const auto& table : function.branch_tables) mark_labels(table);
  for (size_t i = 0; i < function.statements.size(); ++i) {
    mark_labels(function.statements[i].operands);
    const std::string_view name = function.statements[i].mnemonic();
    if (name == "bra" || name == "brx" || name == "call" || name == "ret" || name == "exit") {
      starts[i + 1] = true;
    }
  }
  return starts;
}

RegisterUse find_register_use(const Function& function) {
  std::vector<uint32_t> block_of;
  uint32_t blocks = 0;
  for (const bool starts : find_block_starts(function))
    block_of.push_back(blocks += starts && !block_of.empty() ? 1 : 0);

  const size_t count = function.registers.size();
  RegisterUse use{std::vector<bool>(count), std::vector<bool>(count), {}};
  // By register: the blocks that write it, and those that read it before they do.
  Lists writers(count);
  Lists readers(count);
  for (size_t i = 0; i < function.statements.size(); ++i) {
    const Statement& statement = function.statements[i];
    const auto read = [&](uint32_t index) {
      use.read[index] = true;
      if (writers[index].empty() || writers[index].back() != block_of[i])
        readers[index].push_back(block_of[i]);
    };
    if (statement.guard) for_each_register(*statement.guard, read);
    const auto& operands = statement.operands;
    const bool has_result = !operands.empty() && operands[0].form != Form::address;
    for (size_t k = has_result ? 1 : 0; k < operands.size(); ++k)
      for_each_register(operands[k], read);
    if (has_result)
      for_each_register(operands[0],
                        [&](uint32_t index) { writers[index].push_back(block_of[i]); });
  }

  // Backwards from each read, up to a write or to the start.
  const Lists predecessors = find_predecessors(function, block_of);
  std::vector<size_t> closed_for(predecessors.size(), count);
  for (size_t index = 0; index < count; ++index) {
    use.written_once.push_back(writers[index].size() == 1);
    for (const uint32_t block : writers[index]) closed_for[block] = index;
    for (std::vector<uint32_t>& open = readers[index]; !open.empty();) {
      const uint32_t block = open.back();
      open.pop_back();
      if (block == 0) use.read_unset[index] = true;
      for (const uint32_t earlier : predecessors[block]) {
        if (std::exchange(closed_for[earlier], index) != index) open.push_back(earlier);
      }
    }
  }
  return use;
}

}  // namespace opsweep::sim
