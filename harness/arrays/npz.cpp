// A .npz file is a zip archive of .npy files.
#include <fmt/core.h>

#include "core/error.hpp"
#include "harness/arrays/formats.hpp"
#include "harness/arrays/zip.hpp"

namespace opsweep {

Contents read_npz(const SharedBytes& file) {
  constexpr std::string_view ending = ".npy";
  Contents contents;
  for (const ZipEntry& entry : zip_entries(file)) {
    if (entry.name.ends_with("/data.pkl")) {
      throw BadInput(
          "it is a pickle from torch.save, which is never loaded; save the tensors with "
          "safetensors.torch.save_file");
    }
    if (!entry.name.ends_with(ending) || entry.name.starts_with("__MACOSX/")) continue;
    const std::string name = entry.name.substr(0, entry.name.size() - ending.size());
    const auto read = [entry] {
      return read_npy_header(entry.start(most_npy_header).bytes, entry.size,
                             [entry] { return entry.full(); });
    };
    if (!contents.emplace(name, read).second) {
      throw BadInput(fmt::format("it has two arrays named '{}'", name.substr(0, 200)));
    }
  }
  if (contents.empty()) throw BadInput("it is a zip archive with no .npy file in it");
  return contents;
}

}  // namespace opsweep
