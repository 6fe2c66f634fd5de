#include "harness/doctor/toolkit.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <map>

#include "core/containers.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/system/installation.hpp"
#include "harness/system/process.hpp"

namespace opsweep::doctor {
namespace {

struct Releases {
  int first;
  int last = 0;  // 0 while it is still supported
};

constexpr int newest_known_toolkit = 13000;

// By the release history in the PTX manual, and the toolkits' release notes.
const std::map<int, Releases>& releases() {
  static const std::map<int, Releases> all{
      {30, {4020, 10020}}, {32, {6000, 10020}}, {35, {5000, 11080}},   {37, {6050, 11080}},
      {50, {6000, 12090}}, {52, {6050, 12090}}, {53, {7000, 12090}},   {60, {8000, 12090}},
      {61, {8000, 12090}}, {62, {8000, 12090}}, {70, {9000, 12090}},   {72, {9010, 12090}},
      {75, {10000}},       {80, {11000}},       {86, {11010}},         {87, {11040}},
      {88, {13000}},       {89, {11080}},       {90, {11080}},         {100, {12080}},
      {103, {12090}},      {110, {13000}},      {101, {12080, 12090}}, {120, {12080}},
      {121, {12090}}};
  return all;
}

// An architecture that is not in the table came after it.
Releases releases_of(int architecture) {
  return lookup(releases(), architecture, {newest_known_toolkit + 10});
}

// "13.0.88" as 13000, and 0 for anything else.
int leading_version(const char* text) {
  char* end = nullptr;
  const long major = std::strtol(text, &end, 10);
  return *end == '.' ? static_cast<int>(major * 1000 + std::strtol(end + 1, nullptr, 10) * 10) : 0;
}

}  // namespace

int parse_architecture(std::string_view text) {
  std::string word = lower(trim(text));
  for (const std::string_view prefix : {"sm_", "sm", "compute_"}) {
    if (word.starts_with(prefix)) word.erase(0, prefix.size());
  }
  // A suffix belongs to code, and the GPU is the same with or without it.
  if (word.ends_with('a') || word.ends_with('f')) word.pop_back();
  if (word.size() > 2 && word[word.size() - 2] == '.') word.erase(word.size() - 2, 1);
  const std::uint64_t number = parse_unsigned(word).value_or(0);
  if (number < 1000 && (number > 100 || releases().contains(static_cast<int>(number))))
    return static_cast<int>(number);
  throw BadInput(fmt::format("--arch takes a GPU's architecture, such as sm_62, not '{}'", text));
}

int own_toolkit() { return leading_version(installation::toolkit_version().c_str()); }

bool can_build(int toolkit, int architecture) {
  const auto [first, last] = releases_of(architecture);
  return toolkit >= first && (last == 0 || toolkit <= last);
}

std::string gencode_for(int architecture) {
  return fmt::format("arch=compute_{0},code=sm_{0}", architecture);
}

std::string build_advice(int toolkit, int architecture) {
  const std::string flags =
      fmt::format("-gencode {} (in CMake, add {} to CMAKE_CUDA_ARCHITECTURES)",
                  gencode_for(architecture), architecture);
  if (can_build(toolkit, architecture)) return "build with " + flags;
  const auto [first, last] = releases_of(architecture);
  const std::string able = !releases().contains(architecture)
                               ? "a later toolkit"
                               : fmt::format("CUDA {} {}", dotted_version(first),
                                             last == 0 ? "or later" : "to " + dotted_version(last));
  return fmt::format("CUDA {} cannot build for sm_{}; build with {} and {}",
                     dotted_version(toolkit), architecture, able, flags);
}

std::string fix_for_code(Reason code, int toolkit, const CodeTarget& target) {
  std::string advice = build_advice(toolkit, target.architecture);
  if (code != Reason::ptx_too_new) return advice;
  const int driver = target.driver.value_or(toolkit);
  // Machine code loads under an older driver only within one major release.
  return driver / 1000 >= toolkit / 1000
             ? "update the driver, or spare it the PTX: " + advice
             : fmt::format("update the driver, or build with CUDA {} and -gencode {}",
                           dotted_version(driver), gencode_for(target.architecture));
}

Check check_toolkit(const std::string& nvcc, int toolkit) {
  const std::string built = "opsweep was built with CUDA " + dotted_version(toolkit);
  int found = 0;
  try {
    const std::string said = run_to_end({{nvcc, "--version"}}).output;
    constexpr std::string_view sign = "release ";
    if (const std::size_t at = said.find(sign); at != said.npos)
      found = leading_version(said.c_str() + at + sign.size());
  } catch (const NoVerdict&) {
    found = 0;
  }
  if (found == toolkit)
    return ok("toolkit", fmt::format("{}, and {} is of that release", built, nvcc));
  if (found == 0)
    return note("toolkit", built + "; nvcc does not run here, so --impl takes only built plugins");
  return note("toolkit", fmt::format("{}, but .cu files are compiled by {}, which is {}", built,
                                     nvcc, dotted_version(found)));
}

}  // namespace opsweep::doctor
