#include "tests/support/product.hpp"

#include <sys/wait.h>

#include "harness/system/process.hpp"

namespace opsweep::test {
namespace {

// One cache for all tests, so that each file compiles once, and a new one for each run of them.
Words in_folder(const std::string& folder) {
  static const Scratch cache;
  return {"env", "-C", folder, "-u", "OPSWEEP_SEED", "XDG_CACHE_HOME=" + cache / ""};
}

}  // namespace

const Json& Outcome::kernel(const std::string& name) const {
  for (const Json& each : results.at("kernels")) {
    if (each.at("name") == name) return each;
  }
  throw std::runtime_error("no kernel " + name + " in:\n" + text);
}

std::set<std::string> Outcome::causes(const std::string& name) const {
  std::set<std::string> all;
  for (const Json& finding : kernel(name).at("findings"))
    all.insert(finding.at("cause").get<std::string>());
  return all;
}

Words Project::command(const Words& arguments) const {
  Words words = in_folder(*this / "");
  words.emplace_back(OPSWEEP_PROGRAM);
  words.insert(words.end(), arguments.begin(), arguments.end());
  if (!arguments.empty() &&
      std::set<std::string>{"run", "replay", "flaky"}.contains(arguments[0])) {
    words.insert(words.end() - std::ssize(arguments) + 1, {"--device", "sim"});
  }
  return words;
}

Outcome Project::run(const Words& command) const {
  const Finished finished = run_to_end({command});
  Outcome outcome{
      WIFEXITED(finished.status) ? WEXITSTATUS(finished.status) : -1, finished.output, {}};
  const std::string file = *this / "opsweep-out/results.json";
  if (std::filesystem::exists(file)) outcome.results = Json::parse(read_file(file));
  return outcome;
}

Outcome Project::opsweep(const Words& arguments) const { return run(command(arguments)); }

Outcome Project::shell(const std::string& line) const {
  Words words = in_folder(*this / "");
  words.insert(words.end(), {"sh", "-c", line});
  return run(words);
}

Outcome Project::sweep(const std::string& kernels, const Words& more) const {
  Words words{"run", "--impl", faults_plugin, "--kernel", kernels, "--seed", "1"};
  words.insert(words.end(), more.begin(), more.end());
  return opsweep(words);
}

Words Project::seed_files() const {
  Words files;
  std::error_code none;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(*this / "seeds", none)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

std::string line_of(const std::string& file, const std::string& comment,
                    const std::string& folder) {
  const std::string text = read_file(source_root / "tests" / folder / file);
  const std::size_t at = text.find("// " + comment);
  if (at == std::string::npos) throw std::runtime_error(file + " has no comment " + comment);
  const auto end = text.begin() + static_cast<std::ptrdiff_t>(at);
  return file + ":" + std::to_string(std::count(text.begin(), end, '\n') + 1);
}

std::string schema_errors(const std::string& schema, const std::string& file) {
  const Finished finished =
      run_to_end({{OPSWEEP_JSONSCHEMA, "-i", file, source_root / "docs" / schema}});
  return finished.status == 0 ? "" : file + ": " + finished.output;
}

}  // namespace opsweep::test
