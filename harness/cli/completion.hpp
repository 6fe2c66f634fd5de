// Shell completion. The scripts in share/ know no command or flag: at each Tab they ask the
// program, which answers from the definition that it parses by.
#pragma once

#include <CLI/App.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace opsweep {

// The first argument with which a script asks.
constexpr std::string_view completion_request = "__complete";

// For the words after the program's name, of which the last is being typed. The first line is
// "files" or "folders", which the shell completes itself, or else "words". Each other line is a
// whole word, a tab and a description.
std::string complete(const CLI::App& program, std::vector<std::string> words);

// Throws BadInput unless this is one shell that has a script.
std::string completion_script(const std::vector<std::string>& shells);

}  // namespace opsweep
