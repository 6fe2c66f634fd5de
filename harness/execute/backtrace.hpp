#pragma once

#include "core/fault.hpp"

namespace opsweep {

// "function at file:line" for the frames down to the launcher, innermost first, by addr2line.
std::vector<std::string> name_frames(const std::vector<StackFrame>& stack);

// What a worker printed last, if anything, and then the frames in which it died.
std::vector<std::string> output_and_frames(const Fault& death);

// A source file's path, relative to the working folder where it lies within that.
std::string short_path(const std::string& path);

// A function's demangled name, without the parts that tell a reader nothing.
std::string short_name(std::string name);

}  // namespace opsweep
