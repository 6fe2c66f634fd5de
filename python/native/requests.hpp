// What the package asks of the harness. Results cross as the text of results.json.
#pragma once

#include <functional>

#include "core/declarations.hpp"
#include "harness/execute/callee.hpp"
#include "harness/system/files.hpp"
#include "reports/results.hpp"

namespace opsweep::python {

struct Subject {
  std::string name;
  std::string op;
  std::string dtype;
  std::vector<Declaration> declarations;
  DeviceInfo device;
  std::function<std::int64_t(std::int64_t)> depth;  // for arrays, which have no callee to ask
};

struct Plan {
  std::uint64_t seed = 0;
  std::int64_t cases = 0;
  int reruns = 0;
  Shapes shapes;
  Attributes attributes;
  std::string seed_folder;  // empty for none
  std::string replayed;     // a case's name or a seed file, in place of all the above
};

struct Outputs {
  std::vector<std::string> dtypes;  // as Python names them
  Arrays arrays;                    // without those of a dtype that opsweep does not have
};

// Gives the function, told which inputs it may overwrite. It is asked once the request is known to
// be good, and must outlive the call.
using CalleeSource = std::function<Callee&(const std::vector<InPlace>&)>;

// These throw BadInput.
std::string sweep_function(const Subject& subject, const Plan& plan, const CalleeSource& callee);
std::string compare_arrays(const Subject& subject, Arrays inputs, const Outputs& got,
                           const Attributes& attributes);

// The operator and dtype of a case's name or a seed file.
std::pair<std::string, std::string> identify(const std::string& replayed);

// As the command line prints them.
std::string results_text(const std::string& json);

// The exit code of report, gate, merge or compare.
int run_command_line(const std::vector<std::string>& words);

}  // namespace opsweep::python
