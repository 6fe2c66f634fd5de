// How a matrix is spread over a warp's registers, and the steps that matrix instructions share.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>

#include "simulator/engine/decode/decoder.hpp"

namespace opsweep::sim {

// D (m by n) = A (m by k) * B (k by n) + C
struct MatrixShape {
  uint8_t m;
  uint8_t n;
  uint8_t k;

  bool operator==(const MatrixShape&) const = default;
};

enum class MatrixRole : uint8_t { a, b, accumulator };

// A line is a column of B, or a row of any other matrix.
struct Cell {
  unsigned line;
  unsigned along;
};

// Four lanes share a line, and each holds a run of neighbours in it. So the warp holds a patch of
// 8 lines by 4 runs at a time, and a lane's fragment has one run from each patch. The manual's
// layouts for mma are all of this kind. It leaves those of wmma open, and here they are the
// fragments of the mma tiles that make up the matrix, one after another.
class Fragment {
 public:
  // A multiplicand of type f32 is a tf32.
  Fragment(MatrixShape shape, MatrixRole role, Type type)
      : type_(type),
        lines_(role == MatrixRole::b ? shape.n : shape.m),
        length_(role == MatrixRole::accumulator ? shape.n : shape.k),
        run_(role == MatrixRole::accumulator ? 2 : per_register()),
        patches_high_(role == MatrixRole::b || lines_ == 8 ? 1 : 2) {}

  Type type() const { return type_; }
  Type register_type() const { return is_wide(type_) ? Type::b64 : Type::b32; }
  unsigned lines() const { return lines_; }
  unsigned length() const { return length_; }
  unsigned run() const { return run_; }
  unsigned per_register() const { return std::max(4 / size_of(type_), 1U); }
  unsigned registers() const { return lines_ * length_ / warp_size / per_register(); }

  Cell cell(unsigned lane, unsigned element) const {
    const unsigned patch = element / run_;
    const unsigned patches_long = length_ / (4 * run_);
    const unsigned tile = patch / patches_high_ / patches_long;
    return {(tile * patches_high_ + patch % patches_high_) * 8 + lane / 4,
            (patch / patches_high_ % patches_long * 4 + lane % 4) * run_ + element % run_};
  }

 private:
  Type type_;
  unsigned lines_;
  unsigned length_;
  unsigned run_;
  unsigned patches_high_;  // in one tile
};

// Takes the type of A or of B, which may differ. A is named first.
Type take_multiplicand_type(Decoder& decoder, bool is_a);
// Takes the first of `shapes` that the statement names, as in .m16n8k8.
MatrixShape take_shape(Decoder& decoder, std::initializer_list<MatrixShape> shapes);

// The parts of a vector operand that must have `count` of them.
std::span<const Operand> vector_parts(Decoder& decoder, size_t position, size_t count);

// Takes .sync.aligned and waits for the whole warp. The steps after it run with all 32 lanes.
void sync_full_warp(Decoder& decoder, bool orders_memory);

// Each lane's address within `space`, as a wide row.
struct Addresses {
  Space space;
  Slot row;
};
Addresses take_addresses(Decoder& decoder, size_t position);

Slot emit_load(Decoder& decoder, Addresses from, Type type);
void emit_store(Decoder& decoder, Addresses to, Type type, Slot value);

// D = A * B + C. It reads all its sources before it writes D.
struct MatrixProduct {
  MatrixShape shape;
  Type d;
  Type a;
  Type b;
  Type c;
  bool saturates;
};

// Where each cell of a matrix lies on the host, line by line.
using CellPlaces = std::vector<const std::byte*>;
// It moves `slots` past the matrix.
CellPlaces cell_places(const Warp& warp, const Slot*& slots, const Fragment& fragment);

struct ProductEvent {
  const Warp& warp;
  const Instruction& instruction;
  std::string_view mnemonic;
  MatrixProduct product;
  CellPlaces a, b, c, d;  // `c` is empty where nothing is added
};

// Decodes operands 0 to 3. The fragments of A and B may be repeated to fill `padded_to` registers.
void emit_matrix_product(Decoder& decoder, const MatrixProduct& product, size_t padded_to = 0);

}  // namespace opsweep::sim
