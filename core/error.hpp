// The two ways in which a command ends early. What a kernel does wrong is a value, never these.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace opsweep {

// A wrong call or input that cannot be read: exit code 2.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Nothing can be said about a kernel, or about any: exit code 3. `code` is a result's reason_code.
struct NoVerdict : std::runtime_error {
  NoVerdict(std::string reason_code, const std::string& reason)
      : std::runtime_error(reason), code(std::move(reason_code)) {}
  std::string code;
};

// "unknown dtype 'f23'; did you mean 'f32'?", or the choices where none is near.
std::string unknown(std::string_view kind, std::string_view word,
                    const std::vector<std::string>& choices);

}  // namespace opsweep
