#include "simulator/engine/ptx/lexer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace opsweep::sim {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

// A number with no prefix such as 0x or 0f.
bool is_decimal(std::string_view text) {
  return is_digit(text[0]) && (text[0] != '0' || text.size() == 1 || !starts_name(text[1]));
}

// Skips quickly towards the next brace, quote or slash, 16 bytes at a time.
size_t next_mark(std::string_view text, size_t at) {
  using Bytes [[gnu::vector_size(16)]] = char;
  for (Bytes some; at + sizeof some <= text.size(); at += sizeof some) {
    std::memcpy(&some, &text[at], sizeof some);
    const auto marks = std::bit_cast<std::array<uint64_t, 2>>((some == '{') | (some == '}') |
                                                              (some == '"') | (some == '/'));
    if (marks[0] != 0) return at + std::countr_zero(marks[0]) / 8;
    if (marks[1] != 0) return at + 8 + std::countr_zero(marks[1]) / 8;
  }
  return at;
}

}  // namespace

bool Lexer::at_number() const { return !done() && is_digit(token_[0]); }
bool Lexer::at_name() const { return !done() && starts_name(token_[0]); }

std::string_view Lexer::next() {
  if (done()) reject("more text");
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) reject(fmt::format("\"{}\"", token));
}

std::string_view Lexer::name() {
  if (!at_name()) reject("a name");
  return next();
}

uint64_t Lexer::integer() {
  std::string_view digits = token_;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = 10;
  if (digits.size() > 1 && digits[0] == '0') {
    const char mark = digits[1] | ' ';
    base = mark == 'x' ? 16 : mark == 'b' ? 2 : 8;
    digits.remove_prefix(base == 8 ? 1 : 2);
  }
  return number<uint64_t>(digits, "an integer", base);
}

void Lexer::skip_past(std::string_view token) {
  while (next() != token) {
  }
}

void Lexer::skip_braces() {
  if (token_ != "{") reject("\"{\"");
  for (int depth = 1; depth > 0;) {
    if (at_ >= text_.size()) throw Unsimulated("malformed PTX: a \"{\" is never closed");
    switch (text_[at_]) {
      case '{': ++depth, ++at_; break;
      case '}': --depth, ++at_; break;
      case '"': at_ = after_string(at_); break;
      case '/': at_ = std::max(after_comment(at_), at_ + 1); break;
      default: at_ = next_mark(text_, at_ + 1);
    }
  }
  advance();
}

void Lexer::reject(std::string_view wanted) const {
  if (done()) throw Unsimulated(fmt::format("malformed PTX: it ends where {} should be", wanted));
  throw Unsimulated(
      fmt::format("malformed PTX: \"{}\" stands where {} should be", token_.substr(0, 40), wanted));
}

void Lexer::advance() {
  while (at_ < text_.size()) {
    const size_t skipped =
        static_cast<unsigned char>(text_[at_]) <= ' ' ? at_ + 1 : after_comment(at_);
    if (skipped == at_) break;
    at_ = skipped;
  }
  const size_t start = at_;
  if (at_ < text_.size()) {
    const char first = text_[at_];
    if (first == '"') {
      at_ = after_string(at_);
    } else if (first == '.' || starts_name(first) || is_digit(first)) {
      at_ = after_word(at_);
    } else {
      ++at_;
    }
  }
  token_ = text_.substr(start, at_ - start);
}

// Returns `at` unchanged if no comment starts there.
size_t Lexer::after_comment(size_t at) const {
  if (text_[at] != '/' || at + 1 == text_.size()) return at;
  if (text_[at + 1] == '/') return std::min(text_.find('\n', at), text_.size());
  if (text_[at + 1] != '*') return at;
  return std::min(text_.find("*/", at + 2), text_.size() - 2) + 2;
}

size_t Lexer::after_string(size_t at) const {
  return std::min(text_.find('"', at + 1), text_.size() - 1) + 1;
}

size_t Lexer::after_word(size_t at) const {
  const bool directive = text_[at] == '.';
  const bool decimal = is_decimal(text_.substr(at, 2));
  for (++at; at < text_.size(); ++at) {
    const char c = text_[at];
    const bool exponent_sign = decimal && (c == '-' || c == '+') && (text_[at - 1] | ' ') == 'e';
    if (c == ':' && text_.substr(at, 2) == "::") {
      ++at;
    } else if (!starts_name(c) && !is_digit(c) && !exponent_sign && (c != '.' || directive)) {
      break;
    }
  }
  return at;
}

}  // namespace opsweep::sim
