// Barriers, fences, and the instructions by which a warp's lanes exchange values.
#include <algorithm>
#include <functional>

#include "simulator/engine/decode/lanes.hpp"
#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/instructions/instructions.hpp"
#include "simulator/engine/instructions/shuffle.hpp"
#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {
namespace {

// Emits a warp collective. Lanes meet only at instructions with the same opcode.
Instruction& emit_collective(Decoder& decoder, Handler handler, Slot wide_value) {
  const Slot members = decoder.source(decoder.operand_count() - 1, Type::b32);
  Instruction& instruction = decoder.emit(Flow::warp_sync);
  instruction.run = handler;
  instruction.immediate = std::hash<std::string>{}(decoder.statement().opcode);
  instruction.slots[collective_members] = members;
  instruction.slots[collective_value] = wide_value;
  return instruction;
}

// Assigns `d` or `d|p`.
void assign_with_flag(Decoder& decoder) {
  const Slot value = decoder.add_result(collective_result);
  const Slot flag = decoder.add_result(collective_flag);
  const Operand& destination = decoder.operand(0);
  const bool is_pair = destination.form == Operand::Form::pair;
  decoder.assign(is_pair ? destination.parts[0] : destination, Type::b32, value);
  if (is_pair) decoder.assign(destination.parts[1], Type::pred, flag);
}

void set_result(const Warp& warp, const Instruction& instruction, LaneMask lanes, uint32_t value) {
  auto* results = warp.row<uint32_t>(instruction.slots[collective_result]);
  for_each_lane(lanes, [&](unsigned lane) { results[lane] = value; });
}

LaneMask members_holding(const Warp& warp, uint64_t value) {
  LaneMask holding = 0;
  for_each_lane(warp.exchange().members, [&](unsigned lane) {
    if (warp.exchange().values[lane] == value) holding |= lane_bit(lane);
  });
  return holding;
}

// Sets each lane's source, and returns the lanes whose source is within their segment.
template <Shuffle mode>
[[gnu::always_inline]] inline LaneMask find_sources(const Warp& warp,
                                                    const Instruction& instruction,
                                                    Row<int>& sources) {
  const auto* selectors = warp.row<int>(instruction.slots[collective_lane]);
  const auto* clamps = warp.row<int>(instruction.slots[collective_clamp]);
  LaneMask in_range = 0;
  for (int lane = 0; lane < int{warp_size}; ++lane) {
    const auto [from, valid] = shuffle_source(mode, lane, selectors[lane], clamps[lane]);
    sources[lane] = from;
    in_range |= lane_bits<LaneMask>[lane] & (valid ? all_lanes : 0);
  }
  return in_range;
}

// A source that takes no part gives garbage.
[[gnu::noinline]] void shuffle_among_some(Warp& warp, const Instruction& instruction,
                                          LaneMask lanes, const Row<int>& sources,
                                          Row<uint32_t>& taken) {
  const auto [members, values] = warp.exchange();
  for (; lanes != 0; lanes &= lanes - 1) {
    const unsigned lane = first_lane(lanes);
    const unsigned from = sources[lane];
    const bool is_member = (members & lane_bit(from)) != 0;
    taken[lane] = is_member ? values[from] : warp.garbage_word();
    if (is_member || warp.in_shadow()) continue;
    warp.make_shadow();
    warp.notify_undefined(instruction, lane_bit(lane), UndefinedEvent::Kind::shuffled, from);
  }
}

template <Shuffle mode>
Handler shuffle_handler() {
  return vectorised([](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    Row<int> sources;
    Row<uint32_t> taken{};
    const LaneMask in_range = find_sources<mode>(warp, instruction, sources);
    if (const auto [members, values] = warp.exchange(); members == all_lanes) {
      for (unsigned lane = 0; lane < warp_size; ++lane) taken[lane] = values[sources[lane]];
    } else {
      shuffle_among_some(warp, instruction, lanes, sources, taken);
    }
    // Written last, because make_shadow() must copy the operands before they are overwritten.
    auto* results = warp.row<uint32_t>(instruction.slots[collective_result]);
    blend_rows(results, taken.data(), results, lanes);
    warp.set_predicate(instruction.slots[collective_flag], in_range, lanes);
  });
}

void decode_shuffle(Decoder& decoder) {
  const std::array handlers{shuffle_handler<Shuffle::up>(), shuffle_handler<Shuffle::down>(),
                            shuffle_handler<Shuffle::butterfly>(),
                            shuffle_handler<Shuffle::index>()};
  const Handler handler = handlers[decoder.take_one({"up", "down", "bfly", "idx"})];
  decoder.require(decoder.take("sync") && decoder.take("b32") && decoder.operand_count() == 5);
  const Slot selector = decoder.source(2, Type::b32);
  const Slot clamp = decoder.source(3, Type::b32);
  Instruction& shuffle =
      emit_collective(decoder, handler, decoder.widen(decoder.source(1, Type::b32), false));
  shuffle.slots[collective_lane] = selector;
  shuffle.slots[collective_clamp] = clamp;
  assign_with_flag(decoder);
}

enum class Vote : uint8_t { all, any, uniform, ballot };

template <Vote mode>
void run_vote(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const LaneMask true_lanes = members_holding(warp, 1);
  if (mode == Vote::ballot) return set_result(warp, instruction, lanes, true_lanes);
  const bool unanimous = true_lanes == warp.exchange().members;
  const bool result = mode == Vote::all   ? unanimous
                      : mode == Vote::any ? true_lanes != 0
                                          : unanimous || true_lanes == 0;
  warp.set_predicate(instruction.slots[collective_result], result ? all_lanes : 0, lanes);
}

void decode_vote(Decoder& decoder) {
  static constexpr std::array<Handler, 4> handlers{run_vote<Vote::all>, run_vote<Vote::any>,
                                                   run_vote<Vote::uniform>, run_vote<Vote::ballot>};
  const size_t mode = decoder.take_one({"all", "any", "uni", "ballot"});
  const Type type = Vote(mode) == Vote::ballot ? Type::b32 : Type::pred;
  decoder.require(decoder.take("sync") && decoder.take_type() == type &&
                  decoder.operand_count() == 3);
  emit_collective(decoder, handlers[mode],
                  decoder.apply(select_handler(Type::b64),
                                {decoder.constant(1, Type::b64), decoder.constant(0, Type::b64),
                                 decoder.source(1, Type::pred)}));
  decoder.assign(type, decoder.add_result(collective_result));
}

void run_match_any(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  for_each_lane(lanes, [&](unsigned lane) {
    set_result(warp, instruction, lane_bit(lane),
               members_holding(warp, warp.exchange().values[lane]));
  });
}

void run_match_all(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto [members, values] = warp.exchange();
  const bool same = members_holding(warp, values[first_lane(members)]) == members;
  set_result(warp, instruction, lanes, same ? members : 0);
  warp.set_predicate(instruction.slots[collective_flag], same ? all_lanes : 0, lanes);
}

void decode_match(Decoder& decoder) {
  const bool any = decoder.take_one({"any", "all"}) == 0;
  const Type type = decoder.take_one({"b32", "b64"}) == 0 ? Type::b32 : Type::b64;
  decoder.require(decoder.take("sync") && decoder.operand_count() == 3);
  decoder.require(!any || decoder.operand(0).form != Operand::Form::pair);
  const Slot value = decoder.source(1, type);
  emit_collective(decoder, any ? run_match_any : run_match_all,
                  is_wide(type) ? value : decoder.widen(value, false));
  assign_with_flag(decoder);
}

// The values are extended as their type says, so one signed comparison serves both.
template <class Combine>
Handler reduction(Combine /*combine*/) {
  return [](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    const Warp::Exchange& exchange = warp.exchange();
    auto total = int64_t(exchange.values[first_lane(exchange.members)]);
    for_each_lane(exchange.members & (exchange.members - 1),
                  [&](unsigned lane) { total = Combine{}(total, int64_t(exchange.values[lane])); });
    set_result(warp, instruction, lanes, total);
  };
}

void decode_reduce(Decoder& decoder) {
  const std::array handlers{reduction(std::plus{}),
                            reduction([](int64_t a, int64_t b) { return std::min(a, b); }),
                            reduction([](int64_t a, int64_t b) { return std::max(a, b); }),
                            reduction(std::bit_and{}),
                            reduction(std::bit_or{}),
                            reduction(std::bit_xor{})};
  const Handler handler = handlers[decoder.take_one({"add", "min", "max", "and", "or", "xor"})];
  const Type type = decoder.take_type();
  decoder.require(decoder.take("sync") && size_of(type) == 4 && !is_float(type) &&
                  decoder.operand_count() == 3);
  emit_collective(decoder, handler, decoder.widen(decoder.source(1, type), is_signed(type)));
  decoder.assign(type, decoder.add_result(collective_result));
}

// The manual does not say which lane, but CUTLASS's producers count on its being the first.
void run_elect(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const unsigned leader = first_lane(warp.exchange().members);
  set_result(warp, instruction, lanes, leader);
  warp.set_predicate(instruction.slots[collective_flag], lane_bit(leader), lanes);
}

void decode_elect(Decoder& decoder) {
  decoder.require(decoder.take("sync") && decoder.operand_count() == 2);
  emit_collective(decoder, run_elect, decoder.constant(0, Type::b64));
  assign_with_flag(decoder);
}

void decode_active_mask(Decoder& decoder) {
  decoder.take_one({"b32"});
  // Hardware keeps lanes converged where it can, and much code that uses activemask relies on it.
  decoder.emit(Flow::converge);
  const Handler handler = [](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    set_result(warp, instruction, lanes, lanes);
  };
  decoder.assign(Type::b32, decoder.apply(handler, {}));
}

void run_barrier_count(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  set_result(warp, instruction, lanes, warp.barrier_votes().count);
}

template <bool needs_all>
void run_barrier_vote(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const bool result = needs_all ? warp.barrier_votes().count == warp.barrier_votes().voters
                                : warp.barrier_votes().count != 0;
  warp.set_predicate(instruction.slots[barrier_result], result ? all_lanes : 0, lanes);
}

void decode_barrier(Decoder& decoder) {
  if (decoder.take("warp")) {
    decoder.require(decoder.take("sync") && decoder.operand_count() == 1);
    emit_collective(decoder, nullptr, true_slot).memory.ordering = Ordering::sc;
    return;
  }
  enum Action : uint8_t { wait, arrive, reduce };
  const size_t action = decoder.take_one({"sync", "arrive", "red"});
  decoder.take("cta");
  const bool aligned = decoder.take("aligned") || decoder.mnemonic() == "bar";
  if (action == arrive) emit_warp_sync(decoder, false);
  size_t position = action == reduce ? 1 : 0;
  const Slot number = decoder.source(position++, Type::u32);
  const bool is_counted = decoder.operand_count() > position + (action == reduce ? 1 : 0);
  const Slot threads = is_counted ? decoder.source(position++, Type::u32) : decoder.constant(0);
  const Slot vote = action == reduce ? decoder.source(position, Type::pred) : true_slot;
  Instruction& barrier = decoder.emit(action == arrive ? Flow::barrier_arrive : Flow::barrier,
                                      {0, number, threads, vote});
  barrier.immediate = aligned && !is_counted ? 1 : 0;
  if (action != reduce) return;
  static constexpr std::array<Handler, 3> handlers{run_barrier_count, run_barrier_vote<true>,
                                                   run_barrier_vote<false>};
  const size_t mode = decoder.take_one({"popc", "and", "or"});
  barrier.run = handlers[mode];
  const Type type = mode == 0 ? Type::u32 : Type::pred;
  decoder.require(decoder.take_type() == type);
  decoder.assign(type, decoder.add_result(barrier_result));
}

// Memory is sequentially consistent here, so a fence matters only to the observers.
void decode_fence(Decoder& decoder) {
  Instruction& fence =
      decoder.emit_effect([](Warp& warp, const Instruction& instruction, LaneMask lanes) {
        warp.launch().notify(&Observer::on_fence, warp, instruction, lanes);
      });
  const bool is_membar = decoder.mnemonic() == "membar";
  fence.memory.scope =
      static_cast<Scope>(decoder.take_one({"cta", "cluster", is_membar ? "gl" : "gpu", "sys"}));
  // Taken for a fence on all memory, which may hide a race in global memory.
  decoder.take_any({"sync_restrict::shared::cta", "sync_restrict::shared::cluster"});
  constexpr std::array orderings{Ordering::acq_rel, Ordering::sc, Ordering::acquire,
                                 Ordering::release};
  fence.memory.ordering =
      orderings[is_membar ? 1
                          : decoder.take_any({"acq_rel", "sc", "acquire", "release"}).value_or(0)];
}

// Launches run one after another here, so these too matter only to the observers.
void decode_grid_dependency(Decoder& decoder) {
  if (decoder.take_one({"wait", "launch_dependents"}) == 0) {
    decoder.emit_effect([](Warp& warp, const Instruction&, LaneMask lanes) {
      warp.launch().notify(&Observer::on_dependency_wait, warp, lanes);
    });
  } else {
    decoder.emit_effect([](Warp& warp, const Instruction&, LaneMask lanes) {
      warp.launch().notify(&Observer::on_dependents_launch, warp, lanes);
    });
  }
}

void decode_sleep(Decoder& decoder) {
  decoder.take_one({"u32"});
  decoder.source(0, Type::u32);
  // The duration is ignored, so one that depends on garbage is harmless.
  decoder.emit([](Warp& warp, const Instruction&, LaneMask) { warp.note_polling(Space::global); });
}

}  // namespace

void emit_warp_sync(Decoder& decoder, bool orders_memory) {
  const Slot members = decoder.constant(all_lanes);
  const size_t pc = decoder.linker().program().code.size();
  Instruction& sync = decoder.emit(Flow::warp_sync);
  sync.immediate = pc;
  sync.slots[collective_members] = members;
  if (orders_memory) sync.memory.ordering = Ordering::sc;
}

const Rules synchronisation_rules = {{"shfl", decode_shuffle},
                                     {"vote", decode_vote},
                                     {"match", decode_match},
                                     {"redux", decode_reduce},
                                     {"elect", decode_elect},
                                     {"activemask", decode_active_mask},
                                     {"bar", decode_barrier},
                                     {"barrier", decode_barrier},
                                     {"membar", decode_fence},
                                     {"fence", decode_fence},
                                     {"griddepcontrol", decode_grid_dependency},
                                     {"nanosleep", decode_sleep}};

}  // namespace opsweep::sim
