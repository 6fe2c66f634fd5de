// libFuzzer's entry to the array readers; see scripts/fuzz. They may throw BadInput, and no more.
#include "tests/arrays/read_all.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  opsweep::test::read_all({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
