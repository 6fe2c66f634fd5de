// The size of an axis in a signature, such as N, 2*H or (W - k) / stride + 1.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/attribute.hpp"

namespace opsweep::reference {

// Reads a signature from left to right, past any spaces.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool take(std::string_view token);
  bool at_end();
  std::optional<std::string> take_name();
  std::optional<double> take_number();

  // These throw BadInput, which says what was wanted and where.
  void expect(std::string_view token);
  std::string name(std::string_view what);
  [[noreturn]] void refuse(std::string_view wanted);

 private:
  std::string_view rest_;
};

// What the names in an expression stand for.
struct Bindings {
  // Most names are one letter, and every case looks them up many times, so this avoids memcmp.
  struct NameOrder {
    bool operator()(const std::string& a, const std::string& b) const {
      return a[0] != b[0] ? a[0] < b[0] : a.size() + b.size() > 2 && a < b;
    }
  };

  std::map<std::string, std::int64_t, NameOrder> sizes;
  Attributes attributes;

  bool has(const std::string& name) const {
    return sizes.contains(name) || attributes.contains(name);
  }
};

class SizeExpression {
 public:
  // Integers and names, with + - * / and parentheses. Throws BadInput.
  explicit SizeExpression(Scanner& scanner);

  const std::string& text() const { return text_; }
  const std::set<std::string>& names() const { return names_; }
  bool is_name() const { return postfix_.size() == 1 && !names_.empty(); }

  // Division rounds down. Nothing where a name is unbound or not an integer, or a divisor is 0.
  std::optional<std::int64_t> value(const Bindings& bindings) const;

  // The one name that is unbound, if there is only one.
  std::optional<std::string> unknown(const Bindings& bindings) const;

  // The least value of that name, from 1, for which this comes to `size` or more.
  std::int64_t solve(Bindings bindings, const std::string& name, std::int64_t size) const;

 private:
  // Reads operands that are joined by operators of this precedence or higher.
  void operations(Scanner& scanner, std::size_t precedence, int depth);
  void factor(Scanner& scanner, int depth);

  std::string text_;
  std::set<std::string> names_;
  std::vector<std::string> postfix_;
};

}  // namespace opsweep::reference
