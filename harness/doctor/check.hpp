// What doctor finds, as values.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/reason.hpp"

namespace opsweep::doctor {

enum class Blame { machine, build, kernel };
constexpr auto enum_names(Blame /*any*/) { return std::array{"machine", "build", "kernel"}; }

struct Check {
  enum class Status { ok, note, problem };

  Status status = Status::ok;
  std::string topic;  // as listed in docs/doctor.schema.json
  std::string message;
  std::vector<std::string> items = {};  // the kernels or operators that it is about

  // Of a problem alone.
  Blame blame = Blame::machine;
  std::string code = {};  // a sweep's reason_code or cause, where it has one
  std::string fix = {};
};

constexpr auto enum_names(Check::Status /*any*/) { return std::array{"ok", "note", "problem"}; }

using Checks = std::vector<Check>;

inline Check ok(std::string topic, std::string message) {
  return {Check::Status::ok, std::move(topic), std::move(message)};
}

inline Check note(std::string topic, std::string message, std::vector<std::string> items = {}) {
  return {Check::Status::note, std::move(topic), std::move(message), std::move(items)};
}

// The code is a Reason or a Cause, or else a word that only doctor uses.
template <class Code>
Check problem(std::string topic, Blame blame, Code code, std::string message, std::string fix,
              std::vector<std::string> items = {}) {
  Check check{
      Check::Status::problem, std::move(topic), std::move(message), std::move(items), blame, {},
      std::move(fix)};
  if constexpr (NamedEnum<Code>) {
    check.code = name_of(code);
  } else {
    check.code = code;
  }
  return check;
}

}  // namespace opsweep::doctor
