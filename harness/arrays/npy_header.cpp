// A .npy file is a magic number, a version, a length, a Python dict of that length, and the data.
#include <fmt/core.h>

#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/arrays/formats.hpp"

namespace opsweep {
namespace {

// As much of Python's literals as the header of a plain array has.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  bool take(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse(fmt::format("'{}'", token));
  }

  void expect_end() const {
    if (!trim(rest_).empty()) refuse("nothing");
  }

  std::string_view text() {
    const char quote = take("'") ? '\'' : take("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == 0 || end == std::string_view::npos) refuse("a string");
    const std::string_view inside = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return inside;
  }

  bool flag() {
    if (take("True")) return true;
    if (!take("False")) refuse("True or False");
    return false;
  }

  Shape shape() {
    Shape extents;
    expect("(");
    items_until(")", [&] {
      const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
      const auto extent = parse_unsigned(digits);
      if (!extent || *extent > INT64_MAX) refuse("a size of its shape");
      extents.push_back(static_cast<std::int64_t>(*extent));
      rest_.remove_prefix(digits.size());
      take("L");  // as Python 2 wrote
    });
    return extents;
  }

  template <class Item>
  void items_until(std::string_view close, Item item) {
    while (!take(close)) {
      item();
      if (!take(",")) return expect(close);
    }
  }

 private:
  [[noreturn]] void refuse(const std::string& wanted) const {
    throw BadInput(fmt::format("its header is damaged: it has \"{}\" where {} should be",
                               trim(rest_.substr(0, 24)), wanted));
  }

  std::string_view rest_;
};

void read_type(Literals& header, Stored& array) {
  if (header.take("[")) throw BadInput("it is a structured array; save one field of it");
  const std::string_view description = header.text();
  const bool ordered = description.find_first_of("<>|=") == 0;
  const std::string_view code = description.substr(ordered ? 1 : 0);
  if (code.starts_with('O')) {
    throw BadInput("it holds pickled Python objects, which are never loaded; save a plain array");
  }
  array.type = &stored_type(&StoredType::numpy, code, description);
  array.big_endian = description.starts_with('>');
}

Stored read_dict(Literals header) {
  Stored array;
  std::set<std::string_view> missing{"descr", "fortran_order", "shape"};
  header.expect("{");
  header.items_until("}", [&] {
    const std::string_view key = header.text();
    if (missing.erase(key) == 0) {
      throw BadInput(fmt::format("its header has a stray '{}'", key.substr(0, 40)));
    }
    header.expect(":");
    if (key == "descr") read_type(header, array);
    if (key == "fortran_order") array.fortran_order = header.flag();
    if (key == "shape") array.shape = header.shape();
  });
  header.expect_end();
  if (!missing.empty()) throw BadInput(fmt::format("its header has no '{}'", *missing.begin()));
  return array;
}

}  // namespace

Stored read_npy_header(std::string_view start, std::uint64_t size,
                       std::function<SharedBytes()> full) {
  if (!npy_magic.starts_with(start.substr(0, npy_magic.size()))) {
    throw BadInput("it does not start as a .npy file does");
  }
  const std::uint64_t version = field_at(start, 6, 1);
  if (version < 1 || version > 3) {
    throw BadInput(fmt::format("it is of .npy version {}, and 1 to 3 can be read", version));
  }
  const int length_bytes = version == 1 ? 2 : 4;
  const std::uint64_t length = field_at(start, 8, length_bytes);
  const std::uint64_t end = 8 + length_bytes + length;
  if (end > size) {
    throw BadInput(fmt::format("it is cut short in its header, which claims {} bytes", length));
  }
  if (end > std::min(start.size(), most_npy_header)) {
    throw BadInput(fmt::format("its header of {} bytes is too long for a plain array's", length));
  }
  Stored array = read_dict(Literals(start.substr(8 + length_bytes, length)));
  array.require_bytes(size - end);
  array.data = [full = std::move(full), end] { return full().part(end); };
  return array;
}

}  // namespace opsweep
