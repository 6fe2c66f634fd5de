#include "harness/execute/backtrace.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/system/installation.hpp"
#include "harness/system/process.hpp"

namespace opsweep {
namespace {

constexpr std::size_t most_frames = 8;

bool is_system_library(const Path& object) {
  const std::string name = object.filename();
  return object == installation::simulator() || name.starts_with("libc.so") ||
         name.starts_with("libc_malloc") || name.starts_with("ld-linux") ||
         name.starts_with("libcuda") || name.starts_with("libstdc++") || name.starts_with("libgcc");
}

// What lies between the worker and the user's launcher.
bool is_plumbing(const std::string& frame) {
  return frame.find("/include/c++/") != std::string::npos ||
         frame.find("opsweep/kernel.hpp") != std::string::npos ||
         frame.find("opsweep/operator.hpp") != std::string::npos ||
         frame.find("opsweep::Kernel::") != std::string::npos ||
         frame.starts_with("std::_Function_handler");
}

// One address is several frames where functions were inlined.
std::vector<std::string> look_up(const StackFrame& frame) {
  std::vector<std::string> lines;
  try {
    const Finished finished =
        run_to_end({{"addr2line", "-Cfie", frame.object, fmt::format("{:#x}", frame.offset)}});
    if (finished.status == 0) lines = split(trim(finished.output), '\n');
  } catch (const NoVerdict&) {
    lines.clear();  // without binutils, the address is all that there is
  }
  const std::string address =
      fmt::format("{}+{:#x}", Path(frame.object).filename().string(), frame.offset);
  std::vector<std::string> named;
  for (std::size_t i = 0; i + 1 < lines.size() && lines[i] != "??"; i += 2) {
    const std::string place = lines[i + 1].substr(0, lines[i + 1].find(" (discriminator"));
    const bool known = !place.starts_with("??") && !place.ends_with(":?");
    named.push_back(short_name(lines[i]) + " at " + (known ? short_path(place) : address));
  }
  return named.empty() ? std::vector{address} : named;
}

}  // namespace

std::vector<std::string> name_frames(const std::vector<StackFrame>& stack) {
  std::vector<std::string> frames;
  bool in_plugin = false;
  for (const StackFrame& frame : stack) {
    if (frames.size() >= most_frames) break;
    if (frame.object == installation::worker()) {
      if (in_plugin) break;
    } else if (is_system_library(frame.object)) {
      // These have no line numbers, and their nearest exported symbol would mislead.
      const std::string line = "in " + Path(frame.object).filename().string();
      if (frames.empty() || frames.back() != line) frames.push_back(line);
    } else {
      in_plugin = true;
      for (const std::string& line : look_up(frame)) {
        if (!is_plumbing(line)) frames.push_back(line);
      }
    }
  }
  return in_plugin ? frames : std::vector<std::string>();
}

std::vector<std::string> output_and_frames(const Fault& death) {
  std::vector<std::string> lines = name_frames(death.stack);
  if (!death.output.empty()) lines.insert(lines.begin(), death.output);
  return lines;
}

std::string short_name(std::string name) {
  constexpr std::string_view noise = "(anonymous namespace)::";
  for (auto at = name.find(noise); at != std::string::npos; at = name.find(noise)) {
    name.erase(at, noise.size());
  }
  return name.size() > 160 ? name.substr(0, 157) + "..." : name;
}

std::string short_path(const std::string& path) {
  std::error_code ignored;
  const Path normal = Path(path).lexically_normal();
  const Path relative = normal.lexically_relative(std::filesystem::current_path(ignored));
  return relative.empty() || *relative.begin() == ".." ? normal : relative;
}

}  // namespace opsweep
