#include "harness/sweep/describe.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "harness/judge/judge.hpp"
#include "harness/run/backtrace.hpp"

namespace opsweep {
namespace {

constexpr std::int64_t most_terms_shown = 3;
constexpr double most_ulps_offered = 64;

Number number(const std::string& name, const Shape& shape, std::int64_t index, DType dtype,
              Bits bits) {
  const std::string place = element_count(shape) > 1 ? bracketed(coordinates(shape, index)) : "";
  return {name + place, decimal(dtype, bits), hex(dtype, bits)};
}

// The elements of each input that went into the failing one.
std::vector<Number> inputs_behind(const Case& c, const Frame& frame, const Shape& place) {
  std::vector<Number> numbers;
  for (std::size_t input = 0; input < c.inputs.size(); ++input) {
    const Array& array = c.inputs[input];
    Frame::Axes summed = frame.inputs[input];
    std::erase_if(summed, [&](int axis) { return axis == Frame::stretched || place[axis] >= 0; });
    const Shape terms = frame.shape(summed);
    const std::int64_t first = frame.index_at(frame.inputs[input], place);
    Walk walk(terms, frame.strides_along(frame.inputs[input], summed));
    for (std::int64_t i = 0; i < std::min(element_count(terms), most_terms_shown);
         ++i, walk.next()) {
      const std::int64_t index = first + walk.offset();
      numbers.push_back(
          number(c.op->inputs[input], array.shape(), index, array.dtype(), array[index]));
    }
  }
  return numbers;
}

// Nothing for the plainest case of all, a single element.
std::string tensors_text(const Outline& outline) {
  const Setup& setup = outline.setup;
  std::vector<std::string> parts;
  bool plain =
      outline.largest_tensor() == 1 && !outline.broadcasts() && outline.inputs[0].size() == 1;
  for (std::size_t i = 0; i < setup.layouts.size(); ++i) {
    const Layout& layout = setup.layouts[i];
    std::string part = split(outline.tensor_name(i), ' ')[1] + " " + bracketed(outline.shape(i));
    if (layout.is_strided()) part += " with strides " + bracketed(layout.strides(outline.shape(i)));
    if (layout.offset != 0) {
      part += fmt::format(" {} past alignment",
                          counted(layout.offset * format_of(outline.dtype).bytes, "byte"));
    }
    plain = plain && layout == Layout();
    parts.push_back(part);
  }
  if (setup.in_place) {
    parts.push_back(outline.op->outputs[setup.in_place->output] + " written over " +
                    outline.op->inputs[setup.in_place->input]);
  }
  if (setup.nonblocking_stream) parts.emplace_back("on a non-blocking stream");
  if (setup.schedule != 0) parts.push_back(fmt::format("under schedule {}", setup.schedule));
  return plain && parts.size() == setup.layouts.size() ? "" : join(parts, ", ");
}

}  // namespace

void describe(const Failure& failure, const Accuracy& accuracy, Finding& finding) {
  const auto& [c, fault] = failure;
  finding.cause = fault.cause;
  finding.message = fault.message;
  finding.source = fault.source;
  finding.other_source = fault.other_source;
  finding.sanitizer = fault.sanitizer;
  if (!fault.note.empty()) finding.notes.push_back(fault.note);
  finding.output = fault.output;
  finding.backtrace = name_frames(fault.stack);
  const Outline outline = c.outline();
  finding.tensors = tensors_text(outline);
  finding.shrunk_elements = outline.largest_tensor();

  const Frame frame = c.op->frame(outline.inputs);
  if (!fault.mismatch) {
    const Shape origin(frame.extents.size());
    if (element_count(frame.extents) == 1) finding.inputs = inputs_behind(c, frame, origin);
    return;
  }
  const Mismatch& at = *fault.mismatch;
  const Shape& shape = outline.outputs[at.output];
  finding.index = coordinates(shape, at.index);
  if (const std::int64_t terms = element_count(frame.extents) / element_count(shape);
      terms > most_terms_shown) {
    finding.notes.push_back(fmt::format("it is a sum of {} terms, of which {} are shown",
                                        grouped(terms), most_terms_shown));
  }
  finding.inputs = inputs_behind(c, frame, frame.place(frame.outputs[at.output], at.index));
  finding.expected = number(c.op->outputs[at.output], shape, at.index, c.dtype(), at.expected);
  finding.got = number(c.op->outputs[at.output], shape, at.index, c.dtype(), at.got);
  if (fault.cause == Cause::wrong_step || fault.cause == Cause::wrong_value) {
    finding.error = at.error;
    finding.quotient = c.op->reference(c.inputs, at.output, accuracy)->explain_step(at.index);
  }
}

std::string accepting_accuracy(const Failure& failure, const Arrays& outputs,
                               const Accuracy& accuracy) {
  const Case& c = failure.c;
  const Fault& fault = failure.fault;
  if (!fault.mismatch) return {};
  const Mismatch& at = *fault.mismatch;
  const auto accepts = [&](auto declare) {
    Accuracy wider = accuracy;
    declare(wider);
    const Judgement judgement = judge(*c.op, c.inputs, outputs, wider);
    // Ceasing to judge an element explains nothing, unless what came out was flushed to zero.
    const bool explained = c.op->reference(c.inputs, at.output, wider)->settle(at.index).judged ||
                           format_of(c.dtype()).magnitude(at.got) == 0;
    return explained && find_fault(judgement.faults, fault) == nullptr;
  };
  if (accepts([](Accuracy&) {})) return {};  // it is not a fault that the judge sees alone
  if (accepts([](Accuracy& a) { a.any_zero_sign = true; })) return ".any_zero_sign()";
  if (fault.cause == Cause::wrong_step && accepts([](Accuracy& a) { a.either_step = true; })) {
    return ".either_step()";
  }
  if (accepts([](Accuracy& a) { a.flushes_subnormals = true; })) return ".flushes_subnormals()";
  if (format_of(c.dtype()).bytes == 2 && accepts([&](Accuracy& a) { a.accumulator = c.dtype(); })) {
    return fmt::format(".accumulates(\"{}\")", name_of(c.dtype()));
  }
  if (fault.worst_ulps <= most_ulps_offered &&
      accepts([&](Accuracy& a) { a.ulps = fault.worst_ulps; })) {
    return fmt::format(".ulps({})", fault.worst_ulps);
  }
  return {};
}

}  // namespace opsweep
