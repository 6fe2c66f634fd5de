// Fresh device memory for the length of a launcher.
#pragma once

#include <cstddef>

template <class T>
class Scratch {
 public:
  explicit Scratch(size_t size) { cudaMallocAsync(&data_, size * sizeof(T), nullptr); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { cudaFreeAsync(data_, nullptr); }

  T* get() const { return data_; }

 private:
  T* data_ = nullptr;
};

inline int blocks_for(int size, int per_block) { return (size + per_block - 1) / per_block; }
