#include "simulator/engine/instructions/hopper/transfer.hpp"

#include <cstring>

#include "simulator/engine/instructions/float_bits.hpp"

namespace opsweep::sim {
namespace {

// To nearest, with ties to even, as Triton does where it has no tensor map.
void round_to_tf32(std::span<std::byte> bytes) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint32_t)) {
    uint32_t bits = 0;
    std::memcpy(&bits, &bytes[at], sizeof bits);
    if ((bits & f32_infinity) != f32_infinity) bits = (bits + 0xfff + (bits >> 13 & 1)) & tf32_bits;
    std::memcpy(&bytes[at], &bits, sizeof bits);
  }
}

}  // namespace

AsyncTransfer::AsyncTransfer(const Issuer& issuer) : launch_(issuer.launch()) {
  if (issuer.warp.is_traced())
    site_ = issuer.warp.finding(issuer.instruction, issuer.lane, FindingKind::non_finite, {});
}

void AsyncTransfer::signal(const Issuer& issuer, Mbarrier& signalled) {
  barrier_ = &signalled;
  completion->channel = signalled.channel;
  issuer.launch().notify(&Observer::on_phase_arrival,
                         PhaseArrival{issuer.warp, lane_bit(issuer.lane), signalled.channel,
                                      PhaseArrival::Kind::copy});
}

void AsyncTransfer::read_sources() {
  if (std::exchange(is_read_, true)) return;
  size_t total = 0;
  for (const Piece& piece : pieces) total += piece.bytes;
  values_.resize(2 * total);
  Storage next{values_.data(), values_.data() + total};
  for (const Piece& piece : pieces) {
    const Storage from =
        piece.from.host != nullptr ? piece.from : Storage{constant.data(), constant_shadow.data()};
    next.copy_from(from, piece.bytes);
    note_copy(next.host, from.host, piece.bytes);
    next = next + piece.bytes;
  }
  if (rounds_to_tf32) round_to_tf32(values_);
}

void AsyncTransfer::write(Storage from, const Piece& piece) const {
  if (reduction == Reduction::exchange) {
    note_copy(piece.to.host, from.host, piece.bytes);
    return piece.to.copy_from(from, piece.bytes);
  }
  const unsigned size = size_of(type);
  const Space space = barrier_ != nullptr ? Space::shared : Space::global;
  const auto reduce = [&](const std::byte* operands, std::byte* held) {
    for (unsigned at = 0; held != nullptr && at < piece.bytes; at += size) {
      uint64_t old = 0;
      uint64_t operand = 0;
      std::memcpy(&old, held + at, size);
      std::memcpy(&operand, operands + at, size);
      const uint64_t value = reduced(reduction, type, space, old, operand);
      std::memcpy(held + at, &value, size);
      if (site_ && held == piece.to.host)
        launch_.notify(&Observer::on_reduction,
                       ReductionEvent{*site_, type, held + at, operands + at, old});
    }
  };
  reduce(from.host, piece.to.host);
  reduce(from.shadow, piece.to.shadow);
}

void AsyncTransfer::finish() {
  if (std::exchange(is_finished_, true)) return;
  read_sources();
  const size_t total = values_.size() / 2;
  Storage next{values_.data(), values_.data() + total};
  for (const Piece& piece : pieces) {
    write(next, piece);
    next = next + piece.bytes;
  }
  note_copy(values_.data(), nullptr, total);
  note_copy(constant.data(), nullptr, constant.size());
  pieces = std::vector<Piece>();
  values_ = std::vector<std::byte>();
  if (barrier_ == nullptr) return;
  completion->count = barrier_->phases_ended + 1;
  barrier_->bytes_arrived += total;
  barrier_->settle();
}

}  // namespace opsweep::sim
