#include "simulator/engine/non_finite/trace.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "simulator/engine/instructions/shuffle.hpp"
#include "simulator/engine/machine/block.hpp"

namespace opsweep::sim {
namespace {

using TracedKind = TracedStatement::Kind;

size_t register_bytes(const TracedOperand& operand) { return is_wide(operand.type) ? 8 : 4; }

const std::byte* place_of(const Warp& warp, const TracedOperand& operand, unsigned lane) {
  return warp.row<std::byte>(operand.slot) + lane * register_bytes(operand);
}

uint64_t bits_at(const std::byte* place, size_t bytes) {
  uint64_t bits = 0;
  std::memcpy(&bits, place, bytes);
  return bits;
}

// `half` chooses one of a pair, and means nothing for another type.
double value_of(Type type, uint64_t bits, unsigned half = 0) {
  if (is_packed(type)) bits >>= 16 * half;
  return value_at(reinterpret_cast<const std::byte*>(&bits), element_of(type));
}

std::string operand_text(Type type, uint64_t bits, unsigned half = 0) {
  return is_float(type) ? value_text(value_of(type, bits, half), type) : fmt::format("{}", bits);
}

Tags all_bytes(Tag tag) {
  Tags tags;
  tags.fill(tag);
  return tags;
}

const std::byte* accessed_byte(const Access& access, unsigned lane, unsigned byte) {
  const uint64_t address = access.addresses[lane] + byte;
  if (access.peer != nullptr) return access.peer->shared_memory() + (address - shared_window);
  return access.warp.host_byte(*access.span, address, lane);
}

// The lane that has this byte of a register of an 8 by 8 matrix, and the byte there.
std::pair<unsigned, size_t> holder_of(const TracedStatement& statement, unsigned lane,
                                      size_t byte) {
  if (!statement.transposes) return {lane, byte};
  const unsigned row = lane % 4 * 2 + byte / 2, column = lane / 4;
  return {row * 4 + column / 2, column % 2 * 2 + byte % 2};
}

}  // namespace

std::optional<Finding> NonFiniteTrace::origin_at(const std::byte* place) const {
  const Tag tag = origins_.at(place);
  return tag == 0 ? std::nullopt : std::optional(origins_.finding(tag));
}

// Such memory is used again by later blocks, and for anything once the launch is over.
void NonFiniteTrace::use_in_launch(const std::byte* first, size_t bytes) {
  origins_.set(first, bytes, 0);
  launch_memory_[first] = bytes;
}

void NonFiniteTrace::on_launch_end(const Launch& /*launch*/) {
  for (const auto& [first, bytes] : launch_memory_) origins_.set(first, bytes, 0);
  launch_memory_.clear();
  warps_.clear();
}

void NonFiniteTrace::on_block_start(const Block& block) {
  use_in_launch(block.shared_memory(), block.shared_bytes());
  for (const Warp& warp : block.warps()) warps_.erase(&warp);
}

NonFiniteTrace::Lanes& NonFiniteTrace::lanes_of(const Warp& warp) {
  const auto [entry, is_new] = warps_.try_emplace(&warp);
  if (is_new) use_in_launch(warp.row<std::byte>(0), warp.launch().program().register_bytes);
  return entry->second;
}

TaggedBits NonFiniteTrace::read_register(const Warp& warp, const TracedOperand& operand,
                                         unsigned lane) const {
  const std::byte* place = place_of(warp, operand, lane);
  TaggedBits value{bits_at(place, size_of(operand.type) == 2 ? 2 : register_bytes(operand))};
  for (size_t byte = 0; byte < register_bytes(operand); ++byte)
    value.tags[byte] = origins_.at(place + byte);
  return value;
}

void NonFiniteTrace::on_access(const Access& access) {
  const MemoryForm& form = access.instruction.memory;
  if (form.is_bulk) return;  // see on_bytes_copied
  Lanes& lanes = lanes_of(access.warp);
  // The next byte of what the lane's statement stores.
  const auto next_stored = [&](unsigned number) -> Tag {
    Lane& lane = lanes[number];
    const size_t at = lane.stored_bytes++;
    if (form.is_async) return at < lane.loaded.size() ? lane.loaded[at] : 0;
    if (lane.statement == nullptr || lane.statement->kind != TracedKind::store) return 0;
    const size_t size = lane.statement->element_bytes;
    const auto [holder, byte] = holder_of(*lane.statement, number, at % size);
    const std::vector<TaggedBits>& sources = lanes[holder].sources;
    // A compare-and-swap stores its second operand.
    const size_t source = lane.statement->opcode.find(".cas") != std::string::npos ? 1 : at / size;
    return source < sources.size() ? sources[source].tags[byte] : 0;
  };
  for_each_lane(access.lanes, [&](unsigned number) {
    for (unsigned byte = 0; byte < form.bytes(); ++byte) {
      const std::byte* place = accessed_byte(access, number, byte);
      const Tag old = form.kind == AccessKind::write ? 0 : origins_.at(place);
      if (form.kind != AccessKind::write) lanes[number].loaded.push_back(old);
      if (form.kind != AccessKind::read)
        origins_.set(place, 1, origins_.earlier(old, next_stored(number)));
    }
    if (form.kind == AccessKind::atomic) watch_atomic(access, number, lanes[number]);
  });
}

// An atomic sum overflows in memory, so that is read before the statement and after it.
void NonFiniteTrace::watch_atomic(const Access& access, unsigned lane, Lane& own) {
  if (own.statement == nullptr || own.sources.empty() || !is_float(own.statement->sources[0].type))
    return;
  const Type type = own.statement->sources[0].type;
  const std::byte* const first = accessed_byte(access, lane, 0);
  const std::vector<std::byte> before(first, first + access.instruction.memory.bytes());
  own.after_atomic = [=, this, &own, &warp = access.warp, &instruction = access.instruction] {
    for (size_t i = 0, size = size_of(type); i * size < before.size(); ++i) {
      tag_overflow(type, first + i * size, bits_at(&before[i * size], size), own.sources[i].bits,
                   [&](const std::string& text) {
                     return warp.finding(instruction, lane, FindingKind::non_finite,
                                         own.statement->opcode + text);
                   });
    }
  };
}

void NonFiniteTrace::on_reduction(const ReductionEvent& event) {
  const size_t size = size_of(event.type);
  for (size_t byte = 0; byte < size; ++byte) {
    const Tag tag = origins_.earlier(origins_.at(event.sum + byte), origins_.at(event.term + byte));
    origins_.set(event.sum + byte, 1, tag);
  }
  tag_overflow(event.type, event.sum, event.before, bits_at(event.term, size),
               [&](const std::string& text) {
                 Finding finding = event.site;
                 finding.message = "a bulk reduction" + text;
                 return finding;
               });
}

// `describe` is given the message, but for its subject.
void NonFiniteTrace::tag_overflow(Type type, const std::byte* sum, uint64_t before, uint64_t term,
                                  const std::function<Finding(std::string)>& describe) {
  const Type element = element_of(type);
  const size_t size = size_of(element);
  for (unsigned half = 0; half * size < size_of(type); ++half) {
    const TaggedValue now = origins_.read(sum + half * size, element);
    if (std::isfinite(now.value) || now.tag != 0 || !std::isfinite(value_of(type, before, half)) ||
        !std::isfinite(value_of(type, term, half)))
      continue;
    const Finding finding =
        describe(fmt::format(" made {} from {} and terms such as {}", value_text(now.value, type),
                             operand_text(type, before, half), operand_text(type, term, half)));
    origins_.set(sum + half * size, size, origins_.add(finding, Origins::Kind::computed));
  }
}

void NonFiniteTrace::on_bytes_copied(const std::byte* to, const std::byte* from, size_t bytes) {
  origins_.copy(to, from, bytes);
}

void NonFiniteTrace::on_product(const ProductEvent& event, bool is_done) {
  if (is_done) return product_.value().tag_result(event, origins_);
  product_.emplace(event, origins_);
}

void NonFiniteTrace::on_statement(const Warp& warp, const Instruction& marker, LaneMask active,
                                  bool is_done) {
  const TracedStatement& statement = warp.launch().program().traced[marker.immediate];
  Lanes& lanes = lanes_of(warp);
  for_each_lane(active, [&](unsigned number) {
    Lane& lane = lanes[number];
    if (!is_done) {
      lane.statement = &statement;
      lane.stored_bytes = 0;
      lane.after_atomic = {};
      lane.loaded.clear();
      lane.sources.clear();
      for (const TracedOperand& source : statement.sources)
        lane.sources.push_back(read_register(warp, source, number));
      return;
    }
    if (lane.statement != &statement) return;
    if (lane.after_atomic) lane.after_atomic();
    if (statement.kind == TracedKind::store && lane.stored_bytes == 0) {
      if (!std::exchange(lane.is_passing, true)) lane.passed.clear();
      // Of two values with the same bits, either may be the one that is loaded.
      for (const auto& [bits, tags] : lane.sources) {
        Tags& known = lane.passed.try_emplace(bits, tags).first->second;
        if (known != tags) known = {};
      }
    } else if (statement.kind == TracedKind::load) {
      lane.is_passing = false;
    }
    for (size_t position = 0; position < statement.results.size(); ++position) {
      const TracedOperand& result = statement.results[position];
      const Tags tags = result_tags({warp, marker, number, lanes, statement}, position);
      for (size_t byte = 0; byte < register_bytes(result); ++byte)
        origins_.set(place_of(warp, result, number) + byte, 1, tags[byte]);
    }
  });
}

Tags NonFiniteTrace::result_tags(const Step& step, size_t position) {
  const auto& [warp, marker, lane, lanes, statement] = step;
  const TracedOperand& result = statement.results[position];
  const uint64_t bits = read_register(warp, result, lane).bits;
  if (is_float(result.type) && std::isfinite(value_of(result.type, bits, 0)) &&
      std::isfinite(value_of(result.type, bits, 1)))
    return {};
  switch (statement.kind) {
    case TracedKind::compute: {
      const Tag low = computed_tag(step, bits, 0);
      if (!is_packed(result.type)) return all_bytes(low);
      const Tag high = computed_tag(step, bits, 1);
      return {low, low, high, high};
    }
    case TracedKind::select: return selected_tags(step, bits);
    case TracedKind::shuffle: return shuffled_tags(step);
    case TracedKind::move:
      if (!statement.transposes)
        return moved_tags(statement, step.own().sources, position, bits, origins_);
      break;
    default:
      if (!step.own().loaded.empty()) break;
      const auto passed = step.own().passed.find(bits);
      return passed == step.own().passed.end() ? Tags{} : passed->second;
  }
  Tags tags{};
  for (size_t i = 0; i < statement.element_bytes; ++i) {
    const auto [holder, byte] = holder_of(statement, lane, i);
    const Lane& from = lanes[holder];
    if (from.statement != &statement) continue;
    // A wmma in f16 repeats its fragment.
    tags[i] = statement.kind == TracedKind::move
                  ? from.sources[0].tags[byte]
                  : from.loaded[(position * statement.element_bytes + byte) % from.loaded.size()];
  }
  return tags;
}

Tags NonFiniteTrace::selected_tags(const Step& step, uint64_t bits) {
  const TracedStatement& statement = step.statement;
  const size_t chosen =
      (step.warp.predicate(statement.condition) & lane_bit(step.lane)) != 0 ? 0 : 1;
  const Type type = statement.results[0].type;
  if (!is_float(type) || !statement.sources[chosen].is_literal)
    return step.own().sources[chosen].tags;
  const std::string value = operand_text(type, bits);
  return all_bytes(
      statement.in_math_library
          ? origins_.add(step.finding("the math library returned " + value),
                         Origins::Kind::computed)
          : origins_.add(step.finding(statement.opcode + " chose the constant " + value),
                         Origins::Kind::constant));
}

Tags NonFiniteTrace::shuffled_tags(const Step& step) const {
  const std::vector<TaggedBits>& sources = step.own().sources;
  if (sources.size() < 3) return {};
  const int from = shuffle_source(shuffle_named(step.statement.opcode), int(step.lane),
                                  int(sources[1].bits), int(sources[2].bits))
                       .lane;
  const Lane& other = step.lanes[from];
  return other.statement == &step.statement
             ? other.sources[0].tags
             : read_register(step.warp, step.statement.sources[0], from).tags;
}

// `half` is of a result that is a pair.
Tag NonFiniteTrace::computed_tag(const Step& step, uint64_t bits, unsigned half) {
  const TracedStatement& statement = step.statement;
  const Type result_type = statement.results[0].type;
  const double result = value_of(result_type, bits, half);
  if (is_float(result_type) && std::isfinite(result)) return 0;

  const bool picks_one =
      statement.opcode.starts_with("min.") || statement.opcode.starts_with("max.");
  std::vector<TaggedValue> operands;
  std::vector<std::string> texts;
  Tag tag = 0;
  bool has_nan = false;
  bool has_constant = false;
  bool has_input = false;  // that is not finite
  for (size_t i = 0; i < statement.sources.size(); ++i) {
    const auto& [slot, type, is_literal] = statement.sources[i];
    // A conversion to a pair makes the upper half from its first operand.
    if (is_packed(result_type) && !is_packed(type) && i == half) continue;
    const TaggedBits& source = step.own().sources[i];
    const size_t last_byte = is_packed(type) ? 2 * half + 1 : size_of(type) - 1;
    const TaggedValue operand{value_of(type, source.bits, half), source.tags[last_byte]};
    // A minimum or a maximum drops the other operand.
    if (picks_one && operand.value != result && !(std::isnan(operand.value) && std::isnan(result)))
      continue;
    operands.push_back(operand);
    texts.push_back(operand_text(type, source.bits, half));
    if (is_float(type) && std::isfinite(operand.value)) continue;
    tag = origins_.earlier(tag, operand.tag);
    has_nan |= std::isnan(operand.value);
    if (!std::isfinite(operand.value))
      (is_literal || operand.tag != 0 ? has_constant : has_input) = true;
  }
  if (origins_.is_computed(tag) || !is_float(result_type)) return tag;

  const std::string made = value_text(result, result_type);
  const bool sets_constant = statement.sources.size() == 1 && statement.sources[0].is_literal;
  // The library keeps an infinity at hand whether or not it will return one.
  if (statement.in_math_library && has_constant && !has_input && (!sets_constant || has_nan))
    return origins_.add(step.finding("the math library returned " + made), Origins::Kind::computed);
  if (sets_constant) {
    return origins_.add(step.finding(statement.opcode + " set the constant " + made),
                        Origins::Kind::constant);
  }
  return origins_.derive(result, operands, [&] {
    std::string from;
    for (size_t i = 0; i < texts.size(); ++i)
      from += (i == 0 ? "" : i + 1 < texts.size() ? ", " : " and ") + texts[i];
    return step.finding(fmt::format("{} made {} from {}", statement.opcode, made, from));
  });
}

}  // namespace opsweep::sim
