// The case in hand, kept where it outlives the interpreter.
#pragma once

#include <string>

#include "harness/system/files.hpp"

namespace opsweep::python {

// A mapped file, so that noting a case costs no system call. It is removed with the object. A fatal
// signal also copies it to a descriptor. Make and destroy these only with the GIL held.
class CaseNote {
 public:
  // The text is `before`, the case as a Python string, and `after`. Throws BadInput.
  CaseNote(Path file, std::string before, std::string after, int descriptor);
  CaseNote(const CaseNote&) = delete;
  CaseNote& operator=(const CaseNote&) = delete;
  ~CaseNote();

  void write(const std::string& name);

 private:
  static void tell_all();
  friend struct FatalSignals;

  Path file_;
  std::string before_, after_;
  int descriptor_;
  char* text_ = nullptr;
  std::size_t capacity_;
  std::size_t length_ = 0;
  CaseNote* next_ = nullptr;  // other threads may be checking too
};

}  // namespace opsweep::python
