// PTX spells a flag and the data that it guards alike, as volatile accesses. What a function does
// with a loaded value tells them apart.
#include <algorithm>
#include <span>

#include "simulator/engine/decode/analysis.hpp"

namespace opsweep::sim {
namespace {

// Where a register's value, or one that is computed from it, may end up.
struct Uses {
  enum Flag : uint8_t {
    data = 1,        // stored, or used as an address
    tested = 2,      // in a branch or a guard
    ends_loop = 4,   // in a branch that repeats or leaves a loop
    compared = 8,    // as the value that a compare-and-swap expects
    unknown = 16,    // passed to or returned from a function
    unguarded = 32,  // anywhere but in a store that has a guard
    shuffled = 64,
  };

  uint8_t flags = 0;
  uint32_t guards = 0;  // see AccessRole

  bool has(unsigned any) const { return (flags & any) != 0; }
  bool add(Uses more) {
    const bool grows = (more.flags & ~flags) != 0 || (more.guards & ~guards) != 0;
    flags |= more.flags;
    guards |= more.guards;
    return grows;
  }
};

// The statements from a backward branch's target to the branch.
struct Loop {
  uint32_t first;
  uint32_t last;

  bool holds(uint32_t statement) const { return statement >= first && statement <= last; }
};

bool has_modifier(const Statement& statement, std::string_view modifier) {
  return statement.opcode.find(modifier) != std::string::npos;
}

class RoleFinder {
 public:
  RoleFinder(const Function& function, const RegisterUse& use, const Invariants& invariants)
      : statements_(function.statements),
        use_(use),
        invariants_(invariants),
        equal_lanes_(find_equal_lanes(function, use, invariants)),
        uses_(function.registers.size()),
        roles_(statements_.size()) {
    for (uint32_t i = 0; i < statements_.size(); ++i) {
      if (const auto target = target_of(statements_[i]); target && *target <= i)
        loops_.push_back({*target, i});
    }
  }

  std::vector<AccessRole> find() {
    for (uint32_t i = 0; i < statements_.size(); ++i) add_direct_uses(i);
    propagate();
    for (uint32_t i = 0; i < statements_.size(); ++i) {
      if (is_load(statements_[i]) && spins(i))
        spin_addresses_.push_back(&statements_[i].operands[1]);
    }
    for (uint32_t i = 0; i < statements_.size(); ++i) {
      if (is_load(statements_[i])) classify_load(i);
    }
    return std::move(roles_);
  }

 private:
  using Form = Operand::Form;

  static std::optional<uint32_t> target_of(const Statement& statement) {
    const bool branches = statement.mnemonic() == "bra" && statement.operands.size() == 1 &&
                          statement.operands[0].form == Form::label;
    return branches ? std::optional(statement.operands[0].index) : std::nullopt;
  }

  static bool is_load(const Statement& statement) {
    return statement.mnemonic() == "ld" && statement.operands.size() >= 2 &&
           statement.operands[1].form == Form::address && !has_modifier(statement, ".param");
  }

  const Loop* innermost_loop(uint32_t statement) const {
    const Loop* best = nullptr;
    for (const Loop& loop : loops_) {
      if (loop.holds(statement) && (best == nullptr || loop.first >= best->first)) best = &loop;
    }
    return best;
  }

  void add(const Operand& operand, Uses more) {
    for_each_register(operand, [&](uint32_t index) { add(index, more); });
  }
  void add(uint32_t index, Uses more) {
    if (uses_[index].add(more)) changed_.push_back(index);
  }

  void add_direct_uses(uint32_t number) {
    const Statement& statement = statements_[number];
    const auto& operands = statement.operands;
    const std::string_view name = statement.mnemonic();
    constexpr Uses as_data{Uses::data | Uses::unguarded};
    for (const Operand& operand : operands) {
      if (operand.form == Form::address) add(operand, as_data);
    }
    if (statement.guard) {
      const Loop* loop = innermost_loop(number);
      const auto target = target_of(statement);
      const bool ends_loop =
          loop != nullptr && target &&
          (*target <= number || *target > loop->last || number + 1 == loop->last);
      add(*statement.guard,
          {uint8_t(Uses::tested | Uses::unguarded | (ends_loop ? Uses::ends_loop : 0))});
    }
    if (name == "call" || (name == "st" && has_modifier(statement, ".param"))) {
      for (const Operand& operand : operands) add(operand, {Uses::unknown | Uses::unguarded});
    } else if (name == "st" && operands.size() >= 2) {
      add_store(statement, roles_[number]);
    } else if (name == "atom" && has_modifier(statement, ".cas") && operands.size() >= 4) {
      add(operands[2], {Uses::compared | Uses::unguarded});
      add(operands[3], as_data);
      roles_[number].takes_lock = is_constant(operands[2]) && !is_same(operands[2], operands[3]);
    } else if (name == "atom" || !has_result(statement)) {
      for_each_source(statement, [&](uint32_t index) { add(index, as_data); });
    }
  }

