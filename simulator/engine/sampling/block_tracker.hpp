// Serves the accesses of one block after another to sparse memory, and decides whether each block
// computed what it would have if no other had been skipped.
#pragma once

#include <map>
#include <set>

#include "simulator/engine/sampling/sample.hpp"
#include "simulator/engine/sampling/wrap_detector.hpp"

namespace opsweep::sim {

// Stops a block that cannot usefully go on.
struct Abandoned : std::exception {};

// The positions (see SparseBytes::position_of) that a block went between.
struct PositionRange {
  uint64_t begin = UINT64_MAX;
  uint64_t end = 0;
  uint8_t site = 0;  // of the store that reached `end`
};

struct BlockRecord {
  std::map<const Span*, PositionRange> ranges;  // of stores to sparse memory, and maybe of loads
  uint64_t cost = 0;                            // in steps, with some more for each access
  // It ran to its end, and used no value that a skipped block could have changed.
  bool is_exact = true;

  // Only the addresses of a block that is not exact are of any use, so it gets less of a budget.
  uint64_t charge(uint64_t more_steps = 0) const {
    return (cost + more_steps) * (is_exact ? 1 : 4);
  }
};

class BlockTracker final : public Observer, public SparseResolver, public FindingSink {
 public:
  // `lines` is how many the device's memory holds already.
  BlockTracker(const Program& program, Sample& sample, FindingSink& sink, uint64_t lines)
      : program_(program), sample_(sample), sink_(sink), wraps_(program), lines_(lines) {}

  // From now on a block's ranges include its loads from repeated inputs.
  void follow_loads() { follows_loads_ = true; }
  // A block is stopped once its charge is above this.
  void limit_cost(uint64_t limit) { limit_ = limit; }

  // Of the block that has just ended, or that was stopped after so many steps.
  BlockRecord take_record();
  BlockRecord abandon(uint64_t steps);

  // Whether a fault that stopped the block would have happened with every block run.
  bool is_real(const Fault& fault) const;

  bool found_wrap() const { return found_wrap_; }
  bool dropped_stores() const { return !thinned_.empty(); }
  // All the global memory that the launch has stored to.
  const std::set<const Span*>& written() const { return written_; }

  void on_block_start(const Block& block) override;
  void on_block_end(const Block& block) override { record_.cost += block.steps(); }
  void on_access(const Access& access) override;
  void on_undefined(const UndefinedEvent& event) override;
  Storage locate(const Access& access, int32_t* offsets) override;
  void report(const Finding& finding) override;

 private:
  // A load that lies within so many bytes is read in one piece.
  static constexpr size_t buffer_bytes = 1024;

  Storage gather(const Access& access, int32_t* offsets);
  Storage scatter(const Access& access, int32_t* offsets);
  uint32_t line_for(const Span& span, uint64_t offset);
  uint8_t site_of(const Access& access);
  void check_wrap(const Access& access);

  const Program& program_;
  Sample& sample_;
  FindingSink& sink_;
  WrapDetector wraps_;
  uint64_t lines_;
  bool is_alone_ = false;  // the launch has one block
  bool follows_loads_ = false;
  bool found_wrap_ = false;
  std::set<const Span*> written_;
  std::set<const Span*> read_;     // of the sparse spans that are not inputs
  std::set<const Span*> thinned_;  // those of which some stores were dropped
  std::map<const Instruction*, uint8_t> sites_;
  alignas(64) std::array<std::array<std::byte, buffer_bytes>, 2> buffers_{};  // and its shadow

  // The current block.
  BlockRecord record_;
  uint64_t limit_ = 0;
  uint64_t visitor_ = 0;
  bool may_be_astray_ = false;  // it may have taken a path that it would not otherwise take
  std::vector<std::pair<SparseBytes*, uint32_t>> stored_lines_;
};

}  // namespace opsweep::sim
