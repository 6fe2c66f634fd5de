#include "harness/record/results_file.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "reports/json.hpp"
#include "reports/read_results.hpp"

namespace opsweep {
namespace {

constexpr const char* file_name = "results.json";

}  // namespace

Results read_results(const Path& path) {
  std::error_code ignored;
  const Path file = std::filesystem::is_directory(path, ignored) ? path / file_name : path;
  const MappedFile mapped(file);
  try {
    return parse_results(mapped.text());
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("results '{}': {}", file.string(), error.what()));
  }
}

Path write_results(const Path& folder, const Results& results) {
  Path file = folder / file_name;
  try {
    replace_file(file, results_json(results));
  } catch (const BadInput&) {
    // On a full disk, an earlier run's verdict must not be left standing as this one's.
    std::error_code ignored;
    if (std::filesystem::is_regular_file(file, ignored)) std::filesystem::remove(file, ignored);
    throw;
  }
  return file;
}

}  // namespace opsweep
