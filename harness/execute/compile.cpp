#include "harness/execute/compile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/execute/ptx_sections.hpp"
#include "harness/execute/record_code.hpp"
#include "harness/system/installation.hpp"
#include "harness/system/process.hpp"

namespace opsweep {
namespace {

namespace fs = std::filesystem;
using installation::cache_folder;
using Words = std::vector<std::string>;

// Raise it when add_sections changes, so that cached plugins are built again.
constexpr int sections_format = 2;

// Only GCC traces comparisons with no other coverage and no library.
bool names_other_compiler(const std::string& word) {
  const std::string name = Path(word.substr(word.find('=') + 1)).filename();
  return std::ranges::any_of(std::array{"clang", "nvc++", "pgc++", "icp"},
                             [&](const char* other) { return name.find(other) != name.npos; });
}

// Makes the launcher tell the worker what it compares. See <opsweep/detail/comparisons.h>.
Words tracing_flags(const Words& command) {
  Words words = split(
      environment_variable("NVCC_PREPEND_FLAGS") + " " + environment_variable("NVCC_APPEND_FLAGS"),
      ' ');
  words.insert(words.end(), command.begin(), command.end());
  std::string compiler = environment_variable("NVCC_CCBIN");
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!words[i].starts_with("-ccbin") && !words[i].starts_with("--compiler-bindir")) continue;
    const bool is_joined = words[i].find('=') != std::string::npos || i + 1 == words.size();
    compiler = words[is_joined ? i : i + 1];
  }
  if (names_other_compiler(compiler)) return {};
  return {"-Xcompiler=-fsanitize-coverage=trace-cmp", "-DOPSWEEP_TRACE_COMPARISONS", "-include",
          installation::include_folder() / "opsweep/detail/comparisons.h"};
}

Words nvcc_command(const Path& source, const Words& flags, const std::string& target) {
  const auto given = [&](std::initializer_list<std::string_view> options) {
    return std::any_of(flags.begin(), flags.end(), [&](const std::string& flag) {
      return std::any_of(options.begin(), options.end(),
                         [&](std::string_view option) { return flag.starts_with(option); });
    });
  };
  const std::string libraries = installation::cuda_library_folder();
  // addr2line 2.40 names the wrong file with DWARF 5.
  Words command{installation::nvcc(),
                "-shared",
                "-cudart=shared",
                "--extended-lambda",
                "--expt-relaxed-constexpr",
                "-Xcompiler=-fPIC,-fvisibility=hidden,-gdwarf-4,-g1",
                "-L" + libraries,
                "-Xlinker=-rpath," + libraries,
                "-I" + installation::include_folder().string()};
  if (!given({"-G", "--device-debug"})) command.emplace_back("-lineinfo");
  if (!given({"-std", "--std"})) command.emplace_back("-std=c++20");
  if (!given({"-rdc", "--relocatable-device-code"})) command.emplace_back("--no-device-link");
  if (!given({"-arch", "--gpu-architecture", "-gencode", "--generate-code"})) {
    command.push_back("-gencode=" + target);
  }
  if (!given({"-ccbin", "--compiler-bindir"}) && !installation::host_compiler().empty()) {
    command.push_back("-ccbin=" + installation::host_compiler().string());
  }
  command.push_back(source.string().starts_with('-') ? "." / source : source);
  command.insert(command.end(), flags.begin(), flags.end());
  const Words tracing = tracing_flags(command);
  command.insert(command.begin() + 1, tracing.begin(), tracing.end());
  return command;
}

// The prerequisites in a makefile rule, where a backslash protects a space or ends a line.
Words prerequisites(std::string_view rule) {
  Words files(1);
  for (std::size_t i = rule.find(": ") + 1; i < rule.size(); ++i) {
    const char next = i + 1 < rule.size() ? rule[i + 1] : '\0';
    if (rule[i] == '\\' && (next == ' ' || next == '#')) {
      files.back() += rule[++i];
    } else if (rule[i] == '\\' && next == '\n') {
      continue;
    } else if (rule[i] != ' ' && rule[i] != '\n') {
      files.back() += rule[i];
    } else if (!files.back().empty()) {
      files.emplace_back();
    }
  }
  std::erase(files, "");
  return files;
}

// Everything but the files' contents that decides what the compiler makes.
std::string recipe_of(const Path& source, const Words& flags, const std::string& target) {
  const Words command = nvcc_command(source, flags, target);
  const bool may_be_relative = source.is_relative() || !flags.empty();
  std::error_code ignored;
  std::string recipe = fmt::format("sections {}\n{}", sections_format, join(command, "\n"));
  if (may_be_relative) recipe += "\n" + fs::current_path(ignored).string();
  recipe +=
      fmt::format("\n{}", fs::last_write_time(command[0], ignored).time_since_epoch().count());
  for (const char* name : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH",
                           "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"}) {
    recipe += "\n" + environment_variable(name);
  }
  return content_hash(recipe);
}

