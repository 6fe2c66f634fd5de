#include "simulator/engine/decode/primitives.hpp"

#include <functional>

#include "simulator/engine/decode/lanes.hpp"

namespace opsweep::sim {
namespace {

template <class T>
Handler select_rows() {
  return vectorised([](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    const auto& slots = instruction.slots;
    T* row = warp.row<T>(slots[0]);
    Row<T> spare;
    T* to = lanes == all_lanes ? row : spare.data();
    blend_rows(to, warp.row<T>(slots[1]), warp.row<T>(slots[2]), warp.predicate(slots[3]));
    if (lanes != all_lanes) blend_rows(row, to, row, lanes);
  });
}

template <class Function>
Handler bitwise(Type type) {
  if (type != Type::pred) return by_width<2>(type, Function{});
  return [](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    const auto& slots = instruction.slots;
    warp.set_predicate(slots[0], Function{}(warp.predicate(slots[1]), warp.predicate(slots[2])),
                       lanes);
  };
}

}  // namespace

bool host_has_avx2() {
#ifdef __x86_64__
  __builtin_cpu_init();  // a static initialiser may be asking
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi2");
#else
  return false;
#endif
}

Handler move_handler(Type type) {
  if (type != Type::pred) return by_width<1>(type, [](auto a) { return a; });
  return [](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    const LaneMask value = warp.predicate(instruction.slots[1]) ^ instruction.immediate;
    warp.set_predicate(instruction.slots[0], value, lanes);
  };
}

Handler extend_handler(Type type) {
  if (type == Type::s8) return map<int32_t, int32_t>([](int32_t a) { return (a << 24) >> 24; });
  if (type == Type::s16) return map<int32_t, int32_t>([](int32_t a) { return (a << 16) >> 16; });
  if (size_of(type) == 1) return map<uint32_t, uint32_t>([](uint32_t a) { return a & 0xff; });
  return map<uint32_t, uint32_t>([](uint32_t a) { return a & 0xffff; });
}

Handler widen_handler(bool is_signed) {
  const auto same = [](auto a) { return a; };
  return is_signed ? map<int64_t, int32_t>(same) : map<uint64_t, uint32_t>(same);
}

Handler extract_handler() {
  return vectorised([](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    const auto* from = warp.row<uint64_t>(instruction.slots[1]);
    const uint64_t shift = instruction.immediate;
    fill_row<uint32_t>(warp, instruction.slots[0], lanes,
                       [=](unsigned lane) { return from[lane] >> shift; });
  });
}

Handler select_handler(Type type) {
  return is_wide(type) ? select_rows<uint64_t>() : select_rows<uint32_t>();
}

Handler pack_halves_handler() {
  return map_alike<uint32_t, 2>(
      [](uint32_t low, uint32_t high) { return (low & 0xffff) | high << 16; });
}

Handler upper_half_handler() {
  return map_alike<uint32_t, 1>([](uint32_t a) { return a >> 16; });
}

Handler add_handler(Type type) { return by_width<2>(type, std::plus{}); }

Handler equal_handler(Type type) {
  return is_wide(type) ? map<bool, uint64_t, uint64_t>(std::equal_to{})
                       : map<bool, uint32_t, uint32_t>(std::equal_to{});
}

Handler logic_handler(Logic logic, Type type) {
  if (logic == Logic::bit_and) return bitwise<std::bit_and<>>(type);
  return logic == Logic::bit_or ? bitwise<std::bit_or<>>(type) : bitwise<std::bit_xor<>>(type);
}

}  // namespace opsweep::sim
