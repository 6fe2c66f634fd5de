#include "harness/doctor/doctor.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/options.hpp"
#include "harness/cli/reporter.hpp"
#include "harness/doctor/toolkit.hpp"
#include "reports/json.hpp"

namespace opsweep {
namespace {

using doctor::Blame;
using doctor::Check;

constexpr int doctor_format = 1;
constexpr std::size_t most_items_shown = 8;

std::string check_text(const Check& check) {
  const bool is_problem = check.status == Check::Status::problem;
  std::vector<std::string> lines = split(check.message, '\n');
  if (!check.items.empty() && (check.blame != Blame::kernel || check.items.size() > 1)) {
    std::vector<std::string> shown = check.items;
    shown.resize(std::min(shown.size(), most_items_shown));
    const std::size_t more = check.items.size() - shown.size();
    lines.push_back(join(shown, ", ") + (more == 0 ? "" : fmt::format(" and {} more", more)));
  }
  if (is_problem) {
    lines.push_back(fmt::format("the {}'s fault: {}", name_of(check.blame), check.code));
    lines.push_back("fix: " + check.fix);
  }
  return printable(fmt::format("{:8} {:13} {}", is_problem ? "PROBLEM" : name_of(check.status),
                               check.topic, join(lines, "\n" + std::string(23, ' '))));
}

Json check_json(const Check& check) {
  Json json{{"status", name_of(check.status)}, {"topic", check.topic}, {"message", check.message}};
  if (!check.items.empty()) json["items"] = check.items;
  if (check.status == Check::Status::problem) {
    json["blame"] = name_of(check.blame);
    json["code"] = check.code;
    json["fix"] = check.fix;
  }
  return json;
}

std::string summary(const std::multiset<Blame>& blames) {
  if (blames.empty()) return "no problem found";
  std::vector<std::string> parts;
  for (auto at = blames.begin(); at != blames.end(); at = blames.upper_bound(*at))
    parts.push_back(fmt::format("{} of the {}", blames.count(*at), name_of(*at)));
  return fmt::format("{}: {}", counted(std::ssize(blames), "problem"), join(parts, ", "));
}

doctor::Request parse_request(const Arguments& arguments) {
  doctor::Request request;
  request.program = arguments.program;
  request.device = arguments.device.value_or("auto");
  request.impls = arguments.impls;
  request.flags = arguments.nvcc_flags;
  request.filter = parse_filter(arguments);
  for (const std::string& list : arguments.archs) {
    for (const std::string& word : split(list, ','))
      request.architectures.push_back(doctor::parse_architecture(word));
  }
  for (const std::string& impl : arguments.impls) MappedFile{impl};
  return request;
}

}  // namespace

int doctor_command(const Arguments& arguments) {
  Json checks = Json::array();
  std::multiset<Blame> blames;
  doctor::examine(parse_request(arguments), [&](const Check& check) {
    if (check.status == Check::Status::problem) blames.insert(check.blame);
    checks.push_back(check_json(check));
    if (!arguments.json) say(check_text(check));
  });
  const Json json{{"format", doctor_format}, {"problems", blames.size()}, {"checks", checks}};
  say(arguments.json ? std::string(trim(json_text(json))) : summary(blames));
  return blames.empty() ? exit_passed : exit_findings;
}

}  // namespace opsweep
