#include "harness/generate/generate.hpp"

#include "core/case_size.hpp"
#include "core/processor.hpp"
#include "harness/generate/layouts.hpp"

namespace opsweep {
namespace {

// The operator is left out, so mod and fmod see the same operands under one family and seed.
Key key_of(const CaseName& name) { return Key(name.seed).with(name.family); }

void broadcast(Shapes& shapes, const CaseName& name, Key key) {
  const int first = name.op->first_operand;
  Shapes operands(shapes.begin() + first, shapes.end());
  std::vector<bool> pinned;
  for (int input = first; input < std::ssize(shapes); ++input) {
    pinned.push_back(name.pins.shapes.contains(input));
  }
  Random random(key.with("broadcast"));
  draw_broadcast(operands, pinned, random);
  std::copy(operands.begin(), operands.end(), shapes.begin() + first);
}

// What all of a case's inputs are drawn from.
struct Keys {
  explicit Keys(const CaseName& name)
      : whole(key_of(name)),
        of_case(whole.with("case")),
        of_rows(whole.with("row")),
        offset(Random(whole.with("place")).word()) {}

  Key whole, of_case, of_rows;
  std::uint64_t offset;
};

// The axes of a row are next to each other in any tensor.
Plot plot_of(const CaseName& name, const Frame& frame, int input, const Keys& keys) {
  const auto bound = frame.index_bounds.find(input);
  Plot plot{name.seed,
            keys.of_case,
            keys.of_rows.with(input),
            frame.attributes,
            1,
            1,
            bound != frame.index_bounds.end() ? bound->second : 0};
  if (frame.row.empty()) return plot;
  const Shape strides = frame.strides(frame.inputs[input]);
  for (const int axis : frame.inputs[input]) {
    if (Frame::find(frame.row, axis) < 0) continue;
    plot.columns *= frame.extents[axis];
    plot.column_stride = strides[axis];
  }
  return plot;
}

void fill(Case& c, int input, const Source& source, const Frame& frame, const CaseName& name,
          const Keys& keys, Way way) {
  Array& array = c.inputs[input];
  if (array.size() == 0) return;
  const Format& format = array.format();
  const Array* partner = source.partner >= 0 ? &c.inputs[source.partner] : nullptr;
  const bool paired = partner != nullptr && partner->size() > 0;
  const Shape strides = paired
                            ? frame.strides_along(frame.inputs[source.partner], frame.inputs[input])
                            : Shape(array.shape().size());
  const std::uint64_t offset = keys.offset;
  const Key own = keys.whole.with(c.op->inputs[input]);
  const Plot plot = plot_of(name, frame, input, keys);
  const VectorsFor vectors(array.size());
  // A twin works a block at a time, and cannot take a partner that is empty.
  const VectorSource twin = way == Way::quick && is_vectorised(format) && array.size() >= 16 &&
                                    paired == (partner != nullptr)
                                ? vector_twin(source.draw)
                                : nullptr;
  if (twin != nullptr) return twin({source.draw, own, offset, plot, partner, strides}, array);
  Walk meets(array.shape(), strides);
  for (std::int64_t i = 0; i < array.size(); ++i, meets.next()) {
    Draw draw{format,     Random::of_element(own, i),
              offset + i, paired ? (*partner)[meets.offset()] : 0,
              i,          plot};
    array.set(i, source.draw(draw));
  }
}

}  // namespace

Outline outline_of(const CaseName& name) {
  const Key key = key_of(name);
  Setup setup;
  setup.layouts.resize(name.op->inputs.size() + name.op->outputs.size());
  if (name.strided) {
    Random for_strides(key.with("strides"));
    draw_strides(setup.layouts, for_strides);
  }
  if (name.unaligned) {
    Random for_offsets(key.with("offsets"));
    draw_offsets(setup.layouts, for_offsets);
  }
  setup.in_place = name.in_place;
  setup.nonblocking_stream = name.nonblocking;
  setup.fuse = !name.unfused;
  setup.schedule = name.schedule;
  setup.repeats = name.repeats;
  setup.poison = static_cast<int>(Random(key.with("poison")).between(0, poison_patterns - 1));

  Random for_shape(key.with("shape"));
  Pins drawn = name.op->draw(name.pins, name.seed % shape_kinds, for_shape);
  Shapes shapes;
  shapes.reserve(drawn.shapes.size());
  for (auto& [input, shape] : drawn.shapes) shapes.push_back(std::move(shape));
  if (name.broadcast && name.op->is_pointwise()) broadcast(shapes, name, key);
  Outline outline(*name.op, name.dtype, std::move(shapes), drawn.attributes, std::move(setup));
  check_runnable(outline);
  return outline;
}

Case generate(const CaseName& name, Way way) { return generate(name, outline_of(name), way); }

Case generate(const CaseName& name, const Outline& outline, Way way) {
  const Keys keys(name);
  Case c{name.op, name.dtype, {}, outline.frame.attributes, outline.setup};
  c.inputs.reserve(outline.inputs.size());
  for (const Shape& shape : outline.inputs)
    c.inputs.push_back(Array::unfilled(outline.format(c.inputs.size()).dtype, shape));

  const std::vector<Source>& sources = name.op->family(name.family, name.dtype).sources;
  for (const bool with_partner : {false, true}) {
    for (int input = 0; input < std::ssize(sources); ++input) {
      if ((sources[input].partner >= 0) != with_partner) continue;
      fill(c, input, sources[input], outline.frame, name, keys, way);
      if (name.finite) make_finite(c.inputs[input]);
    }
  }
  return c;
}

}  // namespace opsweep
