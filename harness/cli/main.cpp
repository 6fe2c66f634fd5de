#include <csignal>
#include <cstdio>
#include <filesystem>

#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/cli/commands.hpp"
#include "harness/system/heap.hpp"
#include "reports/results.hpp"

namespace opsweep {
namespace {

int dispatch(const Arguments& arguments) {
  if (arguments.command == "run" || arguments.command == "flaky") keep_freed_memory();
  if (arguments.command == "run") return run_command(arguments);
  if (arguments.command == "replay") return replay_command(arguments);
  if (arguments.command == "flaky") return flaky_command(arguments);
  if (arguments.command == "compare") return compare_command(arguments);
  if (arguments.command == "merge") return merge_command(arguments);
  if (arguments.command == "report") return report_command(arguments);
  if (arguments.command == "gate") return gate_command(arguments);
  if (arguments.command == "doctor") return doctor_command(arguments);
  return list_command(arguments);
}

int complain(const char* label, const std::exception& error, int code) {
  std::fprintf(stderr, "opsweep: %s: %s\n", label, printable(error.what()).c_str());
  return code;
}

}  // namespace
}  // namespace opsweep

int main(int argc, char** argv) {
  using namespace opsweep;
  // A handler and not SIG_IGN, which children would inherit. Writing to a closed pipe just fails.
  std::signal(SIGPIPE, [](int) {});
  // An ignored SIGCHLD, inherited from a careless parent, would lose every worker's status.
  std::signal(SIGCHLD, SIG_DFL);
  try {
    const auto arguments = parse_arguments(argc, argv);
    return arguments ? dispatch(*arguments) : exit_passed;
  } catch (const BadInput& error) {
    return complain("error", error, exit_bad_input);
  } catch (const std::filesystem::filesystem_error& error) {
    return complain("error", error, exit_bad_input);
  } catch (const NoVerdict& error) {
    return complain("no verdict", error, exit_no_verdict);
  } catch (const std::exception& error) {
    return complain("internal error", error, exit_no_verdict);
  }
}
