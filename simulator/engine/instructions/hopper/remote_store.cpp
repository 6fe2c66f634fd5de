// st.async and red.async, which write to a block of the cluster and signal its mbarrier.
#include <cstring>

#include "simulator/engine/instructions/fragment.hpp"
#include "simulator/engine/instructions/hopper/transfer.hpp"

namespace opsweep::sim {
namespace {

// The values are in slots[0] on, as for st. `immediate` has the Reduction, and above it the Type.
constexpr size_t remote_barrier_slot = 5;

void store_remotely(const Issuer& issuer) {
  Warp& warp = issuer.warp;
  const Instruction& instruction = issuer.instruction;
  const MemoryForm& form = instruction.memory;
  const SharedPlace place =
      locate_shared(issuer, issuer.operand<uint64_t>(instruction.slots[address_slot]), form.bytes(),
                    form.bytes(), "a value");
  const auto transfer = std::make_shared<AsyncTransfer>(issuer);
  transfer->reduction = static_cast<Reduction>(instruction.immediate & 0xff);
  transfer->type = static_cast<Type>(instruction.immediate >> 8);
  for (size_t i = 0; i < form.elements; ++i) {
    const Slot slot = instruction.slots[i] + issuer.lane * form.element_bytes;
    const size_t at = i * form.element_bytes;
    std::memcpy(&transfer->constant[at], warp.row<std::byte>(slot), form.element_bytes);
    transfer->note_copy(&transfer->constant[at], warp.row<std::byte>(slot), form.element_bytes);
    std::memcpy(&transfer->constant_shadow[at],
                warp.has_shadow() ? warp.shadow_row<std::byte>(slot) : warp.row<std::byte>(slot),
                form.element_bytes);
  }
  transfer->pieces.push_back({{nullptr}, place.storage(), form.bytes()});
  transfer->signal(
      issuer,
      use_mbarrier(issuer, issuer.operand<uint64_t>(instruction.slots[remote_barrier_slot])));
  const ByteRange range{place.address, form.bytes()};
  warp.launch().notify(&Observer::on_async_access, AsyncAccess{warp,
                                                               instruction,
                                                               issuer.lane,
                                                               WorkKind::remote_store,
                                                               form.kind,
                                                               &place.block,
                                                               place.span,
                                                               {&range, 1},
                                                               transfer->completion});
  place.block.cluster().queue().submit([transfer] { transfer->finish(); });
}

void run_remote_store(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  for_each_lane(lanes, [&](unsigned lane) { store_remotely({warp, instruction, lane}); });
}

void decode_remote_store(Decoder& decoder) {
  decoder.require(decoder.take("async") && decoder.take("mbarrier::complete_tx::bytes"));
  decoder.take_any({"weak", "relaxed"});
  decoder.take("cluster");
  const bool reduces = decoder.mnemonic() == "red";
  const Reduction reduction = reduces ? take_reduction(decoder) : Reduction::exchange;
  const Space space = take_space(decoder);
  const uint8_t count = decoder.take("v2") ? 2 : decoder.take("v4") ? 4 : 1;
  const Type type = decoder.take_type();
  decoder.require(size_of(type) >= 4 && count * size_of(type) <= 16);

  std::array<Slot, 6> slots{};
  for (size_t i = 0; i < count; ++i)
    slots[i] = decoder.source(vector_parts(decoder, 1, count)[i], type);
  slots[address_slot] = generic_address(decoder, decoder.operand(0), space);
  slots[remote_barrier_slot] = generic_address(decoder, decoder.operand(2), space);
  Instruction& store = decoder.emit_effect(run_remote_store);
  store.slots = slots;
  store.immediate = uint64_t(type) << 8 | uint64_t(reduction);
  store.memory = {.kind = reduces ? AccessKind::atomic : AccessKind::write,
                  .space = Space::shared,
                  .element_bytes = uint8_t(size_of(type)),
                  .elements = count};
  decoder.linker().program().has_async_writes = true;
}

}  // namespace

const Rules remote_store_rules = {{"st.async", decode_remote_store},
                                  {"red.async", decode_remote_store}};

}  // namespace opsweep::sim
