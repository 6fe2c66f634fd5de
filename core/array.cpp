#include "core/array.hpp"

#include <sys/mman.h>

namespace opsweep {
namespace {

// Touching a fresh page for the first time takes longer than filling it, unless it is a huge one.
std::byte* allocate(std::size_t bytes) {
  constexpr std::size_t page = 4096;
  auto* const memory = new std::byte[bytes];
  if (bytes >= 1 << 22) {
    const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(memory) % page;
    madvise(memory + skipped, bytes - skipped, MADV_HUGEPAGE);
  }
  return memory;
}

}  // namespace

Array::Array(DType dtype, Shape shape, std::shared_ptr<const std::byte> borrowed)
    : format_(&format_of(dtype)),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      own_(borrowed ? nullptr : allocate(byte_count())),
      borrowed_(std::move(borrowed)),
      data_(borrowed_ ? borrowed_.get() : own_.get()) {}

Array::Array(DType dtype, Shape shape) : Array(dtype, std::move(shape), nullptr) {
  std::memset(own_.get(), 0, byte_count());
}

Array Array::unfilled(DType dtype, Shape shape) { return {dtype, std::move(shape), nullptr}; }

Array Array::borrowing(DType dtype, Shape shape, std::shared_ptr<const std::byte> memory) {
  return {dtype, std::move(shape), std::move(memory)};
}

Array::Array(const Array& other) : Array(other.dtype(), other.shape_, other.borrowed_) {
  if (own_) std::memcpy(own_.get(), other.data_, byte_count());
}

Array::Array(Array&& other) noexcept = default;
Array::~Array() = default;

Array& Array::operator=(Array other) noexcept {
  format_ = other.format_;
  shape_ = std::move(other.shape_);
  size_ = other.size_;
  own_ = std::move(other.own_);
  borrowed_ = std::move(other.borrowed_);
  data_ = other.data_;
  return *this;
}

bool Array::operator==(const Array& other) const {
  return format_ == other.format_ && shape_ == other.shape_ &&
         std::memcmp(data_, other.data_, byte_count()) == 0;
}

void Array::take_copy() {
  Array copy = unfilled(dtype(), shape_);
  std::memcpy(copy.own_.get(), data_, byte_count());
  *this = std::move(copy);
}

}  // namespace opsweep
