// fmt and xxHash, compiled into the module so that a wheel needs neither where it is installed.
// That covers <fmt/core.h> alone: code that uses fmt's other headers would need its library.

#define FMT_HEADER_ONLY
#include <fmt/format.h>

#define XXH_STATIC_LINKING_ONLY
#define XXH_IMPLEMENTATION
#include <xxhash.h>

namespace {

// The other objects call this function, which is inline here and so is emitted only if it is used.
[[gnu::used]] std::string (*const vformat)(fmt::string_view, fmt::format_args) = fmt::vformat;

}  // namespace
