// How <opsweep/check.hpp> runs the opsweep program. Nothing here is promised.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <system_error>
#include <vector>

namespace opsweep::program_detail {

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "opsweep-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), "opsweep cannot make " + path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

// "" where there is no such file.
inline std::string contents(const std::string& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

inline void erase_all(std::string& text, const std::string& part) {
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at))
    text.erase(at, part.size());
}

inline std::string program() {
  const char* given = std::getenv("OPSWEEP_PROGRAM");
  if (given != nullptr && *given != 0) return given;
#ifdef OPSWEEP_PROGRAM
  if (access(OPSWEEP_PROGRAM, X_OK) == 0) return OPSWEEP_PROGRAM;
#endif
  return "opsweep";
}

struct Ending {
  int code = -1;  // where it did not start or did not exit
  std::string output;
  std::string findings;  // keys and values, each ending in a NUL
};

inline Ending run(std::vector<std::string> words, const TemporaryFolder& folder) {
  words.insert(words.begin(), program());
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  // getenv takes the first of two that share a name.
  std::string channel = "OPSWEEP_FINDINGS_FILE=" + folder / "findings";
  std::vector<char*> environment{channel.data()};
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry)
    environment.push_back(*entry);
  environment.push_back(nullptr);

  const std::string log = folder / "output";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);

  Ending ending;
  if (error != 0) {
    ending.output = "opsweep: no verdict: cannot start '" + words[0] +
                    "': " + std::strerror(error) +
                    "; link opsweep::opsweep, set OPSWEEP_PROGRAM, or put opsweep in PATH\n";
    return ending;
  }
  int status = 0;
  pid_t waited = 0;
  while ((waited = waitpid(child, &status, 0)) < 0 && errno == EINTR) {
  }
  ending.output = contents(log);
  ending.findings = contents(folder / "findings");
  if (waited < 0) {
    ending.output += "opsweep: no verdict: its exit code was lost, as when SIGCHLD is ignored\n";
  } else if (WIFEXITED(status)) {
    ending.code = WEXITSTATUS(status);
  } else {
    ending.output +=
        "opsweep: no verdict: it was killed by signal " + std::to_string(WTERMSIG(status)) + "\n";
  }
  return ending;
}

}  // namespace opsweep::program_detail
