// Where each register's value may end up, through the function's arithmetic but not through memory.
#pragma once

#include <optional>

#include "simulator/engine/decode/analysis.hpp"

namespace opsweep::sim {

struct Uses {
  enum Flag : uint8_t {
    data = 1,        // stored, or used as an address
    relayed = 2,     // returned, or stored outside global memory, with no arithmetic on the way
    tested = 4,      // in a branch or a guard
    ends_loop = 8,   // in a branch that repeats or leaves a loop
    compared = 16,   // as the value that a compare-and-swap expects
    returned = 32,   // with `relayed`
    unguarded = 64,  // anywhere but in a store that has a guard
    shuffled = 128,
  };

  uint8_t flags = 0;
  uint32_t guards = 0;  // see AccessRole

  bool has(unsigned any) const { return (flags & any) != 0; }
  // Returns whether anything was new.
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

// The function that a statement calls by name, or "".
std::string_view callee_of(const Statement& statement);

class ValueUses {
 public:
  ValueUses(const Function& function, const RegisterUse& use, const PureRegions& regions);

  Uses of_result(const Statement& statement) const;
  // The bit of a store's guard, or 0.
  uint32_t guard_of(const Statement& store) const;
  const Loop* innermost_loop(uint32_t statement) const;

 private:
  void add(const Operand& operand, unsigned flags, uint32_t guards = 0);
  void add_direct_use(uint32_t number, const Operand& operand, unsigned flags);
  void add_direct_uses(uint32_t number);
  void add_store(uint32_t number);
  std::optional<uint32_t> nearest_call(uint32_t number, int step) const;
  bool holds_constant(uint32_t number, const Operand& operand) const;
  void pass_to_sources(uint32_t number, Uses uses);

  const Function& function_;
  const RegisterUse& use_;
  std::vector<bool> block_starts_;
  std::vector<Loop> loops_;
  std::vector<const PureRegion*> region_of_;  // by statement: the one that it is in, or opens
  IndexLists deciders_;            // by register: those that steer the pure regions that write it
  std::vector<Uses> uses_;         // by register
  std::vector<uint32_t> changed_;  // registers whose uses are still to be passed on
  std::map<std::pair<uint32_t, bool>, uint32_t> guard_bits_;
};

}  // namespace opsweep::sim
