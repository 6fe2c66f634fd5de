// After `x += shfl_xor(x, 1)`, two neighbouring lanes hold the same sum. But if x is a product, a
// compiler may fuse each lane's own product into its add, and the two then differ in rounding.
#include <algorithm>
#include <array>
#include <bit>

#include "simulator/engine/decode/analysis.hpp"

namespace opsweep::sim {
namespace {

class EqualLanes {
 public:
  EqualLanes(const Function& function, const RegisterUse& use, const Invariants& invariants)
      : function_(function), use_(use), masks_(function.registers.size()) {
    for (const Statement& statement : function.statements) {
      const uint8_t mask = std::max(of_butterfly(statement), of_arithmetic(statement));
      for_each_result(statement, [&](uint32_t index) {
        if (invariants.registers[index]) {
          masks_[index] = every_lane;
        } else if (use.is_written_once(index) && !statement.guard) {
          masks_[index] = mask;
        }
      });
    }
  }

  std::vector<uint8_t> take() { return std::move(masks_); }

 private:
  static constexpr uint8_t every_lane = 31;
  using Form = Operand::Form;

  // The statement that computes an operand's value, looking through moves; or null.
  const Statement* definition(const Operand& operand) const {
    if (operand.form != Form::reg || !use_.is_written_once(operand.index)) return nullptr;
    const Statement& statement = function_.statements[use_.writers[operand.index][0]];
    if (statement.mnemonic() != "mov" || statement.operands.size() != 2 ||
        statement.operands[1].form != Form::reg)
      return &statement;
    const auto& writers = use_.writers[statement.operands[1].index];
    const bool is_earlier = writers.size() == 1 && writers[0] < use_.writers[operand.index][0];
    return is_earlier ? definition(statement.operands[1]) : &statement;
  }

  bool is_same(const Operand& a, const Operand& b) const {
    if (a.form != b.form) return false;
    if (a.form != Form::reg) return a.value == b.value && a.name == b.name;
    return a.index == b.index || (definition(a) != nullptr && definition(a) == definition(b));
  }

  // The operand that a butterfly shuffle with a constant mask took, and that mask.
  std::pair<const Operand*, uint8_t> shuffled_into(const Operand& operand) const {
    const Statement* shuffle = definition(operand);
    if (shuffle == nullptr || !shuffle->opcode.starts_with("shfl.sync.bfly") ||
        shuffle->operands.size() != 5)
      return {};
    const Operand* mask = &shuffle->operands[2];
    if (const Statement* move = definition(*mask); move && move->mnemonic() == "mov")
      mask = &move->operands.back();
    if (mask->form != Form::integer || !std::has_single_bit(mask->value)) return {};
    return {&shuffle->operands[1], mask->value & every_lane};
  }

  uint8_t of_butterfly(const Statement& sum) const {
    const auto& operands = sum.operands;
    if (sum.mnemonic() == "add" && operands.size() == 3) {
      for (const size_t own : {1, 2}) {
        const auto [other, mask] = shuffled_into(operands[3 - own]);
        if (other != nullptr && is_same(*other, operands[own])) return mask | of(operands[own]);
      }
    } else if (sum.mnemonic() == "fma" && operands.size() == 4) {
      const auto [other, mask] = shuffled_into(operands[3]);
      const Statement* product = other != nullptr ? definition(*other) : nullptr;
      if (product != nullptr && product->mnemonic() == "mul" && product->operands.size() == 3 &&
          std::is_permutation(operands.begin() + 1, operands.begin() + 3,
                              product->operands.begin() + 1,
                              [&](const Operand& a, const Operand& b) { return is_same(a, b); }))
        return mask | of(*other);
    }
    return 0;
  }

  uint8_t of_arithmetic(const Statement& statement) const {
    static constexpr std::array<std::string_view, 13> names{"mov", "cvt", "add", "sub",  "mul",
                                                            "fma", "div", "rcp", "sqrt", "rsqrt",
                                                            "lg2", "neg", "abs"};
    if (std::ranges::count(names, statement.mnemonic()) == 0) return 0;
    uint8_t mask = every_lane;
    for (size_t i = 1; i < statement.operands.size(); ++i) mask &= of(statement.operands[i]);
    return mask;
  }

  uint8_t of(const Operand& operand) const {
    if (operand.form == Form::reg) return masks_[operand.index];
    uint8_t mask = operand.form == Form::name ? 0 : every_lane;
    for (const Operand& part : operand.parts) mask &= of(part);
    return mask;
  }

  const Function& function_;
  const RegisterUse& use_;
  std::vector<uint8_t> masks_;
};

}  // namespace

std::vector<uint8_t> find_equal_lanes(const Function& function, const RegisterUse& use,
                                      const Invariants& invariants) {
  return EqualLanes(function, use, invariants).take();
}

}  // namespace opsweep::sim
