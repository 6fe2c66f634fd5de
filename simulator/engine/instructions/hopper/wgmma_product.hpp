// One warp's part of a wgmma: 16 rows of the result.
#pragma once

#include "simulator/engine/instructions/fragment.hpp"
#include "simulator/engine/instructions/hopper/operands.hpp"

namespace opsweep::sim {

// It is the constant in slots[0]. slots[1] and slots[2] have the descriptors of A and B, and
// slots[3] says whether to add to D. The operand list has D's registers, and then any of A's.
struct WgmmaForm {
  uint8_t n_eighths;
  Type d;
  Type a;  // b8 stands for eight values of .b1
  Type b;
  bool saturates;
  bool negates;
  uint8_t transposed;  // a bit for A, and one for B
  bool has_a_in_registers;

  unsigned n() const { return 8U * n_eighths; }
  unsigned result_registers() const { return n() * size_of(d) / 8; }
};

inline WgmmaForm wgmma_form(const Warp& warp, const Instruction& instruction) {
  return std::bit_cast<WgmmaForm>(*warp.row<uint64_t>(instruction.slots[0]));
}

// Some lines of A or B in shared memory. A line is a row of A or a column of B, and has 32 bytes.
class SharedMatrix {
 public:
  // Stops the launch if the descriptor leads outside shared memory.
  SharedMatrix(const Issuer& issuer, uint64_t descriptor, unsigned first_line, unsigned lines,
               bool is_transposed);

  // Each is of 16 bytes.
  std::span<const ByteRange> chunks() const { return chunks_; }
  const Span* span() const { return span_; }
  PatternOffset off_pattern() const { return off_pattern_; }
  // Copies the lines, one after another, from a block's shared memory or from its shadow.
  void gather(const std::byte* shared, std::byte* to) const;
  CellPlaces cell_places(const std::byte* shared, unsigned first_line, unsigned lines,
                         Type type) const;

 private:
  std::vector<ByteRange> chunks_;
  const Span* span_;
  PatternOffset off_pattern_;
  bool is_transposed_;
};

class WgmmaProduct final : public AsyncWork {
 public:
  explicit WgmmaProduct(const Issuer& issuer);

  const std::optional<SharedMatrix>& a() const { return a_; }
  const SharedMatrix& b() const { return b_; }
  void finish() override;

 private:
  struct Lines;

  Lines gather(const std::byte* shared) const;
  void notice_garbage() const;
  bool has_garbage_in_registers() const;
  void notify_product(const MatrixProduct& product, unsigned first_column, const Slot* results,
                      bool is_done) const;
  void multiply(const Lines& lines) const;
  template <class T>
  void multiply_as(const Lines& lines) const;

  Warp& warp_;
  const Instruction& instruction_;
  WgmmaForm form_;
  std::span<const Slot> slots_;
  bool adds_;
  std::optional<SharedMatrix> a_;
  SharedMatrix b_;
};

}  // namespace opsweep::sim
