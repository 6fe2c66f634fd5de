#include "harness/cli/completion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/catalogue.hpp"
#include "core/declaration.hpp"
#include "core/error.hpp"
#include "harness/execute/device.hpp"
#include "harness/system/installation.hpp"

namespace opsweep {
namespace {

using Words = std::vector<std::string>;

constexpr std::pair<const char*, const char*> scripts[] = {
    {"bash", "bash-completion/completions/opsweep"},
    {"zsh", "zsh/site-functions/_opsweep"},
    {"fish", "fish/vendor_completions.d/opsweep.fish"}};

// The words that would finish the one being typed.
class Candidates {
 public:
  explicit Candidates(std::string typed) : typed_(std::move(typed)) {}

  // Completes only what follows the last `separator`, as in "--dtype=" or "f16,".
  void keep_up_to(char separator) {
    const std::size_t at = typed_.rfind(separator);
    if (at != std::string::npos) kept_ = std::max(kept_, at + 1);
  }
  std::string_view rest() const { return std::string_view(typed_).substr(kept_); }

  void add(const std::string& word, const std::string& description = {}) {
    if (word.starts_with(rest())) candidates_.emplace(typed_.substr(0, kept_) + word, description);
  }

  std::string text() const {
    std::string lines = "words\n";
    for (const auto& [word, description] : candidates_)
      lines += fmt::format("{}\t{}\n", word, description);
    return lines;
  }

 private:
  std::string typed_;
  std::size_t kept_ = 0;
  std::map<std::string, std::string> candidates_;
};

// Null where the word is none of the command's flags.
const CLI::Option* flag_named(const CLI::App& command, const std::string& word) {
  return word.starts_with('-') ? command.get_option_no_throw(word) : nullptr;
}

// "FILE", as in the help; empty for a flag that takes no value.
std::string value_name(const CLI::Option& flag) {
  return flag.get_items_expected_max() > 0 ? flag.get_type_name() : "";
}

// The operators named on the command line, or all if none is named.
std::vector<const Operator*> operators_in(const Words& words) {
  std::vector<const Operator*> operators;
  for (const std::string& word : words) {
    if (const Operator* op = built_in_catalogue().named(word)) operators.push_back(op);
  }
  return operators.empty() ? built_in_catalogue().all() : operators;
}

std::string complete_value(const CLI::Option& flag, Candidates candidates, const Words& words) {
  if (value_name(flag).starts_with("FILE")) return "files\n";
  if (value_name(flag) == "DIR") return "folders\n";
  if (flag.get_name() == "--dtype") {
    candidates.keep_up_to(',');
    for (const Format& format : formats) candidates.add(name_of(format.dtype));
  } else if (flag.get_name() == "--device") {
    for (const std::string& device : device_choices()) candidates.add(device);
  } else if (flag.get_name() == "--attr") {
    for (const Operator* op : operators_in(words)) {
      for (const Attribute& attribute : op->attributes) candidates.add(attribute.name + "=");
    }
  } else if (flag.get_name() == "--family") {
    for (const Operator* op : operators_in(words)) {
      for (const Family& family : op->families) candidates.add(family.name);
    }
  } else if (flag.get_name() == "--declare") {
    candidates.keep_up_to('.');
    for (const std::string& opening : declaration_openings()) candidates.add(opening);
  }
  return candidates.text();
}

std::string complete_operand(const CLI::App& program, const std::string& operand,
                             Candidates candidates) {
  if (operand == "DIR") return "folders\n";
  if (operand == "CASE") return "files\n";
  if (operand.starts_with("OP")) {
    for (const Operator* op : built_in_catalogue().all()) candidates.add(op->name, op->signature());
  } else if (operand == "SHELL") {
    for (const auto& [shell, script] : scripts) candidates.add(shell);
  } else if (operand == "COMMAND") {
    for (const CLI::App* command : program.get_subcommands({}))
      candidates.add(command->get_name(), command->get_description());
  }
  return candidates.text();
}

}  // namespace

std::string complete(const CLI::App& program, Words words) {
  const std::string typed = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  Candidates candidates(typed);
  const auto named = program.get_subcommands(
      [&](const CLI::App* one) { return !words.empty() && one->get_name() == words[0]; });
  if (!words.empty() && named.empty()) return candidates.text();
  const CLI::App& command = words.empty() ? program : *named[0];

  const CLI::Option* before = words.empty() ? nullptr : flag_named(command, words.back());
  if (before != nullptr && !value_name(*before).empty())
    return complete_value(*before, candidates, words);
  const auto operands = command.get_options(&CLI::Option::get_positional);
  if (!typed.starts_with('-') && (words.empty() || !operands.empty()))
    return complete_operand(program, words.empty() ? "COMMAND" : operands[0]->get_name(true),
                            candidates);

  const std::size_t equals = typed.find('=');
  const CLI::Option* joined = flag_named(command, typed.substr(0, equals));
  if (joined != nullptr && equals != std::string::npos) {
    candidates.keep_up_to('=');
    return complete_value(*joined, candidates, words);
  }
  for (const CLI::Option* flag : command.get_options()) {
    for (const std::string& name : flag->get_lnames())
      candidates.add("--" + name, flag->get_description());
    for (const std::string& name : flag->get_snames())
      candidates.add("-" + name, flag->get_description());
  }
  return candidates.text();
}

std::string completion_script(const Words& shells) {
  if (shells.size() != 1) throw BadInput("completion takes one shell: bash, zsh or fish");
  Words known;
  for (const auto& [shell, script] : scripts) {
    if (shells[0] == shell)
      return std::string(MappedFile(installation::share_folder() / script).text());
    known.emplace_back(shell);
  }
  throw BadInput(unknown("shell", shells[0], known));
}

}  // namespace opsweep
