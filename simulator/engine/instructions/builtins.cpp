// The device functions that the driver provides: printf and the failure of an assertion.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <string>

#include "simulator/engine/instructions/access.hpp"
#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {
namespace {

// One thread's call.
struct Call {
  const Warp& warp;
  const Instruction& instruction;
  unsigned lane;

  uint64_t argument(size_t position) const {
    return warp.row<uint64_t>(instruction.slots[position + 1])[lane];
  }
  uint64_t read(uint64_t address, unsigned bytes) const {
    return read_for_driver(warp, instruction, lane, address, bytes);
  }

  std::string string_at(uint64_t address) const {
    if (address == 0) return "(null)";
    std::string text;
    while (const auto c = static_cast<char>(read(address++, 1))) text += c;
    return text;
  }
};

template <class T>
std::string formatted(const std::string& specification, T value) {
  std::string text(std::max(std::snprintf(nullptr, 0, specification.c_str(), value), 0), '\0');
  std::snprintf(text.data(), text.size() + 1, specification.c_str(), value);
  return text;
}

// Formats vprintf's arguments, which lie in a buffer, each aligned to its size.
class Printer {
 public:
  explicit Printer(const Call& call) : call_(call), next_(call.argument(1)) {}

  std::string print(std::string_view format) {
    std::string text;
    for (size_t start = 0; (start = format.find('%')) != format.npos;) {
      const size_t end = format.find_first_not_of("#0- +.*123456789hlz", start + 1);
      if (end == format.npos) break;
      text += format.substr(0, start);
      text += convert(format.substr(start, end - start), format[end]);
      format.remove_prefix(end + 1);
    }
    return text += format;
  }

  uint32_t arguments() const { return arguments_; }

 private:
  uint64_t take(unsigned bytes) {
    ++arguments_;
    next_ = round_up(next_, bytes) + bytes;
    return call_.read(next_ - bytes, bytes);
  }

  std::string convert(std::string_view flags, char conversion) {
    if (conversion == '%') return "%";
    std::string specification;
    for (const char c : flags) {
      if (c == '*') {
        specification += std::to_string(int32_t(take(4)));
      } else if (c != 'l' && c != 'z') {
        specification += c;
      }
    }
    const auto is_one_of = [&](std::string_view set) { return set.find(conversion) != set.npos; };
    if (is_one_of("diouxX") && flags.find_first_of("lz") != flags.npos) {
      return formatted(specification + "ll" + conversion, static_cast<long long>(take(8)));
    }
    specification += conversion;
    if (is_one_of("diouxXc")) return formatted(specification, int32_t(take(4)));
    if (is_one_of("aAeEfFgG")) return formatted(specification, std::bit_cast<double>(take(8)));
    if (conversion == 's') return formatted(specification, call_.string_at(take(8)).c_str());
    if (conversion == 'p') return fmt::format("{:#x}", take(8));
    return specification;
  }

  const Call& call_;
  uint64_t next_;
  uint32_t arguments_ = 0;
};

void run_printf(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  for_each_lane(lanes, [&](unsigned lane) {
    const Call call{warp, instruction, lane};
    Printer printer(call);
    const std::string text = printer.print(call.string_at(call.argument(0)));
    std::fwrite(text.data(), 1, text.size(), stdout);
    warp.row<uint64_t>(instruction.slots[0])[lane] = printer.arguments();
    if (warp.has_shadow())
      warp.shadow_row<uint64_t>(instruction.slots[0])[lane] = printer.arguments();
  });
  std::fflush(stdout);
}

void run_assertion_failure(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Call call{warp, instruction, first_lane(lanes)};
  warp.fail(instruction, call.lane, Status::assertion,
            fmt::format("failed the assertion `{}`", call.string_at(call.argument(0))));
}

}  // namespace

Handler find_builtin(std::string_view name, size_t arguments) {
  if (name == "vprintf" && arguments == 2) return run_printf;
  return name == "__assertfail" && arguments == 5 ? run_assertion_failure : nullptr;
}

}  // namespace opsweep::sim
