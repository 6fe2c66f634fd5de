// An array in host memory, for opsweep::compare and the Catch2 matcher. Compiles as C++17.
#pragma once

#include <cstdint>
#include <iterator>
#include <memory>
#include <ostream>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <opsweep/call.hpp>

namespace opsweep {

// A copy of contiguous, row-major elements. The shape {} is a scalar's.
class HostArray {
 public:
  // For a type of your own, such as bf16 held in uint16_t.
  HostArray(DType dtype, const void* data, std::vector<std::int64_t> shape)
      : dtype_(dtype), shape_(std::move(shape)) {
    copy(data);
  }

  // T is one that Tensor::data<T>() takes.
  template <class T>
  HostArray(const T* data, std::vector<std::int64_t> shape)
      : HostArray(dtype_of<T>(), data, std::move(shape)) {}

  // From a vector, a std::array or the like, as one row.
  template <class Container, class = decltype(std::data(std::declval<const Container&>()) + 0)>
  HostArray(const Container& elements)
      : HostArray(std::data(elements), {static_cast<std::int64_t>(std::size(elements))}) {}

  // Throws std::invalid_argument where the shape is not of that many elements.
  template <class Container, class = std::enable_if_t<std::is_class_v<Container>>,
            class = decltype(std::data(std::declval<const Container&>()))>
  HostArray(const Container& elements, std::vector<std::int64_t> shape)
      : dtype_(dtype_of<std::remove_pointer_t<decltype(std::data(elements))>>()),
        shape_(std::move(shape)) {
    if (size() != static_cast<std::int64_t>(std::size(elements))) {
      throw std::invalid_argument("opsweep::HostArray: " + std::to_string(std::size(elements)) +
                                  " elements cannot be " + text());
    }
    copy(std::data(elements));
  }

  DType dtype() const { return dtype_; }
  const std::vector<std::int64_t>& shape() const { return shape_; }
  const std::string& bytes() const { return *bytes_; }

  // "f32[2,768]": a failed assertion need not print a million numbers.
  friend std::ostream& operator<<(std::ostream& out, const HostArray& array) {
    return out << array.text();
  }

 private:
  std::string text() const {
    std::string sizes;
    for (const std::int64_t extent : shape_)
      sizes.append(sizes.empty() ? "" : ",").append(std::to_string(extent));
    return name_of(dtype_) + ("[" + sizes + "]");
  }

  std::int64_t size() const {
    constexpr std::int64_t most = std::int64_t{1} << 48;
    std::int64_t product = 1;
    for (const std::int64_t extent : shape_) {
      if (extent < 0 || (extent > 0 && product > most / extent))
        throw std::invalid_argument("opsweep::HostArray: no array is " + text());
      product *= extent;
    }
    return product;
  }

  void copy(const void* data) {
    const std::size_t count = static_cast<std::size_t>(size()) * detail::info_of(dtype_).bytes;
    if (data == nullptr && count > 0)
      throw std::invalid_argument("opsweep::HostArray: a null pointer cannot be " + text());
    const auto* first = static_cast<const char*>(data);
    bytes_ = std::make_shared<const std::string>(first, first + count);
  }

  DType dtype_;
  std::vector<std::int64_t> shape_;
  std::shared_ptr<const std::string> bytes_;
};

}  // namespace opsweep
