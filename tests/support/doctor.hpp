// Runs doctor, and sweeps, on a stand-in that poses as some other machine.
#pragma once

#include "core/text.hpp"
#include "harness/system/installation.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test {

// Programs in the project's tools/ come before the machine's.
inline Outcome posed(const Project& project, const std::string& pose, const std::string& words,
                     const std::string& program = OPSWEEP_PROGRAM) {
  std::filesystem::remove(project / "opsweep-out/results.json");
  return project.shell("PATH=\"$PWD/tools:$PATH\" OPSWEEP_SIM_POSE=" + shell_word(pose) + " " +
                       shell_word(program) + " " + words + " --device sim");
}

struct Diagnosis {
  explicit Diagnosis(const Outcome& outcome) : code(outcome.code), text(outcome.text) {
    INFO(text);
    REQUIRE(code <= 1);
    checks = Json::parse(text).at("checks");
    for (const Json& check : checks) {
      if (check.at("status") == "problem") problems.push_back(check);
    }
    REQUIRE(code == (problems.empty() ? 0 : 1));
  }

  // The one problem, which must have this code.
  const Json& only(const std::string& problem_code) const {
    INFO(text);
    REQUIRE(problems.size() == 1);
    REQUIRE(problems[0].at("code") == problem_code);
    return problems[0];
  }

  bool says(const std::string& status, const std::string& topic, const std::string& part) const {
    return std::any_of(checks.begin(), checks.end(), [&](const Json& check) {
      return check.at("status") == status && check.at("topic") == topic &&
             has(check.at("message"), part);
    });
  }

  int code;
  std::string text;
  Json checks;
  std::vector<Json> problems;
};

inline Diagnosis diagnose(const Project& project, const std::string& pose,
                          const std::string& words) {
  return Diagnosis(posed(project, pose, "doctor --json " + words));
}

inline void must_run(const Project& project, const std::string& line) {
  const Outcome outcome = project.shell(line);
  INFO(line << "\n" << outcome.text);
  REQUIRE(outcome.code == 0);
}

// The kernel got no verdict, for this reason and with no finding.
inline std::string reason_of(const Outcome& sweep, const std::string& kernel,
                             const std::string& code) {
  INFO(sweep.text);
  CHECK(sweep.code == 3);
  CHECK(sweep.results.at("device").at("kind") == "sim");
  CHECK(sweep.causes(kernel).empty());
  REQUIRE(sweep.kernel(kernel).value("reason_code", "") == code);
  return sweep.kernel(kernel).at("reason");
}

}  // namespace opsweep::test
