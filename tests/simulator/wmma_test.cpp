// wmma from memory to memory, since the manual leaves the layout of its fragments open.
#include <fmt/core.h>

#include <cstring>

#include "tests/simulator/support/matrices.hpp"
#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace wmma_test {
namespace {

struct Variant {
  unsigned m;
  unsigned n;
  unsigned k;
  std::string input;
  std::string output;
};

std::vector<Variant> variants() {
  std::vector<Variant> all{{16, 16, 8, "tf32", "f32"}, {8, 8, 4, "f64", "f64"}};
  for (const unsigned m : {8, 16, 32}) {
    for (const auto& [input, output] :
         {std::pair{"f16", "f16"}, {"f16", "f32"}, {"bf16", "f32"}, {"s8", "s32"}, {"u8", "s32"}})
      all.push_back({m, 256 / m, 16, input, output});
  }
  return all;
}

// Operand number `index` of A, B, C and D, in its own part of one buffer.
struct Stored {
  static constexpr size_t room = 8192;

  TestMatrix matrix;
  size_t index;
  bool by_rows;
  bool padded;  // or else the instruction states no stride

  unsigned stride() const { return padded ? 48 : by_rows ? matrix.columns : matrix.rows; }
  size_t offset_of(size_t cell) const {
    const size_t row = cell / matrix.columns;
    const size_t column = cell % matrix.columns;
    return index * room +
           (by_rows ? row * stride() + column : column * stride() + row) * matrix.bits() / 8;
  }
  const char* layout() const { return by_rows ? "row" : "col"; }
  std::string registers() const {
    const size_t count = matrix.cells.size() * matrix.bits() / 32 / std::max(matrix.bits(), 32U);
    return register_list({"abcd"[index]}, index < 2 && matrix.type == "f16" ? 8 : count);
  }
  std::string transfer(const std::string& shape) const {
    const std::string address = fmt::format("[%base+{}]", index * room);
    return fmt::format("wmma.{}.{}.sync.aligned.{}.{}.{} {}, {}{};", index < 3 ? "load" : "store",
                       "abcd"[index], layout(), shape, matrix.type,
                       index < 3 ? registers() : address, index < 3 ? address : registers(),
                       padded ? ", 48" : "");
  }
};

std::string product_text(const Variant& variant, const std::vector<Stored>& operands) {
  const std::string shape = fmt::format("m{}n{}k{}", variant.m, variant.n, variant.k);
  const std::string inputs = variant.input == "f16" ? "" : fmt::format(".{0}.{0}", variant.input);
  return fmt::format(".reg .b{} a<8>, b<8>, c<8>, d<8>;", variant.input == "f64" ? 64 : 32) +
         operands[0].transfer(shape) + operands[1].transfer(shape) + operands[2].transfer(shape) +
         fmt::format("wmma.mma.sync.aligned.{}.{}.{}.{}{}.{} {}, {}, {}, {};", operands[0].layout(),
                     operands[1].layout(), shape, variant.output, inputs, variant.output,
                     operands[3].registers(), operands[0].registers(), operands[1].registers(),
                     operands[2].registers()) +
         operands[3].transfer(shape);
}

std::string faults_of_load(unsigned offset, unsigned stride, unsigned threads = 32) {
  const Case run;
  const Buffer<float> buffer(256);
  PtxKernel(fmt::format("wmma.load.c.sync.aligned.row.m16n16k16.global.f32 {}, [%base+{}], {};",
                        register_list("%r", 8), offset, stride))
      .run(buffer.data(), threads);
  return run.faults();
}

}  // namespace

TEST_CASE("wmma multiplies every shape and type, by rows and by columns") {
  std::mt19937_64 random(2);
  for (const Variant& variant : variants()) {
    for (unsigned choice = 0; choice < 32; ++choice) {
      std::vector<Stored> operands;
      for (const TestMatrix& matrix : {random_matrix(variant.input, variant.m, variant.k, random),
                                       random_matrix(variant.input, variant.k, variant.n, random),
                                       random_matrix(variant.output, variant.m, variant.n, random),
                                       TestMatrix{variant.output, variant.m, variant.n}}) {
        const size_t index = operands.size();
        operands.push_back({matrix, index, (choice >> index & 1) != 0, choice >= 16});
      }
      std::vector<uint8_t> memory(4 * Stored::room);
      for (const Stored& operand : operands) {
        for (size_t i = 0; i < operand.matrix.cells.size(); ++i)
          std::memcpy(&memory[operand.offset_of(i)], &operand.matrix.cells[i],
                      operand.matrix.bits() / 8);
      }
      const std::string body = product_text(variant, operands);
      INFO(body);
      const Case run;
      const Buffer<uint8_t> buffer(memory);
      PtxKernel(body).run(buffer.data(), 32);
      INFO(run.faults());
      REQUIRE(run.faults().empty());
      memory = buffer.read();
      TestMatrix& d = operands[3].matrix;
      for (size_t i = 0; i < d.cells.size(); ++i)
        std::memcpy(&d.cells[i], &memory[operands[3].offset_of(i)], d.bits() / 8);
      CHECK(d.values() == product_of(operands[0].matrix, operands[1].matrix, operands[2].matrix));
    }
  }
}

TEST_CASE("wmma wants an aligned matrix within bounds, and a full warp") {
  CHECK(faults_of_load(0, 16).empty());
  CHECK(faults_of_load(8, 8).ends_with("starts 8 bytes past a multiple of 16"));
  CHECK(faults_of_load(0, 14).starts_with("misaligned: "));
  CHECK(faults_of_load(16, 16).starts_with("out_of_bounds: "));
  CHECK(faults_of_load(0, 16, 31).starts_with("bad_sync: "));
}

}  // namespace wmma_test
