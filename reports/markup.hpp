// Names and logs come from the code under test. These keep them text, whatever bytes they hold.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace opsweep {

// Valid UTF-8 that XML allows and that reads as it is stored. Stray bytes and control characters
// other than tab and newline become "\x1b"; noncharacters and direction marks become "\u202e".
std::string legible(std::string_view text);

// The same, with "\n" and "\t" spelled out too.
std::string one_line(std::string_view text);

// At most about `bytes` of it: the start, the end, and how much lay between.
std::string clipped(std::string_view text, std::size_t bytes);

// XML or HTML. Text gets in only through `markup`, so no caller can forget to escape it.
class Markup {
 public:
  // What stands for a "{}": markup as it is, and anything else as text.
  class Piece {
   public:
    Piece(const Markup& inner) : source_(inner.source_) {}
    Piece(const std::string& text);
    Piece(const char* text) : Piece(std::string(text)) {}
    Piece(std::int64_t number) : source_(std::to_string(number)) {}

    const std::string& source() const { return source_; }

   private:
    std::string source_;
  };

  Markup& operator+=(const Markup& more) {
    source_ += more.source_;
    return *this;
  }
  bool empty() const { return source_.empty(); }
  const std::string& source() const { return source_; }

 private:
  friend Markup markup(const char* pattern, std::initializer_list<Piece> pieces);

  std::string source_;
};

// The pattern is a literal, with a "{}" for each piece. Attributes in it take quotes of either
// kind.
Markup markup(const char* pattern, std::initializer_list<Markup::Piece> pieces = {});

}  // namespace opsweep
