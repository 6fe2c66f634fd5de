#include "simulator/engine/sampling/store_targets.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "simulator/engine/decode/analysis.hpp"

namespace opsweep::sim {
namespace {

// Offsets among the parameters.
using Origins = std::set<uint64_t>;
constexpr uint64_t any_origin = UINT64_MAX;

bool stores_to_global(const Statement& statement) {
  const std::string_view name = statement.mnemonic();
  return (name == "st" || name == "atom" || name == "red" || statement.mentions("wmma.store")) &&
         !statement.mentions(".shared") && !statement.mentions(".local") &&
         !statement.mentions(".param");
}

bool callee_stores_to_global(const Program& program) {
  for (size_t i = 0; i < program.code.size(); ++i) {
    const MemoryForm& form = program.code[i].memory;
    if (form.kind != AccessKind::read && program.origins[i].frame + 1 != program.frames.size() &&
        (form.space == Space::global || form.space == Space::generic))
      return true;
  }
  return false;
}

// Follows pointers from the parameters through a kernel's registers, with no regard to control
// flow.
class PointerFlow {
 public:
  explicit PointerFlow(const Kernel& kernel)
      : function_(kernel.function()), program_(kernel.program()), of_(function_.registers.size()) {
    for (bool changed = true; std::exchange(changed, false);) {
      for (const Statement& statement : function_.statements) {
        uint64_t element = 0;
        for_each_result(statement, [&](uint32_t index) {
          if (!is_wide(function_.registers[index])) return;
          for (const uint64_t origin : origins_of_result(statement, element++))
            changed |= of_[index].insert(origin).second;
        });
      }
    }
  }

  Origins of_stores() const {
    Origins all;
    for (const Statement& statement : function_.statements) {
      for (const Operand& operand : statement.operands) {
        if (operand.form == Operand::Form::address && stores_to_global(statement))
          add(operand, all);
      }
    }
    return all;
  }

 private:
  void add(const Operand& operand, Origins& to) const {
    for_each_register(operand,
                      [&](uint32_t index) { to.insert(of_[index].begin(), of_[index].end()); });
  }

  // A product, a shift or a widened number is an index, and no pointer.
  Origins origins_of_result(const Statement& statement, uint64_t element) const {
    const std::string_view name = statement.mnemonic();
    if (name == "ld" && statement.mentions(".param") && statement.operands.size() > 1) {
      const auto offset = offset_of(statement.operands[1]);
      return {offset ? *offset + 8 * element : any_origin};
    }
    if (name == "ld" || name == "ldu" || name == "atom" || statement.mentions("mov.b64"))
      return {any_origin};
    Origins origins;
    if (name == "mul" || name == "shl" || name == "cvt") return origins;
    for (size_t i = name == "mad" ? 3 : 1; i < statement.operands.size(); ++i)
      add(statement.operands[i], origins);
    return origins;
  }

  // Where a constant address lies among the kernel's parameters.
  std::optional<uint64_t> offset_of(const Operand& operand) const {
    std::optional<uint64_t> base;
    if (operand.form == Operand::Form::address) {
      base = offset_of(operand.parts[0]);
    } else if (operand.form == Operand::Form::variable) {
      const auto found = std::ranges::find(function_.parameters, operand.index);
      if (found != function_.parameters.end())
        base = program_.parameters[found - function_.parameters.begin()].offset;
    } else if (operand.form == Operand::Form::reg) {
      const Statement* writer = only_writer(operand.index);
      if (writer != nullptr && writer->mnemonic() == "mov" && writer->operands.size() == 2 &&
          writer->operands[1].form == Operand::Form::variable)
        return offset_of(writer->operands[1]);
    }
    return base ? std::optional(*base + operand.value) : std::nullopt;
  }

  const Statement* only_writer(uint32_t index) const {
    const std::vector<uint32_t>& writers = use_.writers[index];
    return writers.size() == 1 ? &function_.statements[writers[0]] : nullptr;
  }

  const Function& function_;
  const Program& program_;
  const RegisterUse use_ = find_register_use(function_, FlowGraph(function_));
  std::vector<Origins> of_;  // by register
};

}  // namespace

std::vector<uint64_t> find_store_targets(const Kernel& kernel,
                                         std::span<const std::byte> parameters) {
  const Origins origins = PointerFlow(kernel).of_stores();
  const bool is_any = origins.contains(any_origin) || callee_stores_to_global(kernel.program());
  std::vector<uint64_t> pointers;
  for (uint64_t offset = 0; offset + 8 <= parameters.size(); offset += 8) {
    if (is_any || origins.contains(offset))
      std::memcpy(&pointers.emplace_back(), &parameters[offset], 8);
  }
  return pointers;
}

}  // namespace opsweep::sim
