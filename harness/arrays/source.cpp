#include "harness/arrays/source.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/containers.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/arrays/formats.hpp"

namespace opsweep {
namespace {

constexpr std::size_t most_names_shown = 20;

// Both a file's name and an array's may have colons, so the longest start that is a file wins.
std::pair<Path, std::optional<std::string>> split_word(const std::string& word) {
  std::error_code ignored;
  if (std::filesystem::exists(word, ignored)) return {word, std::nullopt};
  for (std::size_t colon = word.size(); colon-- > 0;) {
    if (word[colon] == ':' && std::filesystem::is_regular_file(word.substr(0, colon), ignored)) {
      return {word.substr(0, colon), word.substr(colon + 1)};
    }
  }
  return {word, std::nullopt};
}

class ArrayFile {
 public:
  explicit ArrayFile(const std::string& word) {
    std::tie(path_, name_) = split_word(word);
    const auto file = std::make_shared<const MappedFile>(path_);
    try {
      contents_ = read_contents({file->text(), file});
    } catch (const BadInput& error) {
      refuse(error.what());
    }
  }

  // Whether the file has several arrays and the word names none.
  bool is_ambiguous() const { return !name_ && contents_.size() > 1; }
  bool has(const std::string& name) const { return contents_.contains(name); }

  ArraySource array(const std::string& name) const {
    if (!has(name) && has(""))
      refuse(fmt::format("a .npy file has no names; leave out ':{}'", name));
    if (!has(name)) refuse(fmt::format("it has no array '{}'; it holds {}", name, listed(name)));
    ArraySource source{path_, name, {}};
    try {
      source.stored = contents_.at(name)();
    } catch (const BadInput& error) {
      source.refuse(error.what());
    }
    return source;
  }

  ArraySource chosen() const {
    if (is_ambiguous()) refuse_ambiguous("");
    return array(name_.value_or(contents_.begin()->first));
  }

  [[noreturn]] void refuse_ambiguous(const std::string& more) const {
    refuse(fmt::format("it holds {} arrays: {}; choose one as {}:NAME{}", contents_.size(),
                       listed(""), path_.string(), more));
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    ArraySource{path_, "", {}}.refuse(reason);
  }

  // Where there are too many names to show, those that contain `wanted` come first.
  std::string listed(const std::string& wanted) const {
    auto names =
        map_to_vector(contents_, [](const auto& entry) { return entry.first.substr(0, 200); });
    if (names.size() <= most_names_shown) return join(names, ", ");
    std::stable_partition(names.begin(), names.end(), [&](const std::string& name) {
      return name.find(wanted) != std::string::npos;
    });
    names.resize(most_names_shown);
    return fmt::format("{} and {} more", join(names, ", "), contents_.size() - most_names_shown);
  }

  Path path_;
  std::optional<std::string> name_;
  Contents contents_;
};

}  // namespace

std::string ArraySource::text() const { return path.string() + (name.empty() ? "" : ":" + name); }

std::string ArraySource::short_text() const {
  return ArraySource{path.filename(), name, {}}.text();
}

Array ArraySource::load(DType dtype) const try {
  return opsweep::load(stored, dtype);
} catch (const BadInput& error) {
  refuse(error.what());
}

void ArraySource::refuse(const std::string& reason) const {
  throw BadInput(fmt::format("array '{}': {}", text(), reason));
}

ArraySource open_array(const std::string& word) { return ArrayFile(word).chosen(); }

std::vector<ArraySource> open_arrays(const std::vector<std::string>& words,
                                     const std::vector<std::string>& tensors, const char* flag,
                                     const std::string& op) {
  std::vector<ArraySource> sources;
  sources.reserve(tensors.size());
  if (words.size() == 1) {
    if (const ArrayFile file(words[0]); file.is_ambiguous()) {
      for (const std::string& tensor : tensors) {
        if (!file.has(tensor)) {
          file.refuse_ambiguous(
              fmt::format(" for each {}, or name them {}", flag, join(tensors, ", ")));
        }
        sources.push_back(file.array(tensor));
      }
      return sources;
    }
  }
  if (words.size() != tensors.size()) {
    throw BadInput(fmt::format("{} takes one {} for each of {}, and got {}", op, flag,
                               join(tensors, ", "), words.size()));
  }
  for (const std::string& word : words) sources.push_back(open_array(word));
  return sources;
}

}  // namespace opsweep
