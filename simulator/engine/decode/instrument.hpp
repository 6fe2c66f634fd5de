// Extra instructions that tell what a kernel did, and change nothing in it.
#pragma once

#include "simulator/engine/decode/linker.hpp"

namespace opsweep::sim {

class Instrumenter {
 public:
  Instrumenter(Linker& linker, FunctionState& state, const FlowGraph& graph,
               bool traces_comparisons);

  // Emits what goes before this statement's own instructions. Throws Unsimulated.
  void before(uint32_t number);

  // The statement's Origin::select_side.
  uint32_t side_of(uint32_t number) const { return sides_[number]; }

 private:
  void find_varying_registers();
  void find_select_sides(const FlowGraph& graph);
  bool is_uniform(const Operand& operand) const;
  void mark_sides(uint32_t number);
  void trace(uint32_t number);

  Linker& linker_;
  FunctionState& state_;
  const bool traces_;
  std::vector<bool> varying_;    // by register: it depends on the thread, or on a tensor's values
  std::vector<uint32_t> sides_;  // by statement
  std::map<uint32_t, std::array<uint32_t, 2>> selects_;  // the two sides of each selp that has any
};

}  // namespace opsweep::sim
