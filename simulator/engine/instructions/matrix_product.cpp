// The operands and the arithmetic of mma and wmma.mma. tensor_core.hpp adds up the narrow floats.
// An integer sum is exact, and the manual says that f64 rounds like a chain of fma.
#include <bit>

#include "simulator/engine/instructions/float_steps.hpp"
#include "simulator/engine/instructions/fragment_values.hpp"

namespace opsweep::sim {
namespace {

void accumulate(const Warp& warp, const MatrixProduct& product, const Tile<float>& a,
                const Tile<float>& b, Tile<float>& sums) {
  const Architecture& architecture = warp.launch().context().architecture;
  if (is_fp8(product.a) && product.d == Type::f16 && architecture.emulates_fp8_mma())
    return tensor_core::accumulate_as_f16(architecture.tensor_core, product.shape, a, b, sums);
  tensor_core::accumulate(architecture.tensor_core, product, a, b, sums);
}

void accumulate(const Warp& /*warp*/, const MatrixProduct& product, const Tile<double>& a,
                const Tile<double>& b, Tile<double>& sums) {
  accumulate_exactly(product.shape, a, b, sums);
}

[[gnu::noinline]] void notify_product(const Warp& warp, const Instruction& instruction,
                                      const MatrixProduct& product, bool is_done) {
  const Slot* slots = warp.launch().program().operand_lists[instruction.immediate].data();
  const auto next = [&](MatrixRole role, Type type) {
    return cell_places(warp, slots, {product.shape, role, type});
  };
  const ProductEvent event{warp,
                           instruction,
                           "mma",
                           product,
                           next(MatrixRole::a, product.a),
                           next(MatrixRole::b, product.b),
                           next(MatrixRole::accumulator, product.c),
                           next(MatrixRole::accumulator, product.d)};
  warp.launch().notify(&Observer::on_product, event, is_done);
}

// slots[1] holds the MatrixProduct. The operand list has the registers of A, B, C and D.
template <class T>
struct Multiply {
  void operator()(Warp& warp, const Instruction& instruction, LaneMask /*lanes*/) const {
    const auto product = std::bit_cast<MatrixProduct>(*warp.row<uint64_t>(instruction.slots[1]));
    const Slot* slots = warp.launch().program().operand_lists[instruction.immediate].data();
    if (warp.is_traced()) notify_product(warp, instruction, product, false);
    std::array<Tile<T>, 3> tiles;
    read_fragment(warp, slots, product.shape, MatrixRole::a, product.a, tiles[0]);
    read_fragment(warp, slots, product.shape, MatrixRole::b, product.b, tiles[1]);
    read_fragment(warp, slots, product.shape, MatrixRole::accumulator, product.c, tiles[2]);
    accumulate(warp, product, tiles[0], tiles[1], tiles[2]);
    write_result(warp, slots, product, tiles[2]);
    if (warp.is_traced()) notify_product(warp, instruction, product, true);
  }
};

// A float literal, as in {%f1, 0., %f2, 0.}, has the type of the fragment's elements.
Slot fragment_source(Decoder& decoder, const Operand& part, const Fragment& fragment) {
  const bool is_f32_literal = part.form == Operand::Form::f64 && fragment.type() == Type::f32;
  return decoder.source(part, is_f32_literal ? Type::f32 : fragment.register_type());
}

Slot fragment_destination(Decoder& decoder, const Operand& part, const Fragment& fragment) {
  const Type type = fragment.register_type();
  if (part.form == Operand::Form::sink) return decoder.linker().allocate(type);
  if (part.form != Operand::Form::reg ||
      size_of(decoder.state().function.registers[part.index]) != size_of(type))
    decoder.reject("a destination of this form");
  return decoder.source(part, type);
}

bool types_agree(const MatrixProduct& product) {
  const auto both_accumulators_are = [&](Type one, Type other) {
    return (product.c == one || product.c == other) && (product.d == one || product.d == other);
  };
  if (product.a == Type::s8 || product.a == Type::u8) {
    return (product.b == Type::s8 || product.b == Type::u8) &&
           both_accumulators_are(Type::s32, Type::s32);
  }
  if (is_fp8(product.a)) {
    return is_fp8(product.b) && !product.saturates && product.c == product.d &&
           both_accumulators_are(Type::f32, Type::f16);
  }
  if (product.a != product.b || product.saturates) return false;
  if (product.a == Type::f64) return both_accumulators_are(Type::f64, Type::f64);
  return both_accumulators_are(Type::f32, product.a == Type::f16 ? Type::f16 : Type::f32);
}

}  // namespace

void emit_matrix_product(Decoder& decoder, const MatrixProduct& product, size_t padded_to) {
  decoder.require(types_agree(product));
  sync_full_warp(decoder, false);
  // No record says in which order the hardware takes a chain of fma. And where ptxas emulates fp8
  // products, only some of the forms are known from records of mma itself.
  if (product.d == Type::f64 ||
      (is_fp8(product.a) && decoder.linker().architecture().emulates_fp8_mma()))
    decoder.emit_diagnostic(FindingKind::approximate, decoder.statement().opcode);

  std::vector<Slot> slots;
  const auto add_sources = [&](size_t position, MatrixRole role, Type type, size_t written) {
    const Fragment fragment(product.shape, role, type);
    const size_t count = fragment.registers();
    for (const Operand& part :
         vector_parts(decoder, position, std::max(count, written)).first(count))
      slots.push_back(fragment_source(decoder, part, fragment));
  };
  add_sources(1, MatrixRole::a, product.a, padded_to);
  add_sources(2, MatrixRole::b, product.b, padded_to);
  add_sources(3, MatrixRole::accumulator, product.c, 0);

  const Fragment result(product.shape, MatrixRole::accumulator, product.d);
  for (const Operand& part : vector_parts(decoder, 0, result.registers()))
    slots.push_back(fragment_destination(decoder, part, result));

  const auto rounding = is_wide(product.d) ? take_rounding(decoder) : std::nullopt;
  const Handler multiply = product.d == Type::f16 || product.d == Type::f32
                               ? vectorised(Multiply<float>{})
                               : vectorised(Multiply<double>{});
  apply_rounded(decoder, multiply, rounding.value_or(Rounding::nearest),
                std::array{decoder.constant(std::bit_cast<uint64_t>(product), Type::b64)});
  Program& program = decoder.linker().program();
  program.code.back().immediate = program.operand_lists.size();
  program.operand_lists.push_back(std::move(slots));
}

}  // namespace opsweep::sim
