#include "harness/cli/exit_code.hpp"

#include <cstdio>
#include <filesystem>

#include "core/error.hpp"
#include "core/text.hpp"
#include "reports/results.hpp"

namespace opsweep {
namespace {

int complain(const char* label, const std::exception& error, int code) {
  std::fprintf(stderr, "opsweep: %s: %s\n", label, printable(error.what()).c_str());
  return code;
}

}  // namespace

int exit_code_of(const std::function<int()>& command) {
  try {
    return command();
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

}  // namespace opsweep
