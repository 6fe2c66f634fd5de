// PTX spells a flag and the data that it guards alike, as volatile accesses. What a function does
// with a loaded value tells them apart.
#include <algorithm>
#include <span>

#include "simulator/engine/decode/value_uses.hpp"

namespace opsweep::sim {
namespace {

class RoleFinder {
 public:
  RoleFinder(const Function& function, const RegisterUse& use, const Invariants& invariants,
             const PureRegions& regions)
      : statements_(function.statements),
        use_(use),
        invariants_(invariants),
        equal_lanes_(find_equal_lanes(function, use, invariants)),
        uses_(function, use, regions),
        roles_(statements_.size()) {}

  std::vector<AccessRole> find() {
    for (uint32_t i = 0; i < statements_.size(); ++i) {
      if (is_load(statements_[i]) && spins(i))
        spin_addresses_.push_back(&statements_[i].operands[1]);
    }
    for (uint32_t i = 0; i < statements_.size(); ++i) {
      const Statement& statement = statements_[i];
      const auto& operands = statement.operands;
      if (is_load(statement)) classify_load(i);
      if (statement.mnemonic() == "st" && operands.size() >= 2) classify_store(i);
      roles_[i].takes_lock = statement.mentions(".cas") && operands.size() >= 4 &&
                             is_zero(operands[2]) && is_constant(operands[3]) &&
                             !is_zero(operands[3]);
    }
    return std::move(roles_);
  }

 private:
  using Form = Operand::Form;

  static bool is_load(const Statement& statement) {
    return statement.mnemonic() == "ld" && statement.operands.size() >= 2 &&
           statement.operands[1].form == Form::address && !statement.mentions(".param");
  }

  bool is_constant(const Operand& operand) const {
    return operand.form != Form::reg || invariants_.registers[operand.index];
  }
  bool is_zero(const Operand& operand) const {
    if (operand.form != Form::reg) return operand.form == Form::integer && operand.value == 0;
    if (!is_constant(operand)) return false;
    const Statement& writer = statements_[use_.writers[operand.index][0]];
    return writer.mnemonic() == "mov" && writer.operands.size() == 2 && is_zero(writer.operands[1]);
  }
  static bool is_same(const Operand& a, const Operand& b) {
    return a.form == b.form && a.index == b.index && a.value == b.value && a.name == b.name &&
           std::ranges::equal(a.parts, b.parts, is_same);
  }

  // Whether an operand has the same value on each trip. Unoptimised code recomputes it in the loop.
  bool is_fixed_in(const Loop& loop, const Operand& operand, int depth = 6) const {
    if (operand.form != Form::reg) {
      return std::ranges::all_of(
          operand.parts, [&](const Operand& part) { return is_fixed_in(loop, part, depth); });
    }
    const auto& writers = use_.writers[operand.index];
    if (std::ranges::none_of(writers, [&](uint32_t i) { return loop.holds(i); })) return true;
    const Statement& writer = statements_[writers[0]];
    return depth > 0 && writers.size() == 1 && writer.mnemonic() != "atom" &&
           std::all_of(writer.operands.begin() + 1, writer.operands.end(),
                       [&](const Operand& source) { return is_fixed_in(loop, source, depth - 1); });
  }

  // Whether a loop repeats this load until its value changes.
  bool spins(uint32_t number) const {
    const Statement& load = statements_[number];
    if (!load.mentions(".volatile") && !load.mentions(".cg") && !load.mentions(".cv")) return false;
    const Loop* loop = uses_.innermost_loop(number);
    if (loop == nullptr) return false;
    const Uses uses = uses_.of_result(load);
    return uses.has(Uses::ends_loop) || ((uses.has(Uses::tested) || !uses.has(Uses::data)) &&
                                         is_fixed_in(*loop, load.operands[1]));
  }

  bool is_computed_from(const Operand& value, const Operand& source, int depth = 6) const {
    if (is_same(value, source)) return true;
    if (value.form != Form::reg || depth == 0 || !use_.is_written_once(value.index)) return false;
    const auto& operands = statements_[use_.writers[value.index][0]].operands;
    return std::any_of(operands.begin() + 1, operands.end(), [&](const Operand& operand) {
      return is_computed_from(operand, source, depth - 1);
    });
  }

