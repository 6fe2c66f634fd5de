// An array that a user names, as FILE or FILE:NAME. Every failure is a BadInput that names it.
#pragma once

#include "harness/arrays/stored.hpp"
#include "harness/system/files.hpp"

namespace opsweep {

// Only its headers have been read.
struct ArraySource {
  Path path;
  std::string name;  // in that file; "" in a .npy file
  Stored stored;

  std::string text() const;        // FILE:NAME
  std::string short_text() const;  // with no folder

  // Every value must convert exactly.
  Array load(DType dtype) const;

  [[noreturn]] void refuse(const std::string& reason) const;
};

// With no NAME, the file must hold one array.
ArraySource open_array(const std::string& word);

// One word for each of these tensors, or one file alone that holds arrays of their names. `flag`
// and `op` are for messages.
std::vector<ArraySource> open_arrays(const std::vector<std::string>& words,
                                     const std::vector<std::string>& tensors, const char* flag,
                                     const std::string& op);

}  // namespace opsweep
