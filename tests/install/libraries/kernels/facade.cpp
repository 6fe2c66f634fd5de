#include <cstdint>

void add_archive(const float* a, const float* b, float* y, std::int64_t n);

// Code that uses this cannot go into a shared object unless it is position-independent.
int calls = 0;

void add_through_host(const float* a, const float* b, float* y, std::int64_t n) {
  ++calls;
  add_archive(a, b, y, n);
}
