// wmma.load, wmma.store and wmma.mma
#include <fmt/core.h>

#include <bit>

#include "simulator/engine/decode/lanes.hpp"
#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/instructions/fragment.hpp"
#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {
namespace {

constexpr unsigned alignment = 16;
// An f16 multiplicand has this many registers in every shape, and is repeated to fill them.
constexpr size_t f16_registers = 8;

constexpr MatrixShape tf32_shape{16, 16, 8};
constexpr MatrixShape f64_shape{8, 8, 4};

MatrixShape take_wmma_shape(Decoder& decoder) {
  return take_shape(decoder, {{16, 16, 16}, {32, 8, 16}, {8, 32, 16}, tf32_shape, f64_shape});
}

Type take_multiplicand(Decoder& decoder, MatrixShape shape) {
  if (shape == tf32_shape) {
    decoder.take_one({"tf32"});
    return Type::f32;
  }
  const Type type = decoder.take_type();
  decoder.require(shape == f64_shape ? type == Type::f64
                                     : type == Type::f16 || type == Type::bf16 ||
                                           type == Type::s8 || type == Type::u8);
  return type;
}

Type take_accumulator(Decoder& decoder, MatrixShape shape) {
  const Type type = decoder.take_type();
  decoder.require(shape == f64_shape ? type == Type::f64
                  : shape == tf32_shape
                      ? type == Type::f32
                      : type == Type::f16 || type == Type::f32 || type == Type::s32);
  return type;
}

void decode_wmma_product(Decoder& decoder) {
  // A fragment is the same whichever layout its matrix had in memory.
  decoder.take_one({"row", "col"});
  decoder.take_one({"row", "col"});
  MatrixProduct product{};
  product.shape = take_wmma_shape(decoder);
  product.d = take_accumulator(decoder, product.shape);
  // The opcode leaves out the multiplicands' types if they are f16.
  const bool is_f16 = product.shape.k == 16 && product.d != Type::s32 && !decoder.mentions(".bf16");
  product.a = is_f16 ? Type::f16 : take_multiplicand(decoder, product.shape);
  product.b = is_f16 ? Type::f16 : take_multiplicand(decoder, product.shape);
  product.c = take_accumulator(decoder, product.shape);
  product.saturates = decoder.take("satfinite");
  emit_matrix_product(decoder, product, is_f16 ? f16_registers : 0);
}

// slots[1] holds the pointer, and slots[2] the stride in elements of `immediate` bytes.
void check_alignment(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  for_each_lane(lanes, [&](unsigned lane) {
    const uint64_t excess = warp.row<uint64_t>(instruction.slots[1])[lane] % alignment;
    const uint64_t stride = warp.row<uint32_t>(instruction.slots[2])[lane] * instruction.immediate;
    if (excess != 0) {
      warp.fail(instruction, lane, Status::misaligned_address,
                fmt::format("gave wmma a matrix that starts {} bytes past a multiple of {}", excess,
                            alignment));
    }
    if (stride % alignment != 0) {
      warp.fail(instruction, lane, Status::misaligned_address,
                fmt::format("gave wmma a stride of {} bytes, which is no multiple of {}", stride,
                            alignment));
    }
  });
}

// Which element each lane is to address: `line` and `along` are those of lane 0.
struct ElementChoice {
  uint16_t line;
  uint16_t along;
  uint16_t run;
  uint8_t bytes;
  bool lines_are_contiguous;
};

void address_element(Warp& warp, const Instruction& instruction, LaneMask /*lanes*/) {
  const auto choice = std::bit_cast<ElementChoice>(instruction.immediate);
  const auto* pointers = warp.row<uint64_t>(instruction.slots[1]);
  const auto* strides = warp.row<uint32_t>(instruction.slots[2]);
  fill_row<uint64_t>(warp, instruction.slots[0], all_lanes, [&](uint64_t lane) {
    const uint64_t line = choice.line + lane / 4;
    const uint64_t along = choice.along + lane % 4 * choice.run;
    const uint64_t index =
        choice.lines_are_contiguous ? line * strides[lane] + along : along * strides[lane] + line;
    return pointers[lane] + index * choice.bytes;
  });
}

// A fragment's place in memory.
struct StoredMatrix {
  Fragment fragment;
  bool lines_are_contiguous;
  Addresses start;
  Slot stride;

