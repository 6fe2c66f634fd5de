// Which statements of a function feed which, wherever they stand.
#pragma once

#include <vector>

#include "simulator/engine/decode/analysis.hpp"

namespace opsweep::sim {

inline bool sets_constant(const Statement& statement) {
  if (statement.mnemonic() != "mov" || statement.operands.size() != 2) return false;
  using Form = Operand::Form;
  const Form form = statement.operands[1].form;
  return form == Form::integer || form == Form::f32 || form == Form::f64;
}

// The lists hold statements, and the first two are by statement.
struct DataFlow {
  explicit DataFlow(const Function& function)
      : writers(find_register_use(function, FlowGraph(function)).writers) {
    const std::vector<Statement>& statements = function.statements;
    sources.resize(statements.size());
    readers.resize(statements.size());
    for (uint32_t number = 0; number < statements.size(); ++number) {
      for_each_source(statements[number], [&](uint32_t index) {
        for (const uint32_t writer : writers[index]) {
          sources[number].push_back(writer);
          readers[writer].push_back(number);
        }
      });
    }
  }

  IndexLists sources;
  IndexLists readers;
  IndexLists writers;  // by register
};

// Marks `pending`, and whatever `edges` lead to from there, as far as `follows(from, to)` allows.
template <class Follows>
std::vector<bool> reachable(std::vector<uint32_t> pending, const IndexLists& edges,
                            const Follows& follows) {
  std::vector<bool> marked(edges.size());
  while (!pending.empty()) {
    const uint32_t from = pending.back();
    pending.pop_back();
    if (marked[from]) continue;
    marked[from] = true;
    for (const uint32_t to : edges[from]) {
      if (follows(from, to)) pending.push_back(to);
    }
  }
  return marked;
}

}  // namespace opsweep::sim