  // As in `if (x > *top) atomicMax(top, x)`. The atomic comes before any other, and any barrier.
  bool is_pretest(uint32_t number) const {
    const Operand& loaded = statements_[number].operands[0];
    const Operand* rival = nullptr;
    for (const Statement& later : std::span(statements_).subspan(number + 1)) {
      const std::string_view name = later.mnemonic();
      const auto& operands = later.operands;
      if (name == "setp" && operands.size() >= 3 && rival == nullptr) {
        if (is_computed_from(operands[1], loaded)) rival = &operands[2];
        if (is_computed_from(operands[2], loaded)) rival = &operands[1];
      }
      if (name == "bar" || name == "barrier") return false;
      for (const char* atomic : {"tomicMax", "tomicMin", "tomicCAS"}) {
        if (callee_of(later).find(atomic) != name.npos) return true;
      }
      if (name != "atom" && name != "red") continue;
      if (later.mentions(".cas")) return true;
      const size_t position = name == "atom" ? 2 : 1;
      return (later.mentions(".min") || later.mentions(".max")) && rival != nullptr &&
             position < operands.size() &&
             (is_computed_from(operands[position], *rival) ||
              is_computed_from(*rival, operands[position]));
    }
    return false;
  }

  LoadUse use_of(uint32_t number, Uses uses) const {
    const Operand& address = statements_[number].operands[1];
    // A compiler often copies a loop's first load to before the loop.
    if (std::ranges::any_of(spin_addresses_, [&](const Operand* spin) {
          return spin == &address || (uses.has(Uses::tested) && is_same(*spin, address));
        }))
      return LoadUse::spin;
    if (uses.has(Uses::compared)) return LoadUse::rechecked;
    if (uses.has(Uses::returned) && !uses.has(Uses::data)) return LoadUse::spin;  // for all we know
    if (uses.has(Uses::data | Uses::relayed)) {
      // A status word in global memory may carry its own value.
      const bool may_be_status = uses.has(Uses::tested) && statements_[number].mentions(".global");
      return may_be_status ? LoadUse::test : LoadUse::data;
    }
    return uses.has(Uses::tested) && is_pretest(number) ? LoadUse::pretest : LoadUse::test;
  }

  void classify_load(uint32_t number) {
    const Uses uses = uses_.of_result(statements_[number]);
    AccessRole& role = roles_[number];
    role.use = use_of(number, uses);
    if (uses.has(Uses::unguarded) || !statements_[number].mentions(".global")) return;
    role.guards = uses.guards;
    role.is_shuffled = uses.has(Uses::shuffled);
  }

  void classify_store(uint32_t number) {
    AccessRole& role = roles_[number];
    role.guards = uses_.guard_of(statements_[number]);
    uint8_t equal_lanes = 31;
    bool varies = false;
    for_each_register(statements_[number].operands[1], [&](uint32_t index) {
      equal_lanes &= equal_lanes_[index];
      varies |= !invariants_.registers[index];
    });
    role.equal_lanes = varies ? equal_lanes : 0;
  }

  const std::vector<Statement>& statements_;
  const RegisterUse& use_;
  const Invariants& invariants_;
  std::vector<uint8_t> equal_lanes_;
  ValueUses uses_;
  std::vector<const Operand*> spin_addresses_;
  std::vector<AccessRole> roles_;
};

}  // namespace

std::vector<AccessRole> find_access_roles(const Function& function, const RegisterUse& use,
                                          const Invariants& invariants,
                                          const PureRegions& regions) {
  return RoleFinder(function, use, invariants, regions).find();
}

void allow_shared_copies(const Function& function, std::vector<AccessRole>& roles) {
  for (size_t i = 0; i < roles.size(); ++i) {
    if (function.statements[i].opcode.starts_with("st.shared")) roles[i].equal_lanes = 31;
  }
}

}  // namespace opsweep::sim
