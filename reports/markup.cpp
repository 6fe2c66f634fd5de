#include "reports/markup.hpp"

#include <fmt/core.h>

#include <bit>
#include <stdexcept>

#include "core/text.hpp"

namespace opsweep {
namespace {

bool continues(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

struct Character {
  std::uint32_t code = 0;
  std::size_t bytes = 0;  // 0 where the text does not start with UTF-8
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::size_t bytes = std::countl_one(lead);
  if (bytes == 0) return {lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return {};
  std::uint32_t code = lead & (0x7f >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) {
    if (!continues(byte)) return {};
    code = code << 6 | (byte & 0x3f);
  }
  constexpr std::uint32_t least[] = {0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < least[bytes - 2] || code > 0x10ffff || surrogate) return {};
  return {code, bytes};
}

bool is_hidden(std::uint32_t code) {
  const auto within = [&](std::uint32_t low, std::uint32_t high) {
    return code >= low && code <= high;
  };
  const bool noncharacter = within(0xfdd0, 0xfdef) || (code & 0xfffe) == 0xfffe;
  const bool moves_text = within(0x2028, 0x202e) || within(0x2066, 0x2069);
  return within(0x80, 0x9f) || noncharacter || moves_text;
}

}  // namespace

std::string legible(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const auto [code, bytes] = first_character(text);
    if (bytes == 0 || code == 0x7f || (code < ' ' && code != '\n' && code != '\t')) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (code >= 0x80 && is_hidden(code)) {
      result += fmt::format("\\u{:04x}", code);
    } else {
      result += text.substr(0, bytes);
    }
    text.remove_prefix(bytes == 0 ? 1 : bytes);
  }
  return result;
}

std::string one_line(std::string_view text) {
  return join(split(join(split(legible(text), '\n'), "\\n"), '\t'), "\\t");
}

std::string clipped(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return std::string(text);
  std::size_t head = bytes / 2;
  std::size_t tail = text.size() - bytes / 2;
  while (head > 0 && continues(text[head])) --head;
  while (tail < text.size() && continues(text[tail])) ++tail;
  return fmt::format("{} ({} left out) {}", text.substr(0, head),
                     counted(static_cast<std::int64_t>(tail - head), "byte"), text.substr(tail));
}

Markup::Piece::Piece(const std::string& text) {
  for (const char c : legible(text)) {
    switch (c) {
      case '<': source_ += "&lt;"; break;
      case '>': source_ += "&gt;"; break;
      case '&': source_ += "&amp;"; break;
      case '"': source_ += "&quot;"; break;
      case '\'': source_ += "&#39;"; break;
      default: source_ += c;
    }
  }
}

Markup markup(const char* pattern, std::initializer_list<Markup::Piece> pieces) {
  Markup result;
  std::string_view rest = pattern;
  for (const Markup::Piece& piece : pieces) {
    const std::size_t at = rest.find("{}");
    if (at == std::string_view::npos) throw std::logic_error("a pattern has too few places");
    result.source_ += rest.substr(0, at);
    result.source_ += piece.source();
    rest.remove_prefix(at + 2);
  }
  result.source_ += rest;
  return result;
}

}  // namespace opsweep
