#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "core/containers.hpp"
#include "core/text.hpp"
#include "reports/documents.hpp"
#include "reports/markup.hpp"
#include "reports/mutation.hpp"

namespace opsweep {
namespace {

using Items = std::vector<std::string>;

constexpr std::size_t most_line_bytes = 400;
constexpr std::size_t most_diagnosis_bytes = 1000;
constexpr std::size_t most_finding_bytes = 6000;
constexpr std::size_t list_bytes = 3000;  // a list's share; findings get what the lists leave

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

// Whether no renderer makes anything of it: no emphasis, link, mention, emoji, formula or list.
bool is_plain(std::string_view word, bool starts_line) {
  word.remove_prefix(std::min(word.find_first_not_of("('\""), word.size()));
  const std::size_t length = word.find_last_not_of(",.:;)%'\"") + 1;
  if (starts_line && length < word.size() && parse_unsigned(word.substr(0, length))) return false;
  word = word.substr(0, length);
  if (word.empty() || !is_alphanumeric(word.front()) || !is_alphanumeric(word.back())) return false;
  const auto harmless = [](char c) {
    return is_alphanumeric(c) || std::string_view("_-,.:'/").find(c) != std::string_view::npos;
  };
  const auto opens_markup = [](char a, char b) {
    return (b == '_' && !is_alphanumeric(a)) || (a == ':' && (b < '0' || b > '9'));
  };
  return std::ranges::all_of(word, harmless) && lower(word).find("www.") == std::string::npos &&
         std::ranges::adjacent_find(word, opens_markup) == word.end();
}

std::string code_span(const std::string& word) {
  std::string ticks = "`";
  while (word.find(ticks) != std::string::npos) ticks += '`';
  if (ticks.size() == 1) return "`" + word + "`";
  // Renderers limit the length of a delimiter.
  if (ticks.size() > 16) return code_span(join(split(word, '`'), "\\x60"));
  return fmt::format("{0} {1} {0}", ticks, word);
}

// One line of text. A backslash would not stop GitHub from notifying an @name, and a code span
// does.
std::string prose(const std::string& text) {
  Items words;
  for (const std::string& word : split(clipped(one_line(text), most_line_bytes), ' ')) {
    // A shape, such as x[3-4, 1-6], is one word.
    if (!words.empty() && words.back().ends_with(',') &&
        std::ranges::count(words.back(), '[') > std::ranges::count(words.back(), ']')) {
      words.back() += " " + word;
    } else if (!word.empty()) {
      words.push_back(word);
    }
  }
  for (std::string& word : words) {
    if (!is_plain(word, &word == words.data())) word = code_span(word);
  }
  return join(words, " ");
}

std::string bullet(const std::string& text) { return "- " + prose(text) + "\n"; }

// Indented, since nothing inside can close that as it could a fence.
std::string code_block(const std::string& text) {
  std::string block;
  for (const std::string& line : split(trim(text), '\n')) block += fmt::format("    {}\n", line);
  return block;
}

// As many of the items as fit in `bytes`, and the number of those that do not.
std::string section(const std::string& heading, const Items& items, std::size_t bytes) {
  if (items.empty()) return {};
  constexpr std::size_t closing_bytes = 100;
  std::string text = heading;
  std::int64_t shown = 0;
  for (const std::string& item : items) {
    if (text.size() + item.size() + closing_bytes > bytes) break;
    text += item;
    ++shown;
  }
  if (shown == std::ssize(items)) return text;
  return text + fmt::format("\n*{} of {} left out for length; the HTML report has them all.*\n",
                            grouped(std::ssize(items) - shown), grouped(std::ssize(items)));
}

std::string list(const std::string& heading, const Items& lines) {
  return section("\n### " + heading + "\n\n", map_to_vector(lines, bullet), list_bytes);
}

std::string devices_table(const Digest& digest) {
  // A cell cannot hold a '|' in any way that every renderer agrees on.
  const auto cell = [](const std::string& text) { return prose(join(split(text, '|'), "\\x7c")); };
  const Items rows = map_to_vector(digest.tracks, [&](const Track& track) {
    const Results& results = track.latest();
    const Counts counts = counts_of(track);
    const std::string tier = results.tier.empty() ? "" : ", " + results.tier;
    return fmt::format("| {} | {} | {} | {} | {} |\n", cell(describe(results.device) + tier),
                       counts.text(), grouped(counts.cases), cell(results.seed),
                       cell(results.started));
  });
  return section("\n| Device | Kernels | Cases | Seed | Started |\n|---|---|--:|---|---|\n", rows,
                 list_bytes);
}

Items provenance_lines(const Digest& digest) {
  Items lines;
  for (const Track& track : digest.tracks) {
    for (const auto& [name, text] : provenance(track))
      lines.push_back(fmt::format("{}, {}: {}", track.label, name, text));
  }
  return lines;
}

Items finding_blocks(const Digest& digest) {
  return map_to_vector(digest.findings(), [&](const ListedFinding& listed) {
    const std::string text = digest.diagnosis_text(listed, most_diagnosis_bytes);
    return fmt::format("\n#### {} {}: {}{}\n\n{}", listed.finding->is_flaky() ? "FLAKY" : "FAIL",
                       prose(listed.history->last().title() + " on " + listed.track->label),
                       name_of(listed.finding->cause), listed.waiver != nullptr ? " (waived)" : "",
                       code_block(clipped(text, most_finding_bytes)));
  });
}

Items coverage_lines(const Digest& digest) {
  constexpr std::size_t most_listed = 8;
  Items lines;
  for (const Track& track : digest.tracks) {
    const Coverage coverage = coverage_of(track);
    if (coverage.empty()) continue;
    lines.push_back(fmt::format("{} on {}", coverage_text(coverage), track.label));
    if (coverage.reached() < coverage.lines())
      lines.push_back("Not run: " + unreached_text(coverage, most_listed));
    if (!coverage.never_launched.empty())
      lines.push_back("Never launched: " + never_launched_text(coverage, most_listed));
  }
  return lines;
}

std::string verdict(const Digest& digest) {
  constexpr const char* marks[] = {"✅", "⚠️", "❌"};
  const Items caveats = map_to_vector(map_to_vector(digest.caveats, &Caveat::text), bullet);
  const Items reasons = map_to_vector(digest.gate_reasons(), bullet);
  std::string text = fmt::format("## {} opsweep: {}\n{}\n**{}.**\n{}{}",
                                 marks[static_cast<int>(digest.tone)], prose(digest.headline),
                                 section("\n", caveats, list_bytes), digest.gate_headline(),
                                 section("\n", reasons, 2 * list_bytes), devices_table(digest));
  return text + section("\n", map_to_vector(provenance_lines(digest), bullet), list_bytes);
}

}  // namespace

std::string markdown_report(const Digest& digest) {
  Items unchecked;
  Items thin;
  Items trends;
  Items rates;
  Items sizes;
  Items scores;
  for (const auto& [track, history] : worst_first(digest.tracks)) {
    const std::string title = fmt::format("{} on {}", history->last().title(), track->label);
    const auto add = [&](Items& lines, const std::string& text) {
      if (!text.empty()) lines.push_back(fmt::format("{}: {}", title, text));
    };
    add(unchecked, why_unchecked(*track, *history));
    add(thin, why_thin(*history));
    add(trends, trend(*track, *history));
    const KernelResult* kernel = history->current();
    if (kernel == nullptr) continue;
    add(sizes, tested_text(*kernel));
    if (kernel->mutation) add(scores, score_text(*kernel->mutation));
    for (const Rate& rate : rates_of(*kernel))
      add(rates, fmt::format("over {}, {}", rate_basis(rate), rate_text(rate)));
  }
  const std::string head = verdict(digest);
  std::string tail;
  for (const auto& [heading, lines] : digest.gate_lists()) tail += list(heading, lines);
  tail += list("Not checked in full", unchecked) + list("Thin passes", thin) +
          list("Failure rates", rates) + list("Trends", trends) + list("Mutation scores", scores) +
          list("Device code", coverage_lines(digest)) + list("Sizes tested", sizes);
  return head +
         section("\n### Findings\n", finding_blocks(digest),
                 most_markdown_bytes - head.size() - tail.size()) +
         tail;
}

}  // namespace opsweep
