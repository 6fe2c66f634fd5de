// Runs the real program, as a user would, in a folder of its own.
#pragma once

#include <nlohmann/json.hpp>
#include <set>

#include "tests/support/cases.hpp"

namespace opsweep::test {

using Json = nlohmann::json;
using Words = std::vector<std::string>;

inline const std::string faults_plugin = OPSWEEP_FAULTS;
inline const std::string example = source_root / "examples/mod_grad.cu";

struct Outcome {
  int code = -1;
  std::string text;  // both streams
  Json results;      // null where it wrote none

  const Json& kernel(const std::string& name) const;
  std::set<std::string> causes(const std::string& name) const;
};

class Project : public Scratch {
 public:
  // The whole command that `opsweep` would run. It picks the simulator unless told otherwise.
  Words command(const Words& arguments) const;

  Outcome opsweep(const Words& arguments) const;
  Outcome shell(const std::string& line) const;

  // A sweep of these kernels of tests/faults/.
  Outcome sweep(const std::string& kernels, const Words& more = {}) const;

  Words seed_files() const;

 private:
  Outcome run(const Words& command) const;
};

// "FILE:LINE" of the line that carries this comment, in a file of this folder of tests/.
std::string line_of(const std::string& file, const std::string& comment,
                    const std::string& folder = "faults");

// The validator's complaint, or "".
std::string schema_errors(const std::string& schema, const std::string& file);

}  // namespace opsweep::test
