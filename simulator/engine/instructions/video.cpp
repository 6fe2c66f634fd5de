// The SIMD video instructions, such as the vabsdiff4 of __vsadu4, on whole registers. An operand
// with a selector or a mask, as in a.b3210, is not simulated.
#include <algorithm>
#include <cstdlib>

#include "simulator/engine/decode/lanes.hpp"
#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {
namespace {

enum class VideoOperation : uint8_t {
  add,
  sub,
  average,
  distance,
  min,
  max,
  eq,
  ne,
  lt,
  le,
  gt,
  ge
};

struct VideoForm {
  VideoOperation operation;
  uint8_t bits;  // of each part
  bool signed_d;
  bool signed_a;
  bool signed_b;
  bool saturates;
  bool accumulates;
  uint8_t padding;
};

int32_t combine_parts(VideoOperation operation, int32_t a, int32_t b) {
  switch (operation) {
    case VideoOperation::add: return a + b;
    case VideoOperation::sub: return a - b;
    case VideoOperation::average: return (a + b + (a + b >= 0 ? 1 : 0)) >> 1;
    case VideoOperation::distance: return std::abs(a - b);
    case VideoOperation::min: return std::min(a, b);
    case VideoOperation::max: return std::max(a, b);
    case VideoOperation::eq: return int32_t{a == b};
    case VideoOperation::ne: return int32_t{a != b};
    case VideoOperation::lt: return int32_t{a < b};
    case VideoOperation::le: return int32_t{a <= b};
    case VideoOperation::gt: return int32_t{a > b};
    default: return int32_t{a >= b};
  }
}

uint32_t combine_words(uint32_t a, uint32_t b, uint32_t c, VideoForm form) {
  const int32_t mask = (1 << form.bits) - 1;
  const auto least = [&](bool has_sign) { return has_sign ? -(mask + 1) / 2 : 0; };
  uint32_t result = form.accumulates ? c : 0;
  for (unsigned bit = 0; bit < 32; bit += form.bits) {
    const auto part = [&](uint32_t word, bool has_sign) {
      return int32_t(((word >> bit) - least(has_sign)) & mask) + least(has_sign);
    };
    int32_t value = combine_parts(form.operation, part(a, form.signed_a), part(b, form.signed_b));
    if (form.saturates)
      value = std::clamp(value, least(form.signed_d), least(form.signed_d) + mask);
    result += form.accumulates ? uint32_t(value) : uint32_t(value & mask) << bit;
  }
  return result;
}

bool take_signedness(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.require(type == Type::u32 || type == Type::s32);
  return is_signed(type);
}

// vset is given as its first comparison.
template <VideoOperation operation>
void decode_video(Decoder& decoder) {
  VideoForm form{};
  form.operation = operation;
  form.bits = decoder.mnemonic().ends_with('2') ? 16 : 8;
  form.accumulates = decoder.take("add");
  if constexpr (operation == VideoOperation::eq) {
    form.operation =
        VideoOperation(size_t(operation) + decoder.take_one({"eq", "ne", "lt", "le", "gt", "ge"}));
  } else {
    form.signed_d = take_signedness(decoder);
    form.saturates = !form.accumulates && decoder.take("sat");
  }
  form.signed_a = take_signedness(decoder);
  form.signed_b = take_signedness(decoder);
  const Handler handler = map_each<uint32_t, uint32_t, uint32_t, uint32_t, VideoForm>(
      [](auto... sources) { return combine_words(sources...); });
  const auto source = [&](size_t position) { return decoder.source(position, Type::b32); };
  decoder.assign(
      Type::b32,
      decoder.apply(handler, {source(1), source(2), source(3),
                              decoder.constant(std::bit_cast<uint64_t>(form), Type::b64)}));
}

}  // namespace

const Rules video_rules = {{"vadd2", decode_video<VideoOperation::add>},
                           {"vadd4", decode_video<VideoOperation::add>},
                           {"vsub2", decode_video<VideoOperation::sub>},
                           {"vsub4", decode_video<VideoOperation::sub>},
                           {"vavrg2", decode_video<VideoOperation::average>},
                           {"vavrg4", decode_video<VideoOperation::average>},
                           {"vabsdiff2", decode_video<VideoOperation::distance>},
                           {"vabsdiff4", decode_video<VideoOperation::distance>},
                           {"vmin2", decode_video<VideoOperation::min>},
                           {"vmin4", decode_video<VideoOperation::min>},
                           {"vmax2", decode_video<VideoOperation::max>},
                           {"vmax4", decode_video<VideoOperation::max>},
                           {"vset2", decode_video<VideoOperation::eq>},
                           {"vset4", decode_video<VideoOperation::eq>}};

}  // namespace opsweep::sim
