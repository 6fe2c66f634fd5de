#include "softmax.hpp"
#include "softmax_row.hpp"

void softmax_host(const float* x, float* y, std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row)
    softmax_row(x + row * columns, y + row * columns, columns);
}
