#include "harness/system/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "core/error.hpp"
#include "core/text.hpp"

namespace opsweep {
namespace {

std::vector<char*> pointers(const std::vector<std::string>& strings) {
  std::vector<char*> result(strings.size() + 1);
  std::transform(strings.begin(), strings.end(), result.begin(),
                 [](const std::string& text) { return const_cast<char*>(text.c_str()); });
  return result;
}

std::vector<std::string> environment_with(const std::vector<std::string>& own) {
  std::vector<std::string> all = own;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    const auto replaces = [&](const std::string& setting) { return setting.starts_with(name); };
    if (std::none_of(own.begin(), own.end(), replaces)) all.emplace_back(*entry);
  }
  return all;
}

[[noreturn]] void cannot_start(const Command& command, int error) {
  const bool lacks_nvcc = error == ENOENT && command.arguments[0] == "nvcc";
  throw NoVerdict(Reason::no_process,
                  fmt::format("cannot start {}: {}{}", command.arguments[0], std::strerror(error),
                              lacks_nvcc ? "; a .cu file needs the CUDA toolkit's nvcc in PATH, or "
                                           "else give --impl a built plugin"
                                         : ""));
}

// A compiler driver passes on what happened to its steps in words of its own.
bool met_file_size_limit(const Finished& finished) {
  if (finished.status == 0 || file_size_limit() == SIZE_MAX) return false;
  const auto says = [&](const char* sign) {
    return finished.output.find(sign) != std::string::npos;
  };
  return (WIFSIGNALED(finished.status) && WTERMSIG(finished.status) == SIGXFSZ) ||
         WEXITSTATUS(finished.status) == 128 + SIGXFSZ ||
         std::ranges::any_of(std::array{"File size limit", "File too large", "signal 25"}, says);
}

}  // namespace

Process::Process(const Command& command) : own_group_(command.own_group) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) cannot_start(command, errno);
  output_ = Descriptor(ends[0]);
  const Descriptor write_end(ends[1]);
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);

  // Copies above the child's numbers, so that placing one cannot close another.
  std::vector<int> wanted{write_end.get(), write_end.get()};
  wanted.insert(wanted.end(), command.descriptors.begin(), command.descriptors.end());
  std::vector<Descriptor> copies;
  for (const int fd : wanted) {
    copies.emplace_back(fcntl(fd, F_DUPFD_CLOEXEC, wanted.size() + 1));
    if (copies.back().get() < 0) cannot_start(command, errno);
  }

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (int i = 0; i < std::ssize(copies); ++i) {
    posix_spawn_file_actions_adddup2(&actions, copies[i].get(), i + 1);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes,
                           own_group_ ? POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK : 0);
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&blocked, number);
  posix_spawnattr_setsigmask(&attributes, &blocked);

  const auto environment = environment_with(command.environment);
  const int error = posix_spawnp(&pid_, command.arguments[0].c_str(), &actions, &attributes,
                                 pointers(command.arguments).data(), pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) cannot_start(command, error);
}

bool Process::read_output(std::string& text) {
  char buffer[65536];
  const ssize_t count = read(output_.get(), buffer, sizeof buffer);
  if (count > 0) text.append(buffer, count);
  return count != 0;
}

void Process::signal(int number) const {
  if (pid_ != 0) kill(pid_, number);
}

bool Process::has_ended() const {
  siginfo_t info{};
  return pid_ == 0 || waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

int Process::stop() {
  if (pid_ != 0 && own_group_) kill(-pid_, SIGKILL);
  signal(SIGKILL);
  return wait();
}

int Process::wait() {
  while (pid_ != 0 && waitpid(pid_, &status_, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  return status_;
}

Finished run_to_end(const Command& command) {
  Process process(command);
  Finished finished;
  pollfd output{process.output_descriptor(), POLLIN, 0};
  while (process.read_output(finished.output)) poll(&output, 1, -1);
  finished.status = process.wait();
  if (met_file_size_limit(finished))
    finished.output +=
        fmt::format("{} was stopped by {}\n", command.arguments[0], file_size_limit_text());
  return finished;
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::size_t file_size_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur
                                                                                 : SIZE_MAX;
}

std::string file_size_limit_text() {
  return fmt::format("the file-size limit of {} KiB (ulimit -f)",
                     grouped(static_cast<std::int64_t>(file_size_limit() / 1024)));
}

std::string status_name(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exit code {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", WTERMSIG(status));
}

}  // namespace opsweep
