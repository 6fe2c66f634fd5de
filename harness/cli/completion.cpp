#include "harness/cli/completion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/catalogue.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/system/installation.hpp"

namespace opsweep {
namespace {

using Words = std::vector<std::string>;

constexpr std::pair<const char*, const char*> scripts[] = {
    {"bash", "bash-completion/completions/opsweep"},
    {"zsh", "zsh/site-functions/_opsweep"},
    {"fish", "fish/vendor_completions.d/opsweep.fish"}};

// The words that would finish the one being typed.
class Offers {
 public:
  explicit Offers(std::string typed) : typed_(std::move(typed)) {}

  // Offers then go on from the last such character, as after "--dtype=" or "f16,".
  void keep_up_to(char separator) {
    const std::size_t at = typed_.rfind(separator);
    if (at != std::string::npos) kept_ = std::max(kept_, at + 1);
  }
  std::string_view rest() const { return std::string_view(typed_).substr(kept_); }

  void add(const std::string& word, const std::string& description = {}) {
    if (word.starts_with(rest())) offers_.emplace(typed_.substr(0, kept_) + word, description);
  }

  std::string text() const {
    std::string lines = "words\n";
    for (const auto& [word, description] : offers_)
      lines += fmt::format("{}\t{}\n", word, description);
    return lines;
  }

 private:
  std::string typed_;
  std::size_t kept_ = 0;
  std::map<std::string, std::string> offers_;
};

template <class Named>
const Named* named(const std::vector<Named>& all, std::string_view name) {
  const auto found = std::ranges::find(all, name, &Named::name);
  return found == all.end() ? nullptr : &*found;
}

// Those of the operators on the line, or else of all.
void add_attributes(Offers& offers, const Words& words) {
  std::vector<const Operator*> operators;
  for (const std::string& word : words) {
    if (const Operator* op = built_in_catalogue().named(word)) operators.push_back(op);
  }
  for (const Operator* op : operators.empty() ? built_in_catalogue().all() : operators) {
    for (const Attribute& attribute : op->attributes) offers.add(attribute.name + "=");
  }
}

std::string complete_value(const Grammar::Flag& flag, Offers offers, const Words& words) {
  if (flag.value.starts_with("FILE")) return "files\n";
  if (flag.value == "DIR") return "folders\n";
  if (flag.name == "--dtype") {
    offers.keep_up_to(',');
    for (const Format& format : formats) offers.add(name_of(format.dtype));
  } else if (flag.name == "--device") {
    for (const char* device : {"auto", "sim", "cuda", "cuda:0", "cuda:all"}) offers.add(device);
  } else if (flag.name == "--attr") {
    add_attributes(offers, words);
  }
  return offers.text();
}

std::string complete_operand(const Grammar& program, const std::string& operand, Offers offers) {
  if (operand == "DIR") return "folders\n";
  if (operand == "CASE") return "files\n";
  if (operand.starts_with("OP")) {
    for (const Operator* op : built_in_catalogue().all()) offers.add(op->name, op->signature());
  } else if (operand == "SHELL") {
    for (const auto& [shell, script] : scripts) offers.add(shell);
  } else if (operand == "COMMAND") {
    for (const Grammar& command : program.commands) offers.add(command.name, command.description);
  }
  return offers.text();
}

}  // namespace

std::string complete(const Grammar& program, Words words) {
  const std::string typed = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  Offers offers(typed);
  const Grammar* command = words.empty() ? &program : named(program.commands, words[0]);
  if (command == nullptr) return offers.text();

  const Grammar::Flag* before = words.empty() ? nullptr : named(command->flags, words.back());
  if (before != nullptr && !before->value.empty()) return complete_value(*before, offers, words);
  if (!typed.starts_with('-') && (command == &program || !command->operand.empty()))
    return complete_operand(program, command == &program ? "COMMAND" : command->operand, offers);

  const std::size_t equals = typed.find('=');
  const Grammar::Flag* joined = named(command->flags, typed.substr(0, equals));
  if (joined != nullptr && equals != std::string::npos) {
    offers.keep_up_to('=');
    return complete_value(*joined, offers, words);
  }
  for (const Grammar::Flag& flag : command->flags) offers.add(flag.name, flag.description);
  return offers.text();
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
