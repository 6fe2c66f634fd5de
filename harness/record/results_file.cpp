#include "harness/record/results_file.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "reports/results_json.hpp"

namespace opsweep {
namespace {

constexpr const char* results_name = "results.json";
constexpr const char* mark_name = "superseded";

}  // namespace

Results read_results(const Path& path) {
  std::error_code ignored;
  const Path file = std::filesystem::is_directory(path, ignored) ? path / results_name : path;
  const MappedFile mapped(file);
  try {
    Results results = parse_results(mapped.text());
    const Path mark = file.parent_path() / mark_name;
    if (results.complete && file.filename() == results_name &&
        std::filesystem::exists(mark, ignored)) {
      results.leave_unfinished(fmt::format(
          "a later command into this folder has written no results; to use these earlier ones, "
          "remove '{}'",
          mark.string()));
    }
    return results;
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("results '{}': {}", file.string(), error.what()));
  }
}

void mark_superseded(const Path& folder) {
  std::error_code ignored;
  if (!std::filesystem::exists(folder / results_name, ignored)) return;
  // Empty, so that a full disk takes it too.
  replace_file(folder / mark_name, "");
}

Path write_results(const Path& folder, const Results& results) {
  Path file = folder / results_name;
  try {
    replace_file(file, results_json(results));
  } catch (const BadInput&) {
    // On a full disk, an earlier run's verdict must not be left standing as this one's.
    std::error_code ignored;
    if (std::filesystem::is_regular_file(file, ignored)) std::filesystem::remove(file, ignored);
    throw;
  }
  std::error_code ignored;
  std::filesystem::remove(folder / mark_name, ignored);
  return file;
}

}  // namespace opsweep
