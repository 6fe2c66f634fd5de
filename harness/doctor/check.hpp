// What doctor finds, as values.
#pragma once

#include <string>
#include <vector>

#include "core/reason.hpp"

namespace opsweep::doctor {

struct Check {
  enum class Status { ok, note, problem };

  Status status = Status::ok;
  std::string topic;  // as listed in docs/doctor.schema.json
  std::string message;
  std::vector<std::string> items = {};  // the kernels or operators that it is about

  // Of a problem alone.
  std::string blame = {};  // "machine", "build" or "kernel"
  std::string code = {};   // a sweep's reason_code or cause, where it has one
  std::string fix = {};
};

using Checks = std::vector<Check>;

inline Check ok(std::string topic, std::string message) {
  return {Check::Status::ok, std::move(topic), std::move(message)};
}

inline Check note(std::string topic, std::string message, std::vector<std::string> items = {}) {
  return {Check::Status::note, std::move(topic), std::move(message), std::move(items)};
}

// The code is a Reason or a Cause, or else a word that only doctor uses.
template <class Code>
Check problem(std::string topic, std::string blame, Code code, std::string message, std::string fix,
              std::vector<std::string> items = {}) {
  Check check{Check::Status::problem, std::move(topic), std::move(message),
              std::move(items),       std::move(blame), {},
              std::move(fix)};
  if constexpr (NamedEnum<Code>) {
    check.code = name_of(code);
  } else {
    check.code = code;
  }
  return check;
}

inline void append(Checks& checks, const Checks& more) {
  checks.insert(checks.end(), more.begin(), more.end());
}

}  // namespace opsweep::doctor
