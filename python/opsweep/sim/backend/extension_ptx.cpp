// Linked into each extension, so that it hands over its PTX in whichever process loads it.
#include <dlfcn.h>
#include <opsweep_sim.h>

#include <fstream>
#include <iterator>
#include <string>

namespace {

[[gnu::constructor]] void add_ptx() {
  Dl_info extension{};
  dladdr(reinterpret_cast<void*>(add_ptx), &extension);
  std::ifstream file(std::string(extension.dli_fname) + ".ptx");
  // Never freed, since the runtime reads it in place.
  const auto* text = new std::string(std::istreambuf_iterator<char>(file), {});
  opsweep_sim_add_ptx(text->data(), text->size());
}

}  // namespace
