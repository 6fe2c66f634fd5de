#include "core/error.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace opsweep {
namespace {

// Edit distance, with a swap of two neighbours counted as one edit.
std::size_t distance(std::string_view a, std::string_view b) {
  std::vector table(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& cell = table[i][j];
      if (i == 0 || j == 0) {
        cell = i + j;
        continue;
      }
      cell = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1,
                       table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cell = std::min(cell, table[i - 2][j - 2] + 1);
      }
    }
  }
  return table[a.size()][b.size()];
}

}  // namespace

Error::Error(Message explanation)
    : std::runtime_error(explanation.text()), message(std::move(explanation)) {}

std::string unknown(std::string_view kind, std::string_view word,
                    const std::vector<std::string>& choices) {
  word = word.substr(0, 80);
  const std::string start = fmt::format("unknown {} '{}'", kind, printable(word));
  const std::string typed = lower(word);
  const std::string* nearest = nullptr;
  std::size_t least = std::max<std::size_t>(2, word.size() / 3 + 1);
  for (const std::string& choice : choices) {
    if (const std::size_t edits = distance(typed, choice); edits < least) {
      least = edits;
      nearest = &choice;
    }
  }
  if (nearest != nullptr) return fmt::format("{}; did you mean '{}'?", start, *nearest);
  if (choices.empty()) return start + "; there are none";
  return fmt::format("{}; the choices are {}", start, join(choices, ", "));
}

}  // namespace opsweep
