#include "harness/generate/generate.hpp"

#include "core/operator.hpp"
#include "harness/generate/shapes.hpp"

namespace opsweep {
namespace {

// The operator is left out, so mod and fmod see the same operands under one family and seed.
Key key_of(const CaseName& name) { return Key(name.seed).with(name.family); }

Shapes input_shapes(const CaseName& name, Key key) {
  Shapes given;
  for (const auto& [input, shape] : name.shapes) given.push_back(shape);
  Random for_shape(key.with("shape"));
  const Shape whole = given.empty() ? draw_shape(name.seed % shape_kinds, for_shape)
                                    : broadcast_frame(given).extents;

  Shapes shapes(name.op->inputs.size(), whole);
  for (const auto& [input, shape] : name.shapes) shapes[input] = shape;
  if (!name.broadcast) return shapes;

  const int first = name.op->first_operand;
  Shapes operands(shapes.begin() + first, shapes.end());
  std::vector<bool> pinned;
  for (int input = first; input < std::ssize(shapes); ++input) {
    pinned.push_back(name.shapes.contains(input));
  }
  Random for_broadcast(key.with("broadcast"));
  draw_broadcast(operands, pinned, for_broadcast);
  std::copy(operands.begin(), operands.end(), shapes.begin() + first);
  return shapes;
}

// The largest finite number for an infinity, and 1 for a NaN.
Bits made_finite(const Format& format, Bits bits) {
  if (!format.is_float() || format.is_finite(bits)) return bits;
  return format.magnitude(bits) == format.infinity_bits() ? bits - 1 : format.from_double(1);
}

void fill(Case& c, int input, const Source& source, const Frame& frame, Key key, bool finite) {
  Array& array = c.inputs[input];
  const Format& format = array.format();
  const Array* partner = source.partner >= 0 ? &c.inputs[source.partner] : nullptr;
  const bool paired = partner != nullptr && partner->size() > 0;
  Walk meets(array.shape(), frame.strides_along(frame.inputs[paired ? source.partner : input],
                                                frame.inputs[input]));
  const std::uint64_t offset = Random(key.with("place")).word();
  const Key own = key.with(c.op->inputs[input]);
  for (std::int64_t i = 0; i < array.size(); ++i, meets.next()) {
    Draw draw{format, Random(own, i), offset + i, paired ? (*partner)[meets.offset()] : 0};
    const Bits bits = source.draw(draw);
    array.set(i, finite ? made_finite(format, bits) : bits);
  }
}

}  // namespace

Outline outline_of(const CaseName& name) {
  const Key key = key_of(name);
  Setup setup;
  setup.layouts.resize(name.op->inputs.size() + name.op->outputs.size());
  Random for_strides(key.with("strides"));
  if (name.strided) draw_strides(setup.layouts, for_strides);
  Random for_offsets(key.with("offsets"));
  if (name.unaligned) draw_offsets(setup.layouts, for_offsets);
  setup.in_place = name.in_place;
  setup.nonblocking_stream = name.nonblocking;
  setup.fuse = !name.unfused;
  setup.schedule = name.schedule;
  setup.poison = static_cast<int>(Random(key.with("poison")).between(0, poison_patterns - 1));
  return {*name.op, name.dtype, input_shapes(name, key), std::move(setup)};
}

Case generate(const CaseName& name) {
  const Outline outline = outline_of(name);
  Case c{name.op, {}, outline.setup};
  for (const Shape& shape : outline.inputs) c.inputs.emplace_back(name.dtype, shape);

  const Frame frame = name.op->frame(outline.inputs);
  const std::vector<Source>& sources = name.op->family(name.family, name.dtype).sources;
  for (const bool with_partner : {false, true}) {
    for (int input = 0; input < std::ssize(sources); ++input) {
      if ((sources[input].partner >= 0) != with_partner) continue;
      fill(c, input, sources[input], frame, key_of(name), name.finite);
    }
  }
  return c;
}

}  // namespace opsweep
