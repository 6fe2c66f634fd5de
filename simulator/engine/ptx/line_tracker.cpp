#include "simulator/engine/ptx/line_tracker.hpp"

#include <algorithm>
#include <utility>

namespace opsweep::sim {
namespace {

bool has_any(std::string_view path, std::initializer_list<std::string_view> marks) {
  return std::ranges::any_of(marks,
                             [&](std::string_view mark) { return path.find(mark) != path.npos; });
}

bool declares_intrinsics(std::string_view path) {
  return has_any(path, {"/cuda_fp16.h", "/cuda_bf16.h", "_intrinsics.h", "_atomic_functions.h"});
}

// PTX does not mark system headers, so this goes by the folders and file names of the toolkit,
// Triton and PyTorch.
bool is_toolkit_header(std::string_view path) {
  return path.starts_with("/usr/include/") || declares_intrinsics(path) ||
         has_any(path, {"-linux/include/", "/bin/../include/", "/include/c++/", "/include/crt/",
                        "/include/cccl/", "/include/cub/", "/include/thrust/",
                        "/cooperative_groups", "/triton/language/", "/torch/_inductor/runtime/",
                        "/include/ATen/", "/include/c10/", "/include/torch/", "/include/THC/"});
}

}  // namespace

void LineTracker::scan_to(const char* place) {
  const std::string_view passed(scanned_ != nullptr ? scanned_ : place, place);
  if (const size_t mark = passed.rfind(" inline asm"); mark != passed.npos)
    in_assembly_ = passed.substr(0, mark).ends_with("// begin");
  scanned_ = place;
}

void LineTracker::read(Lexer& lexer) {
  scan_to(lexer.position());
  const auto read_position = [&] {
    return Position{lexer.integer(), lexer.integer(), lexer.integer()};
  };
  const Position position = read_position();
  SourceLine line = line_at(position);
  while (lexer.accept(",")) {
    if (lexer.accept("inlined_at")) {
      const Position caller = read_position();
      const auto known = latest_.find(caller);
      const SourceLine site = known != latest_.end() ? known->second : line_at(caller);
      if (line.in_toolkit || line.line == 0) {
        const SourceLine callee = std::exchange(line, site);
        line.in_memcpy_async |= callee.in_memcpy_async;
        if (callee.in_toolkit && site.author != Author::toolkit)
          line.author = declares_intrinsics(callee.file) ? Author::intrinsic : Author::toolkit;
      } else if (!site.in_toolkit && site.line != 0) {
        line.inlined_at = &call_sites_.emplace_back(site);
      }
    } else {
      lexer.expect("function_name");
      lexer.next();
      if (lexer.accept("+")) lexer.integer();
    }
  }
  // LLVM counts each line of inline assembly as one more of the source, and Triton 3.9's loads and
  // stores are such assembly.
  if (in_assembly_) return;
  latest_[position] = line;
  // Line 0 marks code that the optimiser merged; the line before it is the best guide there is.
  if (line.line != 0) current_ = line;
  current_.is_merged = position[1] == 0;
}

SourceLine LineTracker::line_at(const Position& position) const {
  const auto file = files_.find(position[0]);
  if (file == files_.end()) return {};
  SourceLine line{file->second, static_cast<int>(position[1]), is_toolkit_header(file->second)};
  line.in_memcpy_async = line.in_toolkit && line.file.find("memcpy_async") != line.file.npos;
  line.column = static_cast<int>(position[2]);
  return line;
}

}  // namespace opsweep::sim
