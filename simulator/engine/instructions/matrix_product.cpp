// The arithmetic of mma and wmma.mma. The manual leaves the order and the rounding of a float sum
// open, so here it is exact and rounded once. Only f64 is said to round like a chain of fma.
#include <bit>

#include "simulator/engine/instructions/exact_sum.hpp"
#include "simulator/engine/instructions/float_steps.hpp"
#include "simulator/engine/instructions/fragment.hpp"

namespace opsweep::sim {
namespace {

constexpr size_t max_cells = size_t{32} * 16;
constexpr size_t max_float_terms = 16 + 1;

// Stored line by line (see Cell). A double holds any element, and any integer sum, exactly.
using Matrix = std::array<double, max_cells>;

double value_of(uint32_t bits, Type type, MatrixRole role) {
  switch (type) {
    case Type::u8: return uint8_t(bits);
    case Type::s8: return int8_t(bits);
    case Type::s32: return int32_t(bits);
    case Type::f16: return F16::widen(bits);
    case Type::bf16: return Bf16::widen(bits);
    default: return f32_of(role == MatrixRole::accumulator ? bits : bits & tf32_bits);
  }
}

uint32_t result_bits(double sum, const MatrixProduct& product) {
  if (product.d == Type::f16) return F16::narrow(round_to_odd(sum));
  if (product.d == Type::f32) return bits_of(canonical(float(sum)));
  return int64_t(product.saturates ? std::clamp<double>(sum, INT32_MIN, INT32_MAX) : sum);
}

// Calls visit(lane, register, bit within it, position in the Matrix) for each element.
template <class Visit>
void for_each_element(const Fragment& fragment, Visit visit) {
  const unsigned per_register = fragment.per_register();
  for (unsigned number = 0; number < fragment.registers(); ++number) {
    for (unsigned part = 0; part < per_register; ++part) {
      const Cell first = fragment.cell(0, number * per_register + part);
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        visit(
            lane, number, part * 8 * size_of(fragment.type()),
            (first.line + lane / 4) * fragment.length() + first.along + lane % 4 * fragment.run());
      }
    }
  }
}

// Moves `slots` past the matrix's registers.
void read_matrix(const Warp& warp, const Slot*& slots, MatrixShape shape, MatrixRole role,
                 Type type, Matrix& matrix) {
  const Fragment fragment(shape, role, type);
  for_each_element(fragment, [&](unsigned lane, unsigned number, unsigned bit, unsigned at) {
    matrix[at] = is_wide(type)
                     ? warp.row<double>(slots[number])[lane]
                     : value_of(warp.row<uint32_t>(slots[number])[lane] >> bit, type, role);
  });
  slots += fragment.registers();
}

void write_result(const Warp& warp, const Slot* slots, const MatrixProduct& product,
                  const Matrix& matrix) {
  const Fragment fragment(product.shape, MatrixRole::accumulator, product.d);
  for_each_element(fragment, [&](unsigned lane, unsigned number, unsigned bit, unsigned at) {
    if (is_wide(product.d)) {
      warp.row<double>(slots[number])[lane] = matrix[at];
    } else {
      uint32_t& word = warp.row<uint32_t>(slots[number])[lane];
      word = (bit == 0 ? 0 : word) | result_bits(matrix[at], product) << bit;
    }
  });
}

double fused_dot(const double* a, const double* b, unsigned count, double sum) {
  for (unsigned i = 0; i < count; ++i) sum = std::fma(a[i], b[i], sum);
  return sum;
}

// The products are exact in a double. Their plain sum nearly always is too, so try that first.
double exact_dot(const double* a, const double* b, unsigned count, double start) {
  double sum = start;
  double total_error = 0;
  for (unsigned i = 0; i < count; ++i) {
    const double before = std::exchange(sum, sum + a[i] * b[i]);
    total_error += std::fabs(addition_error(before, a[i] * b[i], sum));
  }
  if (total_error == 0 || !std::isfinite(sum)) return sum;
  ExactSum<max_float_terms> exact;
  exact.add(start);
  for (unsigned i = 0; i < count; ++i) exact.add(a[i] * b[i]);
  return exact.to_odd();
}

// slots[1] holds the MatrixProduct. The operand list has the registers of A, B, C and D.
void multiply(Warp& warp, const Instruction& instruction, LaneMask /*lanes*/) {
  const auto product = std::bit_cast<MatrixProduct>(*warp.row<uint64_t>(instruction.slots[1]));
  const MatrixShape shape = product.shape;
  const Slot* slots = warp.launch().program().operand_lists[instruction.immediate].data();
  Matrix a;
  Matrix b;
  Matrix sums;
  read_matrix(warp, slots, shape, MatrixRole::a, product.a, a);
  read_matrix(warp, slots, shape, MatrixRole::b, product.b, b);
  read_matrix(warp, slots, shape, MatrixRole::accumulator, product.c, sums);
  const auto dot = is_wide(product.d) ? fused_dot : exact_dot;
  for (size_t row = 0; row < shape.m; ++row) {
    for (size_t column = 0; column < shape.n; ++column) {
      double& sum = sums[row * shape.n + column];
      sum = dot(&a[row * shape.k], &b[column * shape.k], shape.k, sum);
    }
  }
  write_result(warp, slots, product, sums);
}

bool types_agree(const MatrixProduct& product) {
  const auto both_accumulators_are = [&](Type one, Type other) {
    return (product.c == one || product.c == other) && (product.d == one || product.d == other);
  };
  if (product.a == Type::s8 || product.a == Type::u8) {
    return (product.b == Type::s8 || product.b == Type::u8) &&
           both_accumulators_are(Type::s32, Type::s32);
  }
  if (product.a != product.b || product.saturates) return false;
  if (product.a == Type::f64) return both_accumulators_are(Type::f64, Type::f64);
  return both_accumulators_are(Type::f32, product.a == Type::f16 ? Type::f16 : Type::f32);
}

}  // namespace

void emit_matrix_product(Decoder& decoder, const MatrixProduct& product, size_t padded_to) {
  decoder.require(types_agree(product));
  sync_full_warp(decoder, false);
  if (is_float(product.d))
    decoder.emit_diagnostic(FindingKind::approximate, decoder.statement().opcode);

  std::vector<Slot> slots;
  const auto add_sources = [&](size_t position, MatrixRole role, Type type, size_t written) {
    const Fragment fragment(product.shape, role, type);
    const size_t count = fragment.registers();
    for (const Operand& part :
         vector_parts(decoder, position, std::max(count, written)).first(count))
      slots.push_back(decoder.source(part, fragment.register_type()));
  };
  add_sources(1, MatrixRole::a, product.a, padded_to);
  add_sources(2, MatrixRole::b, product.b, padded_to);
  add_sources(3, MatrixRole::accumulator, product.c, 0);

  const Fragment result(product.shape, MatrixRole::accumulator, product.d);
  for (const Operand& part : vector_parts(decoder, 0, result.registers())) {
    if (part.form != Operand::Form::reg ||
        size_of(decoder.state().function.registers[part.index]) != size_of(result.register_type()))
      decoder.reject("a destination of this form");
    slots.push_back(decoder.source(part, result.register_type()));
  }

  const auto rounding = is_wide(product.d) ? take_rounding(decoder) : std::nullopt;
  apply_rounded(decoder, multiply, rounding.value_or(Rounding::nearest),
                std::array{decoder.constant(std::bit_cast<uint64_t>(product), Type::b64)});
  Program& program = decoder.linker().program();
  program.code.back().immediate = program.operand_lists.size();
  program.operand_lists.push_back(std::move(slots));
}

}  // namespace opsweep::sim
