// Matrices of raw bit patterns, and their products, for the tests of matrix instructions.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "simulator/engine/machine/architecture.hpp"

struct TestMatrix {
  std::string type;  // PTX's name
  unsigned rows;
  unsigned columns;
  std::vector<uint64_t> cells = std::vector<uint64_t>(size_t{rows} * columns);

  uint64_t& at(unsigned row, unsigned column) { return cells.at(size_t{row} * columns + column); }
  uint64_t at(unsigned row, unsigned column) const {
    return cells.at(size_t{row} * columns + column);
  }
  unsigned bits() const;
  double value_of(uint64_t pattern) const;
  std::vector<double> values() const;
};

// Finite, with floats so far apart in magnitude that a sum in doubles would round. `tiny` ones are
// subnormal or nearly so.
TestMatrix random_matrix(const std::string& type, unsigned rows, unsigned columns,
                         std::mt19937_64& random, bool tiny = false);

// The values of A * B + C in C's type, row after row. f64 is a chain of fma, s32 wraps, and any
// other sum is that of `core`.
std::vector<double> product_of(
    const TestMatrix& a, const TestMatrix& b, const TestMatrix& c,
    const opsweep::sim::TensorCore& core = opsweep::sim::sm_80.tensor_core);

// "{a0, a1, a2}"
std::string register_list(const std::string& prefix, unsigned count);
