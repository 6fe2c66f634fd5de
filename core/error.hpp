// The two ways in which a command ends early. What a kernel does wrong is a value, never these.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/message.hpp"
#include "core/reason.hpp"

namespace opsweep {

// `what()` is the message in C++ spelling.
struct Error : std::runtime_error {
  explicit Error(Message explanation);
  Message message;
};

// A wrong call or input that cannot be read: exit code 2.
struct BadInput : Error {
  using Error::Error;
};

// Nothing can be said about a kernel, or about any: exit code 3.
struct NoVerdict : Error {
  NoVerdict(Reason reason, Message explanation) : Error(std::move(explanation)), code(reason) {}
  Reason code;
};

// "unknown dtype 'f23'; did you mean 'f32'?", or the choices where none is near.
std::string unknown(std::string_view kind, std::string_view word,
                    const std::vector<std::string>& choices);

}  // namespace opsweep
