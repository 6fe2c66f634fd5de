// Splits PTX text into tokens, one at a time.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

#include "simulator/engine/ptx/unsimulated.hpp"

namespace opsweep::sim {

// Empty unless all of `text` is one number.
template <class T, class... Base>
std::optional<T> to_number(std::string_view text, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

// A token is a view of the text: a name or an opcode with its dots ("ld.global.f32", "%tid.x"), one
// directive (".reg"), a number, a quoted string, or one mark of punctuation. It is empty at the
// end. Whatever does not meet an expectation throws Unsimulated.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) { advance(); }

  std::string_view peek() const { return token_; }
  bool done() const { return token_.empty(); }
  bool at_directive() const { return token_.starts_with('.'); }
  bool at_number() const;
  bool at_name() const;
  // Where the next token starts.
  const char* position() const { return token_.data(); }

  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  std::string_view name();
  uint64_t integer();
  // Takes the next token, of which `digits` is a part, as a number.
  template <class T, class... Base>
  T number(std::string_view digits, std::string_view wanted, Base... base) {
    const auto value = to_number<T>(digits, base...);
    if (!value) reject(wanted);
    advance();
    return *value;
  }

  void skip_past(std::string_view token);
  // Skips from the next token, a "{", past its matching "}". Much faster than reading tokens.
  void skip_braces();

  [[noreturn]] void reject(std::string_view wanted) const;

 private:
  void advance();
  size_t after_comment(size_t at) const;
  size_t after_string(size_t at) const;
  size_t after_word(size_t at) const;

  std::string_view text_;
  std::string_view token_;
  size_t at_ = 0;
};

}  // namespace opsweep::sim
