#include "tests/simulator/support/damage.hpp"

#include <algorithm>
#include <cctype>
#include <random>
#include <string_view>
#include <vector>

namespace {

using Tokens = std::vector<std::string_view>;

// What the samples lack: limits of numbers, other types and spaces, and brackets that do not match.
constexpr std::string_view strangers =
    "0 1 31 32 255 65536 4294967295 9223372036854775808 18446744073709551615 1e999 0f7FC00000 "
    ".pred .b8 .u8 .s16 .b16 .s32 .u64 .s64 .f16 .f16x2 .bf16 .f32 .f64 .b128 .v2 .v4 .rn .sat "
    ".param .local .shared .const .global .func .entry .extern _ { } [ ] ( ) < > ! | - @ : \" /";

bool in_word(char c) { return std::isalnum(uint8_t(c)) != 0 || c == '_' || c == '%' || c == '$'; }

// Each keeps the space that follows it.
Tokens tokens_of(std::string_view text) {
  Tokens tokens;
  while (!text.empty()) {
    size_t end = 1;
    if (text[0] == '.' || in_word(text[0])) {
      while (end < text.size() && in_word(text[end])) ++end;
    }
    end = std::min(text.find_first_not_of(" \n", end), text.size());
    tokens.push_back(text.substr(0, end));
    text.remove_prefix(end);
  }
  return tokens;
}

char kind_of(std::string_view token) {
  if (std::isdigit(uint8_t(token[0])) != 0) return '0';
  return std::isalpha(uint8_t(token[0])) != 0 ? 'a' : token[0];
}

}  // namespace

std::string damaged(const std::string& text, uint64_t seed) {
  static const Tokens others = tokens_of(strangers);
  const Tokens own = tokens_of(text);
  if (own.empty()) return text;
  std::mt19937_64 random(seed);
  const auto any = [&] {
    const Tokens& source = random() % 2 == 0 ? own : others;
    return source[random() % source.size()];
  };
  std::vector<std::string> tokens(own.begin(), own.end());
  for (uint64_t changes = 1 + random() % 3; changes > 0; --changes) {
    const size_t at = random() % own.size();
    const uint64_t choice = random() % 10;
    if (choice == 0) {
      tokens[at].clear();
    } else if (choice == 1) {
      tokens[at] += any();
    } else if (choice == 2) {
      for (size_t i = at, end = std::min(at + 1 + random() % 8, own.size()); i < end; ++i)
        tokens[end - 1] += own[i];
    } else {
      std::string_view other = any();
      for (int tries = 0; choice > 3 && kind_of(other) != kind_of(own[at]) && tries < 50; ++tries)
        other = any();
      tokens[at] = other;
    }
  }
  std::string result;
  for (const std::string& token : tokens) result += token;
  return result;
}
