// Follows each NaN and infinity from the instruction that made it, through registers and memory.
#pragma once

#include <optional>

#include "simulator/engine/machine/warp.hpp"
#include "simulator/engine/non_finite/moves.hpp"
#include "simulator/engine/non_finite/products.hpp"

namespace opsweep::sim {

// It watches all the launches and copies of one case, on one thread.
class NonFiniteTrace final : public Observer {
 public:
  // The instruction behind the NaN or infinity that has this byte, if one made it.
  std::optional<Finding> origin_at(const std::byte* place) const;

  void on_launch_end(const Launch& launch) override;
  void on_block_start(const Block& block) override;
  void on_access(const Access& access) override;
  void on_statement(const Warp& warp, const Instruction& marker, LaneMask lanes,
                    bool is_done) override;
  void on_product(const ProductEvent& event, bool is_done) override;
  void on_bytes_copied(const std::byte* to, const std::byte* from, size_t bytes) override;
  void on_reduction(const ReductionEvent& event) override;

 private:
  struct Lane {
    const TracedStatement* statement = nullptr;  // that it is in
    std::vector<TaggedBits> sources;             // as they were before that
    std::vector<Tag> loaded;                     // by byte
    size_t stored_bytes = 0;
    std::function<void()> after_atomic;
    std::map<uint64_t, Tags> passed;  // by bits: the arguments and results of calls have no address
    bool is_passing = false;          // it has loaded nothing since it stored the last of those
  };
  using Lanes = std::array<Lane, warp_size>;

  // One lane, at the end of a statement.
  struct Step {
    const Warp& warp;
    const Instruction& marker;
    unsigned lane;
    const Lanes& lanes;
    const TracedStatement& statement;

    const Lane& own() const { return lanes[lane]; }
    Finding finding(std::string message) const {
      return warp.finding(marker, lane, FindingKind::non_finite, std::move(message));
    }
  };

  Lanes& lanes_of(const Warp& warp);
  void use_in_launch(const std::byte* first, size_t bytes);
  TaggedBits read_register(const Warp& warp, const TracedOperand& operand, unsigned lane) const;
  void watch_atomic(const Access& access, unsigned lane, Lane& own);
  void tag_overflow(Type type, const std::byte* sum, uint64_t before, uint64_t term,
                    const std::function<Finding(std::string)>& describe);
  Tags result_tags(const Step& step, size_t position);
  Tags selected_tags(const Step& step, uint64_t bits);
  Tags shuffled_tags(const Step& step) const;
  Tag computed_tag(const Step& step, uint64_t bits, unsigned half);

  Origins origins_;
  std::map<const Warp*, Lanes> warps_;
  std::map<const std::byte*, size_t> launch_memory_;  // registers and shared memory
  std::optional<TaggedProduct> product_;              // that is being computed
};

}  // namespace opsweep::sim