  void add_store(const Statement& store, AccessRole& role) {
    if (store.guard) {
      const auto [entry, is_new] = guard_bits_.try_emplace(
          {store.guard->index, store.guard->negated}, guard_bits_.size() % 32);
      role.guards = uint32_t{1} << entry->second;
    }
    add(store.operands[1],
        {uint8_t(Uses::data | (store.guard ? 0 : Uses::unguarded)), role.guards});
    role.equal_lanes = 31;
    bool is_constant = true;
    for_each_register(store.operands[1], [&](uint32_t index) {
      role.equal_lanes &= equal_lanes_[index];
      is_constant &= invariants_.registers[index];
    });
    if (is_constant) role.equal_lanes = 0;
  }

  // From each register to the sources of the statements that compute it. Memory is not followed.
  void propagate() {
    while (!changed_.empty()) {
      const uint32_t index = changed_.back();
      changed_.pop_back();
      for (const uint32_t number : use_.writers[index]) {
        const Statement& statement = statements_[number];
        const std::string_view name = statement.mnemonic();
        if (name == "ld" || name == "atom") continue;
        Uses passed = uses_[index];
        if (name == "shfl" || name == "vote" || name == "redux" || name == "match" || name == "mma")
          passed.flags |= Uses::shuffled;
        if (name == "bar" || name == "barrier") passed.flags |= Uses::unguarded;
        for_each_source(statement, [&](uint32_t source) { add(source, passed); });
      }
    }
  }

  Uses uses_of(const Statement& load) const {
    Uses all;
    for_each_result(load, [&](uint32_t index) { all.add(uses_[index]); });
    return all;
  }

  bool is_constant(const Operand& operand) const {
    return operand.form != Form::reg || invariants_.registers[operand.index];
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
    if (!has_modifier(load, ".volatile") && !has_modifier(load, ".cg") &&
        !has_modifier(load, ".cv"))
      return false;
    const Loop* loop = innermost_loop(number);
    return loop != nullptr &&
           (uses_of(load).has(Uses::ends_loop) || is_fixed_in(*loop, load.operands[1]));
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
      if (name == "call") return true;
      if (name != "atom" && name != "red") continue;
      if (has_modifier(later, ".cas")) return true;
      const size_t position = name == "atom" ? 2 : 1;
      return (has_modifier(later, ".min") || has_modifier(later, ".max")) && rival != nullptr &&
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
    if (uses.has(Uses::compared | Uses::unknown)) return LoadUse::rechecked;
    if (uses.has(Uses::data)) return LoadUse::data;
    return uses.has(Uses::tested) && is_pretest(number) ? LoadUse::pretest : LoadUse::test;
  }

  void classify_load(uint32_t number) {
    const Uses uses = uses_of(statements_[number]);
    AccessRole& role = roles_[number];
    role.use = use_of(number, uses);
    if (uses.has(Uses::unguarded) || !has_modifier(statements_[number], ".global")) return;
    role.guards = uses.guards;
    role.is_shuffled = uses.has(Uses::shuffled);
  }

  const std::vector<Statement>& statements_;
  const RegisterUse& use_;
  const Invariants& invariants_;
  std::vector<uint8_t> equal_lanes_;
  std::vector<Loop> loops_;
  std::vector<Uses> uses_;         // by register
  std::vector<uint32_t> changed_;  // registers whose uses are still to be passed on
  std::map<std::pair<uint32_t, bool>, unsigned> guard_bits_;
  std::vector<const Operand*> spin_addresses_;
  std::vector<AccessRole> roles_;
};

}  // namespace

std::vector<AccessRole> find_access_roles(const Function& function, const RegisterUse& use,
                                          const Invariants& invariants) {
  return RoleFinder(function, use, invariants).find();
}

}  // namespace opsweep::sim