  // The unit of transfer: a register if its elements are adjacent in memory, otherwise an element.
  Type piece() const { return lines_are_contiguous ? fragment.register_type() : fragment.type(); }
  unsigned pieces_per_register() const {
    return lines_are_contiguous ? 1 : fragment.per_register();
  }

  Addresses address(Decoder& decoder, unsigned number, unsigned part) const {
    const Cell cell = fragment.cell(0, number * fragment.per_register() + part);
    const ElementChoice choice{uint16_t(cell.line), uint16_t(cell.along), uint16_t(fragment.run()),
                               uint8_t(size_of(fragment.type())), lines_are_contiguous};
    return {start.space,
            decoder.apply(address_element, {start.row, stride}, std::bit_cast<uint64_t>(choice))};
  }
};

StoredMatrix take_stored_matrix(Decoder& decoder, MatrixRole role, size_t address_position) {
  const MatrixShape shape = take_wmma_shape(decoder);
  const Fragment fragment(shape, role,
                          role == MatrixRole::accumulator ? take_accumulator(decoder, shape)
                                                          : take_multiplicand(decoder, shape));
  const bool by_rows = decoder.take_one({"row", "col"}) == 0;
  const bool lines_are_contiguous = by_rows != (role == MatrixRole::b);
  sync_full_warp(decoder, true);
  const Addresses start = take_addresses(decoder, address_position);
  const bool has_stride = decoder.operand_count() > 2;
  const Slot stride =
      has_stride ? decoder.source(2, Type::u32)
                 : decoder.constant(lines_are_contiguous ? fragment.length() : fragment.lines());
  decoder.emit(check_alignment, {0, start.row, stride}).immediate =
      has_stride ? size_of(fragment.type()) : 0;
  return {fragment, lines_are_contiguous, start, stride};
}

Slot load_register(Decoder& decoder, const StoredMatrix& matrix, unsigned number) {
  const Handler insert = map_alike<uint32_t, 3>([](uint32_t low, uint32_t high, uint32_t bit) {
    return (low & ((uint32_t{1} << bit) - 1)) | high << bit;
  });
  Slot value = emit_load(decoder, matrix.address(decoder, number, 0), matrix.piece());
  for (unsigned part = 1; part < matrix.pieces_per_register(); ++part) {
    const Slot next = emit_load(decoder, matrix.address(decoder, number, part), matrix.piece());
    value = decoder.apply(
        insert, {value, next, decoder.constant(uint64_t{8} * part * size_of(matrix.piece()))});
  }
  return value;
}

void decode_wmma_load(Decoder& decoder) {
  const auto role = static_cast<MatrixRole>(decoder.take_one({"a", "b", "c"}));
  const StoredMatrix matrix = take_stored_matrix(decoder, role, 1);
  const Fragment& fragment = matrix.fragment;
  // No register is written until all are loaded, because one of them may hold the stride.
  std::vector<Slot> values(fragment.registers());
  for (unsigned i = 0; i < values.size(); ++i) values[i] = load_register(decoder, matrix, i);
  const bool repeats = fragment.type() == Type::f16 && role != MatrixRole::accumulator;
  const auto registers = vector_parts(decoder, 0, repeats ? f16_registers : values.size());
  // This sync also keeps `assign` from redirecting a value that is needed twice.
  emit_warp_sync(decoder, true);
  for (size_t i = 0; i < registers.size(); ++i)
    decoder.assign(registers[i], fragment.register_type(), values[i % values.size()]);
}

void decode_wmma_store(Decoder& decoder) {
  decoder.take_one({"d"});
  const StoredMatrix matrix = take_stored_matrix(decoder, MatrixRole::accumulator, 0);
  const auto registers = vector_parts(decoder, 1, matrix.fragment.registers());
  for (unsigned number = 0; number < registers.size(); ++number) {
    Slot value = decoder.source(registers[number], matrix.fragment.register_type());
    for (unsigned part = 0; part < matrix.pieces_per_register(); ++part) {
      // Only f16 accumulators share a register.
      if (part != 0) value = decoder.apply(upper_half_handler(), {value});
      emit_store(decoder, matrix.address(decoder, number, part), matrix.piece(), value);
    }
  }
  emit_warp_sync(decoder, true);
}

void decode_wmma(Decoder& decoder) {
  constexpr std::array actions{decode_wmma_load, decode_wmma_store, decode_wmma_product};
  actions[decoder.take_one({"load", "store", "mma"})](decoder);
}

}  // namespace

const Rules wmma_rules = {{"wmma", decode_wmma}};

}  // namespace opsweep::sim
