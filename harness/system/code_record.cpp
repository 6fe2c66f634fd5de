#include "harness/system/code_record.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace opsweep {
namespace {

int small_number(std::string_view text) {
  const std::uint64_t number = parse_unsigned(text).value_or(~0ULL);
  if (number >= 100'000) throw BadInput(fmt::format("'{}' is no architecture or version", text));
  return static_cast<int>(number);
}

int parse_version(std::string_view text) {
  const auto parts = split(text, '.');
  if (parts.size() != 2) throw BadInput(fmt::format("'{}' is no version", text));
  return small_number(parts[0]) * 1000 + small_number(parts[1]) * 10;
}

void add_images(const std::string& line, CodeUnit& unit) {
  const auto words = split(line, ' ');
  if (words.size() == 2 && words[0] == "elf") {
    unit.images.push_back(parse_image(words[1], {}));
  } else if (words.size() == 3 && words[0] == "ptx") {
    unit.images.push_back(parse_image(words[1], words[2]));
  } else if (words.size() == 3 && words[0] == "virtual") {
    unit.doubt = CodeUnit::Doubt::what_was_kept;
    unit.toolkit = parse_version(words[1]);
    for (const std::string& number : split(words[2], ','))
      unit.images.push_back({true, small_number(number) / 10});
  } else {
    throw BadInput(fmt::format("'{}' names no code", line));
  }
}

std::optional<std::vector<CodeUnit>> record_in(std::string_view section) {
  if (section.empty()) return {};
  try {
    return parse_code_record(section);
  } catch (const BadInput&) {
    return {};
  }
}

}  // namespace

DeviceCode parse_image(std::string_view architecture, std::optional<std::string_view> ptx_version) {
  DeviceCode image;
  if (architecture.ends_with('a') || architecture.ends_with('f')) {
    image.suffix = architecture.back();
    architecture.remove_suffix(1);
  }
  image.architecture = small_number(architecture);
  image.is_ptx = ptx_version.has_value();
  if (ptx_version) image.ptx_version = parse_version(*ptx_version);
  return image;
}

std::vector<CodeUnit> parse_code_record(std::string_view text) {
  constexpr std::string_view source = "source ";
  std::string lines(text);
  std::erase(lines, '\0');  // the header's strings end in one, and the linker pads between them
  std::vector<CodeUnit> units;
  for (const std::string& line : split(lines, '\n')) {
    if (line.starts_with(source)) {
      units.push_back({line.substr(source.size()), {}});
    } else if (!line.empty()) {
      if (units.empty()) throw BadInput(fmt::format("'{}' is of no source file", line));
      add_images(line, units.back());
    }
  }
  if (std::ranges::any_of(units, [](const CodeUnit& unit) { return unit.images.empty(); }))
    throw BadInput("a source file has no code");
  return units;
}

std::optional<std::vector<CodeUnit>> build_record(const ElfFile& plugin) {
  return record_in(plugin.section(".opsweep_code"));
}

std::optional<std::vector<CodeUnit>> header_record(const ElfFile& plugin) {
  return record_in(plugin.section(".opsweep_archs"));
}

}  // namespace opsweep
