// The examples under each command's help.
#pragma once

#include <string>
#include <string_view>

namespace opsweep {

// Of a command, or of the program where that is "".
std::string footer_of(std::string_view command);

}  // namespace opsweep