Path file_list(const std::string& recipe) { return cache_folder() / (recipe + ".files"); }

Path plugin_for(const std::string& recipe, const Words& files) {
  std::string contents = recipe;
  for (const std::string& file : files) {
    contents += fs::is_regular_file(file) ? content_hash(MappedFile(file).text()) : "gone";
  }
  return cache_folder() / (content_hash(contents) + ".so");
}

class WorkFolder {
 public:
  WorkFolder() {
    check_writable(cache_folder());
    fs::create_directories(cache_folder());
    std::string name = cache_folder() / "build-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw BadInput("cannot make a folder like " + name);
    path_ = name;
  }
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  const Path& path() const { return path_; }

 private:
  Path path_;
};

void run_tool(const Words& command, const Path& source) {
  const Finished finished = run_to_end({command});
  if (finished.status == 0) return;
  throw BadInput(fmt::format("'{}' does not compile:\n{}", source.string(), trim(finished.output)));
}

// Adds the PTX, and the record of its device code, to what `command` has just built.
void add_sections(const Path& plugin, const Path& source, Words command) {
  std::vector<Path> kept;
  for (const auto& entry : fs::directory_iterator(plugin.parent_path())) {
    if (entry.path().extension() == ".ptx") kept.push_back(entry.path());
  }
  if (kept.empty()) return;
  command.emplace_back("--dryrun");
  const Finished dry_run = run_to_end({command});
  const std::string steps = dry_run.status == 0 ? dry_run.output : "";
  Words objcopy{installation::objcopy(), plugin};
  const auto add = [&](const std::string& section, const std::string& text) {
    if (text.empty()) return;
    const Path file = plugin.string() + section;
    replace_file(file, text);
    objcopy.insert(objcopy.end(), {"--add-section", section + "=" + file.string()});
  };
  const PtxSections ptx = ptx_sections(steps, kept);
  add(".opsweep_ptx", ptx.main);
  add(".opsweep_ptx_variants", ptx.variants);
  add(".opsweep_code", record_code(steps, kept));
  run_tool(objcopy, source);
}

}  // namespace

// nvcc's output differs from run to run, and the system's headers from machine to machine.
std::string source_hash(const Path& source, const Words& flags, const std::string& target) {
  const MappedFile list(file_list(recipe_of(source, flags, target)));
  std::error_code ignored;
  const std::string toolkit =
      fs::weakly_canonical(installation::nvcc(), ignored).parent_path().parent_path();
  std::set<std::string> parts;
  for (const std::string& file : split(list.text(), '\n')) {
    const std::string real = fs::weakly_canonical(file, ignored);
    const bool of_system = real.starts_with("/usr/include/") || real.starts_with("/usr/lib/") ||
                           (toolkit.size() > 4 && real.starts_with(toolkit + "/"));
    if ((file == source || !of_system) && fs::is_regular_file(file))
      parts.insert(content_hash(MappedFile(file).text()));
  }
  // A folder of headers may be elsewhere on another machine. What was taken from it counts.
  Words words(parts.begin(), parts.end());
  std::ranges::copy_if(flags, std::back_inserter(words),
                       [](const std::string& flag) { return !flag.starts_with("-I"); });
  return content_hash(join(words, "\n"));
}

Path compile_plugin(const Path& source, const Words& flags, const std::string& target) {
  const MappedFile readable(source);
  Words command = nvcc_command(source, flags, target);
  const std::string recipe = recipe_of(source, flags, target);
  const Path list = file_list(recipe);
  if (fs::exists(list)) {
    Path cached = plugin_for(recipe, split(MappedFile(list).text(), '\n'));
    if (fs::exists(cached)) return cached;
  }

  const WorkFolder work;
  const Path built = work.path() / "plugin.so";
  const Path rule = work.path() / "plugin.d";
  const auto started = fs::last_write_time(work.path());
  command.insert(command.end(),
                 {"--keep", "--keep-dir", work.path(), "-MD", "-MF", rule, "-o", built});
  run_tool(command, source);
  add_sections(built, source, command);

  Words files = prerequisites(MappedFile(rule).text());
  files.push_back(source);
  std::copy_if(flags.begin(), flags.end(), std::back_inserter(files),
               [](const std::string& flag) { return fs::is_regular_file(flag); });
  Path plugin = plugin_for(recipe, files);
  // A file saved during the compile may not be what was compiled: use the result, this once.
  const auto ended = fs::file_time_type::clock::now();
  const bool edited = std::any_of(files.begin(), files.end(), [&](const std::string& file) {
    std::error_code gone;
    const auto saved = fs::last_write_time(file, gone);
    return saved > started && saved <= ended;
  });
  if (edited) plugin.replace_filename(work.path().filename().string() + ".so");
  fs::rename(built, plugin);
  replace_file(list, join(files, "\n"));
  return plugin;
}

}  // namespace opsweep
