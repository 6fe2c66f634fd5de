#include "harness/execute/sanitizer_log.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "harness/execute/endings.hpp"

namespace opsweep {
namespace {

constexpr std::string_view prefix = "=========";

// A heading, and the indented lines under it.
using Report = std::vector<std::string>;

struct Place {
  std::string function, file;
  int line = 0;
};

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

std::string_view after(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  return at == text.npos ? std::string_view() : text.substr(at + mark.size());
}

std::vector<Report> reports_in(std::string_view text) {
  std::vector<Report> reports;
  for (const std::string& line : split(text, '\n')) {
    if (trim(line).empty() || trim(line) == prefix) continue;
    const std::string_view rest = line.starts_with(prefix) ? after(line, prefix) : line;
    if (reports.empty() || !rest.starts_with("  ")) reports.emplace_back();
    reports.back().emplace_back(trim(rest));
  }
  return reports;
}

// Templates put brackets of their own before the parameters, so those are matched from the end.
std::string without_parameters(std::string_view function) {
  if (function.starts_with("void ")) function.remove_prefix(5);
  int depth = 0;
  for (std::size_t i = function.size(); function.ends_with(')') && i-- > 0;) {
    depth += function[i] == ')' ? 1 : function[i] == '(' ? -1 : 0;
    if (depth == 0) return std::string(function.substr(0, i));
  }
  return std::string(function);
}

// "FUNCTION+0xOFFSET in FILE:LINE", or in older releases "0xOFFSET in FILE:LINE:FUNCTION". Code
// with no line information has neither file nor line.
Place place_of(std::string_view text) {
  if (text.ends_with("hazards]") || text.ends_with("hazard]")) {
    text = trim(text.substr(0, text.rfind('[')));
  }
  const bool old_form = text.starts_with("0x");
  const std::string_view rest = after(text, " in ");
  std::string_view function = old_form ? rest : text.substr(0, text.find(" in "));
  Place place;
  for (std::size_t colon = rest.find(':'); colon != rest.npos; colon = rest.find(':', colon + 1)) {
    const std::size_t end = std::min(rest.find(':', colon + 1), rest.size());
    const auto line = parse_unsigned(rest.substr(colon + 1, end - colon - 1));
    if (!line || *line > INT32_MAX) continue;
    place.file = rest.substr(0, colon);
    place.line = static_cast<int>(*line);
    if (old_form) function = after(rest.substr(end), ":");
    break;
  }
  place.function = without_parameters(function.substr(0, function.rfind("+0x")));
  return place;
}

// Newer releases print no folders, which leaves the names of the toolkit's own headers.
bool is_toolkit(const std::string& file) {
  const std::string name = file.substr(file.rfind('/') + 1);
  const bool header = name.ends_with(".h") || name.ends_with(".hpp");
  return (contains(file, "/cuda") && contains(file, "/include/")) ||
         (header && (name.starts_with("sm_") || name.starts_with("device_") ||
                     name.starts_with("cuda_fp") || name.starts_with("cuda_bf")));
}

// The innermost frame that is the user's.
Place users_place(const Report& report) {
  std::vector<Place> frames;
  for (const std::string& line : report) {
    if (line.starts_with("at ")) frames.push_back(place_of(after(line, "at ")));
    if (line.starts_with("Device Frame:")) frames.push_back(place_of(trim(after(line, ":"))));
  }
  for (const Place& frame : frames) {
    if (!frame.file.empty() && !is_toolkit(frame.file)) return frame;
  }
  return frames.empty() ? Place() : frames[0];
}

std::optional<Cause> cause_of(const Report& report) {
  const std::string heading = lower(report[0]);
  const bool misaligned = std::ranges::any_of(
      report, [](const std::string& line) { return line.ends_with("is misaligned"); });
  if (misaligned || heading.starts_with("misaligned")) return Cause::misaligned;
  if (heading.starts_with("uninitialized") ||
      (report.size() > 1 && report[1].starts_with("Uninitialized"))) {
    return Cause::uninitialized_read;
  }
  if (heading.starts_with("invalid __") || heading.starts_with("out-of-range") ||
      heading.starts_with("host api memory access error")) {
    return Cause::out_of_bounds;
  }
  if (heading.starts_with("barrier error") || contains(heading, "deadlock")) return Cause::bad_sync;
  if (heading.starts_with("use-after-free") || heading.starts_with("use-before-alloc")) {
    return Cause::wrong_stream;
  }
  return std::nullopt;
}

Fault fault_in(const Report& report, Cause cause) {
  std::string message = report[0];
  if (message.ends_with('.')) message.pop_back();
  for (const std::string& line : report) {
    if (line.starts_with("by thread")) message += ", " + line;
    if (line.starts_with("and is ")) message += "; the address " + line.substr(4);
  }
  const Place place = users_place(report);
  return fault_at(cause, {{}, message, place.function, place.file, place.line, "", 0});
}

// One access, and under it each of those that it races with.
Faults races_in(const Report& report) {
  constexpr std::string_view mark = " access at ";
  const auto kind = [&](std::string_view text) { return lower(text.substr(0, text.find(mark))); };
  const std::string_view head = after(report[0], "Race reported between ");
  const Place first = place_of(after(head, mark));
  Faults races;
  for (const std::string& line : report) {
    if (!line.starts_with("and ") || !contains(line, mark)) continue;
    const Place second = place_of(after(line, mark));
    const std::string message =
        "a " + kind(head) + " of shared memory races with a " + kind(after(line, "and "));
    races.push_back(
        fault_at(Cause::race,
                 {{}, message, first.function, first.file, first.line, second.file, second.line}));
  }
  return races;
}

}  // namespace

SanitizerLog parse_sanitizer_log(std::string_view text) {
  SanitizerLog log;
  bool summed_up = false;
  for (const Report& report : reports_in(text)) {
    const std::string& heading = report[0];
    Faults faults;
    if (contains(heading, "Race reported between ")) {
      faults = races_in(report);
    } else if (const auto cause = cause_of(report)) {
      faults = {fault_in(report, *cause)};
    }
    for (const Fault& fault : faults) {
      if (find_fault(log.faults, fault) == nullptr) log.faults.push_back(fault);
    }
    if (heading == "ERROR SUMMARY: 0 errors" ||
        heading == "RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)") {
      summed_up = true;
    } else if (faults.empty() && heading != "COMPUTE-SANITIZER" && log.remark.empty()) {
      log.remark = heading;
    }
  }
  log.all_clear = summed_up && log.faults.empty() && log.remark.empty();
  return log;
}

}  // namespace opsweep
