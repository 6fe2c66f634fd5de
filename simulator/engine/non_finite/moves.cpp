#include "simulator/engine/non_finite/moves.hpp"

namespace opsweep::sim {
namespace {

class Move {
 public:
  Move(const TracedStatement& statement, std::span<const TaggedBits> sources,
       const Origins& origins)
      : opcode_(statement.opcode),
        size_(statement.element_bytes),
        sources_(sources),
        origins_(origins) {}

  Tag tag_of(int byte) const {
    if (is("mov")) return of(byte / size_, byte % size_);
    if (is("and") || is("or") || is("xor") || is("not") || is("lop3")) return of_all(byte);
    if (opcode_ == "prmt.b32") {
      const auto chosen = int(sources_[2].bits >> 4 * byte & 7);
      return of(chosen / 4, chosen % 4);
    }
    if ((is("shl") || is("shr")) && sources_[1].bits % 8 == 0 && sources_[1].bits < 64)
      return of(0, byte + int(sources_[1].bits / 8) * (is("shl") ? -1 : 1));
    if (is("cvt")) return converted(byte);
    Tag tag = 0;
    for (int any = 0; any < 8; ++any) tag = origins_.earlier(tag, of_all(any));
    return tag;
  }

 private:
  bool is(std::string_view mnemonic) const {
    return opcode_.substr(0, opcode_.find('.')) == mnemonic;
  }

  Tag of(size_t source, int byte) const {
    return source < sources_.size() && byte >= 0 && byte < 8 ? sources_[source].tags[byte] : 0;
  }

  Tag of_all(int byte) const {
    Tag tag = 0;
    for (size_t source = 0; source < sources_.size(); ++source)
      tag = origins_.earlier(tag, of(source, byte));
    return tag;
  }

  // Between integers, or to or from a pair of 8-bit floats. Of two sources the first is the upper.
  Tag converted(int byte) const {
    if (opcode_.find("x2") == std::string_view::npos) return of(0, byte);
    if (sources_.size() == 2) return of(1 - byte % 2, 3);
    return opcode_.ends_with("f16x2") ? of(0, 2 * byte + 1) : of(0, byte / 2);
  }

  std::string_view opcode_;
  int size_;
  std::span<const TaggedBits> sources_;
  const Origins& origins_;
};

}  // namespace

Tags moved_tags(const TracedStatement& statement, std::span<const TaggedBits> sources,
                size_t position, uint64_t bits, const Origins& origins) {
  Tags tags{};
  if (std::ranges::all_of(sources, [&](const TaggedBits& one) { return one.tags == tags; }))
    return tags;
  const Move move(statement, sources, origins);
  const bool is_unpacked = statement.results.size() > 1;
  const size_t size = statement.element_bytes;
  for (size_t byte = 0; byte < (is_unpacked ? size : tags.size()); ++byte) {
    // No exponent of a NaN or an infinity is 0, so this drops what a mask has cleared.
    if ((bits >> 8 * byte & 0xff) == 0) continue;
    const size_t at = position * size + byte;
    tags[byte] = is_unpacked ? sources[0].tags[at % tags.size()] : move.tag_of(int(byte));
  }
  return tags;
}

}  // namespace opsweep::sim
