#include "tests/simulator/support/matrices.hpp"

#include "tests/simulator/support/exact.hpp"

namespace {

const Format* format_of(const std::string& type) {
  for (const Format* format : {&f16, &bf16, &f32, &f64}) {
    if (format->name == type) return format;
  }
  return type == "tf32" ? &f32 : nullptr;
}

}  // namespace

unsigned TestMatrix::bits() const { return std::stoi(type.substr(type.find_first_of("1368"))); }

double TestMatrix::value_of(uint64_t pattern) const {
  if (type == "tf32") pattern = pattern >> 13 << 13;
  if (const Format* format = format_of(type)) return format->value_of(pattern);
  return type == "u8" ? uint8_t(pattern) : type == "s8" ? int8_t(pattern) : int32_t(pattern);
}

std::vector<double> TestMatrix::values() const {
  std::vector<double> all(cells.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = value_of(cells[i]);
  return all;
}

TestMatrix random_matrix(const std::string& type, unsigned rows, unsigned columns,
                         std::mt19937_64& random) {
  TestMatrix matrix{type, rows, columns};
  const Format* format = format_of(type);
  for (uint64_t& cell : matrix.cells) {
    cell = random() >> (64 - matrix.bits());
    if (format == nullptr) continue;
    const uint64_t fields = uint64_t{2} * format->max_exponent();
    const uint64_t field = format == &f16 ? random() % 21 : fields / 2 - 20 + random() % 40;
    cell = (cell & ~((fields - 1) << (format->digits - 1))) | field << (format->digits - 1);
  }
  return matrix;
}

std::vector<double> product_of(const TestMatrix& a, const TestMatrix& b, const TestMatrix& c) {
  const Format* format = format_of(c.type);
  std::vector<double> sums;
  for (unsigned row = 0; row < c.rows; ++row) {
    for (unsigned column = 0; column < c.columns; ++column) {
      Exact sum(c.value_of(c.at(row, column)), format == &f64 ? 53 : 1000);
      for (unsigned k = 0; k < a.columns; ++k) {
        mpfr_fma(sum, Exact(a.value_of(a.at(row, k))), Exact(b.value_of(b.at(k, column))), sum,
                 MPFR_RNDN);
      }
      const auto round = [&](mpfr_ptr to) { return mpfr_set(to, sum, MPFR_RNDN); };
      sums.push_back(format != nullptr ? rounded(*format, MPFR_RNDN, round)
                                       : int32_t(mpfr_get_sj(sum, MPFR_RNDN)));
    }
  }
  return sums;
}

std::string register_list(const std::string& prefix, unsigned count) {
  std::string list = "{";
  for (unsigned i = 0; i < count; ++i) list += (i == 0 ? "" : ", ") + prefix + std::to_string(i);
  return list + "}";
}
