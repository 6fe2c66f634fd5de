// The bytes that one bulk copy or st.async moves into one block, or into global memory.
#pragma once

#include "simulator/engine/instructions/hopper/operands.hpp"
#include "simulator/engine/instructions/reduction.hpp"

namespace opsweep::sim {

class AsyncTransfer final : public AsyncWork {
 public:
  struct Piece {
    Storage from;  // null for `constant`
    Storage to;
    uint32_t bytes;
  };

  explicit AsyncTransfer(const Issuer& issuer);

  void read_sources() override;
  void finish() override;

  // Has it signal this barrier when it lands, and tells the observers so.
  void signal(const Issuer& issuer, Mbarrier& signalled);

  // See Observer::on_bytes_copied.
  void note_copy(const std::byte* to, const std::byte* from, size_t bytes) const {
    if (site_) launch_.notify(&Observer::on_bytes_copied, to, from, bytes);
  }

  std::vector<Piece> pieces;
  std::array<std::byte, 16> constant{};  // a fill, or what st.async stores
  std::array<std::byte, 16> constant_shadow{};
  Reduction reduction = Reduction::exchange;
  Type type = Type::b8;  // of a reduction
  bool rounds_to_tf32 = false;
  std::shared_ptr<Completion> completion = std::make_shared<Completion>();

 private:
  void write(Storage from, const Piece& piece) const;

  const Launch& launch_;
  std::optional<Finding> site_;  // if values are traced; its thread may exit before it lands
  Mbarrier* barrier_ = nullptr;
  std::vector<std::byte> values_;  // once they have been read, followed by their shadow
  bool is_read_ = false;
  bool is_finished_ = false;
};

}  // namespace opsweep::sim
