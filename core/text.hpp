// Small things done to strings.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opsweep {

// Empty pieces are kept.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
std::string_view trim(std::string_view text);
std::string lower(std::string_view text);

// As a shell matches a file. A name that holds a bracket still matches itself.
bool glob_matches(const std::string& glob, const std::string& name);

// Decimal digits alone, within 64 bits.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);

// A number as strtod reads it, which may be infinite or a NaN, and the text after it.
struct LeadingNumber {
  double value;
  std::string rest;
};
std::optional<LeadingNumber> leading_number(std::string_view text);

// "1,024", and "1 case" or "1,024 cases".
std::string grouped(std::int64_t number);
std::string counted(std::int64_t number, std::string_view noun);

// Control characters other than tab and newline become "\x1b" and the like.
std::string printable(std::string_view text);

// One word for a POSIX shell.
std::string shell_word(std::string_view text);

// Letters, digits, '_' and '-' alone, and at most 80 of them: safe as part of a file's name.
std::string file_word(std::string_view text);

}  // namespace opsweep
