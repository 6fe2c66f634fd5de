#include "python/native/case_note.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <utility>

#include "core/error.hpp"

namespace opsweep::python {
namespace {

constexpr std::size_t room_for_name = 1024;
constexpr std::array fatal_signals{SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};

CaseNote* first_note = nullptr;
std::array<struct sigaction, fatal_signals.size()> earlier_actions;

}  // namespace

struct FatalSignals {
  // Whoever had the signal before, such as faulthandler, gets it next.
  static void handle(int number, siginfo_t* info, void* /*context*/) {
    CaseNote::tell_all();
    give_back();
    if (info->si_code <= 0) std::raise(number);  // a faulting instruction raises it again itself
  }

  static void take() {
    struct sigaction action {};
    action.sa_sigaction = handle;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (std::size_t i = 0; i < fatal_signals.size(); ++i)
      sigaction(fatal_signals[i], &action, &earlier_actions[i]);
  }

  static void give_back() {
    for (std::size_t i = 0; i < fatal_signals.size(); ++i) {
      struct sigaction now {};
      sigaction(fatal_signals[i], nullptr, &now);
      if (now.sa_sigaction == handle) sigaction(fatal_signals[i], &earlier_actions[i], nullptr);
    }
  }
};

CaseNote::CaseNote(Path file, std::string before, std::string after, int descriptor)
    : file_(std::move(file)),
      before_(std::move(before)),
      after_(std::move(after)),
      descriptor_(descriptor),
      capacity_(before_.size() + room_for_name + after_.size()) {
  // Written out in full, since a store to a hole on a full disk would be a SIGBUS.
  const std::string blank = std::string(capacity_, ' ') + "\n";
  const Descriptor opened(open(file_.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  void* memory = MAP_FAILED;
  if (opened.get() >= 0 && ::write(opened.get(), blank.data(), blank.size()) == std::ssize(blank))
    memory = mmap(nullptr, capacity_, PROT_READ | PROT_WRITE, MAP_SHARED, opened.get(), 0);
  if (memory == MAP_FAILED) {
    const std::string cause = std::strerror(errno);
    unlink(file_.c_str());
    throw BadInput(fmt::format("cannot write '{}': {}", file_.string(), cause));
  }
  text_ = static_cast<char*>(memory);
  if (first_note == nullptr) FatalSignals::take();
  next_ = std::exchange(first_note, this);
}

CaseNote::~CaseNote() {
  CaseNote** link = &first_note;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
  if (first_note == nullptr) FatalSignals::give_back();
  munmap(text_, capacity_);
  unlink(file_.c_str());
}

void CaseNote::write(const std::string& name) {
  char* end = std::ranges::copy(before_, text_).out;
  const char* limit = end + room_for_name - 3;
  *end++ = '"';
  for (std::size_t i = 0; i < name.size() && end < limit; ++i) {
    if (name[i] == '"' || name[i] == '\\') *end++ = '\\';
    *end++ = name[i];
  }
  *end++ = '"';
  end = std::ranges::copy(after_, end).out;
  const auto length = static_cast<std::size_t>(end - text_);
  if (length < length_) std::memset(end, ' ', length_ - length);
  length_ = length;
}

void CaseNote::tell_all() {
  for (const CaseNote* note = first_note; note != nullptr; note = note->next_) {
    if (::write(note->descriptor_, "\n", 1) < 0 ||
        ::write(note->descriptor_, note->text_, note->length_) < 0)
      return;
  }
}

}  // namespace opsweep::python
