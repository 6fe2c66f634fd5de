#include "simulator/engine/decode/analysis.hpp"

#include <vector>

namespace opsweep::sim {
namespace {

using Form = Operand::Form;

template <class Visit>
void for_each_read(const Statement& statement, const Visit& visit) {
  for (size_t i = 1; i < statement.operands.size(); ++i) {
    for_each_register(statement.operands[i], visit);
  }
}

bool writes(const Statement& statement, const Operand& reg) {
  if (reg.form != Form::reg || statement.operands.empty()) return false;
  bool found = false;
  for_each_register(statement.operands[0], [&](uint32_t index) { found |= index == reg.index; });
  return found;
}

// ".ftz.f32" for "mul.ftz.f32"; empty for a statement that is rounded or not a float's.
std::string_view unrounded_form(const Statement& statement) {
  if (statement.operands.size() != 3) return {};
  const std::string_view form =
      std::string_view(statement.opcode).substr(statement.mnemonic().size());
  const std::string_view type_name = form.substr(form.starts_with(".ftz") ? 4 : 0);
  const auto type = type_name.empty() ? std::nullopt : type_named(type_name.substr(1));
  return type && is_float(*type) ? form : std::string_view{};
}

class Planner {
 public:
  explicit Planner(const Function& function)
      : statements_(function.statements),
        block_starts_(find_block_starts(function)),
        reads_(function.registers.size()) {
    for (const Statement& statement : statements_) {
      for_each_read(statement, [&](uint32_t index) { ++reads_[index]; });
    }
  }

  FusionPlan plan() {
    for (uint32_t i = 0; i < statements_.size(); ++i) {
      const Statement& mul = statements_[i];
      if (mul.mnemonic() == "mul" && !mul.guard && !unrounded_form(mul).empty() &&
          mul.operands[0].form == Form::reg) {
        consider(i);
      }
    }
    return std::move(plan_);
  }

 private:
  void consider(uint32_t number) {
    const Statement& mul = statements_[number];
    const Operand& product = mul.operands[0];
    const auto changes_factor = [&](const Statement& statement) {
      return writes(statement, mul.operands[1]) || writes(statement, mul.operands[2]);
    };
    std::vector<uint32_t> sums;
    bool factors_change = changes_factor(mul);
    uint32_t reads_left = reads_[product.index];
    for (uint32_t i = number + 1; reads_left != 0; ++i) {
      if (block_starts_[i]) return;
      const Statement& statement = statements_[i];
      uint32_t reads = 0;
      for_each_read(statement, [&](uint32_t index) { reads += index == product.index; });
      if (reads != 0) {
        const bool is_sum = statement.mnemonic() == "add" || statement.mnemonic() == "sub";
        if (!is_sum || unrounded_form(statement) != unrounded_form(mul)) return;
        sums.push_back(i);
      }
      reads_left -= reads;
      if (writes(statement, product)) {
        if (statement.guard) return;
        break;
      }
      factors_change |= reads_left != 0 && changes_factor(statement);
    }
    plan_.products[number] = factors_change;
    for (const uint32_t sum : sums) {
      const Operand& first = statements_[sum].operands[1];
      if (first.form == Form::reg && first.index == product.index) {
        plan_.sums[sum] = {number, 1};
      } else {
        plan_.sums.insert({sum, {number, 2}});
      }
    }
  }

  const std::vector<Statement>& statements_;
  std::vector<bool> block_starts_;
  std::vector<uint32_t> reads_;
  FusionPlan plan_;
};

}  // namespace

FusionPlan plan_fusion(const Function& function) { return Planner(function).plan(); }

}  // namespace opsweep::sim
