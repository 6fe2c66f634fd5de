// A language model's loss for each token, with a label that marks the tokens to ignore.

#include "reference/bound/cross_entropy.hpp"
#include "reference/composite.hpp"

namespace opsweep::reference::cross_entropy_rows_op {
namespace {

template <class Real>
RowOf<Real> logits_of(const ReferenceContext<Real>& ctx, int input, Index row) {
  return {ctx, input, {row, row * ctx.sizes['V'], 1}, ctx.sizes['V']};
}

// The bound is that of log_softmax with a rounded log-sum-exp. PyTorch and Liger keep the loss in
// the logits' dtype. A loss that is a number of that dtype may have been rounded to it, and so gets
// that rounding too. Any other has not, and is held to a float's precision.
template <class Real>
void losses(const ReferenceContext<Real>& ctx) {
  for (Index row = 0; row < ctx.sizes['M']; ++row) {
    const Index label = ctx.index(1, row);
    if (label == ctx.sizes.integer("ignore_index")) {
      ctx.put_exactly(row, 0, true);
      continue;
    }
    const auto logits = logits_of(ctx, 0, row);
    const Exponentials<Real> e(logits);
    if (e.is_masked(logits[label]) && e.sum.magnitude() >= 1 && !e.sum.is_unbounded()) {
      ctx.put_exactly(row, infinity);
      continue;
    }
    const auto loss = -e.log_probability(logits[label], true);
    const double got = ctx.got != nullptr ? ctx.format().value((*ctx.got)[row]) : not_a_number;
    ctx.put(row, ctx.arithmetic.dtype.round(got) == got ? loss.stored() : loss);
  }
}

// Whether the row's softmax is NaN: it has a NaN or +inf, or nothing but -inf.
template <class Real>
bool lacks_softmax(const RowOf<Real>& logits) {
  bool all_masked = true;
  for (Index k = 0; k < logits.size(); ++k) {
    const auto x = static_cast<double>(logits[k].value);
    if (!(x < infinity)) return true;
    all_masked = all_masked && x == -infinity;
  }
  return all_masked;
}

// An ignored row has no gradient. Liger writes zeros, and PyTorch multiplies the softmax by zero.
template <class Real>
void gradients(const ReferenceContext<Real>& ctx) {
  for (Index row = 0; row < ctx.sizes['M']; ++row) {
    const auto logits = logits_of(ctx, 1, row);
    const Index label = ctx.index(2, row);
    if (label != ctx.sizes.integer("ignore_index")) {
      put_logit_gradients(logits, label, ctx.at(0, row).stored(), true);
      continue;
    }
    Expected zero;
    zero.any_zero_sign = true;
    // Liger multiplies its zeros by dloss, which it may have narrowed to the dtype.
    if (lacks_softmax(logits) || !std::isfinite(ctx.arithmetic.dtype.round(ctx.value(0, row))))
      zero.also = not_a_number;
    for (Index k = 0; k < logits.size(); ++k) ctx.put(logits.row[k], zero);
  }
}

// A case's logits and labels, which are its last two inputs.
struct Tokens {
  explicit Tokens(Case& c)
      : logits(c.inputs[c.inputs.size() - 2]),
        labels(c.inputs.back()),
        classes(logits.shape().back()),
        ignore_index(static_cast<Index>(c.attributes.at("ignore_index"))) {}

  Index label(Index row) const { return labels.format().to_integer(labels[row]); }
  double logit(Index row, Index k) const {
    return logits.format().value(logits[row * classes + k]);
  }
  void set_label(Index row, Index k) const { labels.set(row, labels.format().from_integer(k)); }
  void set_logit(Index row, Index k, double x) const {
    logits.set(row * classes + k, logits.format().from_double(x));
  }

  Index likeliest(Index row) const {
    Index best = 0;
    for (Index k = 1; k < classes; ++k) best = logit(row, k) > logit(row, best) ? k : best;
    return best;
  }

  Array &logits, &labels;
  Index classes, ignore_index;
};

// A real vocabulary has so few cases that none can be left to chance. Its first row is never
// ignored. Nor is its second, of which the first three quarters are masked, so that a whole tile
// is, however wide a kernel's tiles are.
void fill_long_rows(const Tokens& tokens) {
  const Index last = tokens.classes - (tokens.ignore_index == tokens.classes - 1 ? 2 : 1);
  for (Index row = 0; row < std::min<Index>(tokens.labels.size(), 2); ++row) {
    if (tokens.label(row) == tokens.ignore_index) tokens.set_label(row, last);
  }
  if (tokens.labels.size() < 2) return;
  for (Index k = 0; k < tokens.classes * 3 / 4; ++k) tokens.set_logit(1, k, -infinity);
}

// A quarter of the labels become the likeliest class, where the loss and its gradient cancel, and
// so do most of those on a masked logit.
void aim_labels(Case& c, Random& random) {
  const Tokens tokens(c);
  if (tokens.classes > 4096) fill_long_rows(tokens);
  for (Index row = 0; row < tokens.labels.size(); ++row) {
    if (tokens.label(row) == tokens.ignore_index) continue;
    const bool is_masked = tokens.logit(row, tokens.label(row)) == -infinity;
    if (random.one_in(4) != is_masked) tokens.set_label(row, tokens.likeliest(row));
  }
}

// The last rows are padding: they are ignored, and their logits are poison.
void pad(Case& c, Random& random) {
  aim_labels(c, random);
  const Tokens tokens(c);
  const Index rows = tokens.labels.size();
  if (rows == 0) return;
  const double poison = random.pick(std::array{not_a_number, -infinity, infinity});
  for (Index row = random.between(rows / 2, rows - 1); row < rows; ++row) {
    tokens.set_label(row, tokens.ignore_index);
    for (Index k = 0; k < tokens.classes; ++k) tokens.set_logit(row, k, poison);
  }
}

// One class, often the last, is far likelier than the rest, as in a trained model. A kernel that
// misses it is wrong by much, however long the row is.
Bits peaked_logit(Draw& draw) {
  Random of_row = draw.of_row();
  return is_chosen(draw, of_row) ? draw.format.magnitude(float_between(draw, 3, 4))
                                 : unit_value(draw);
}

// A few classes are allowed, as under a grammar or after top-p, and none before the chosen one.
Bits restricted_logit(Draw& draw) {
  Random of_row = draw.of_row();
  const Index first = chosen_column(draw, of_row);
  const bool is_allowed =
      draw.column() == first || (draw.column() > first && draw.random.one_in(16));
  return is_allowed ? logit_value(draw) : draw.format.from_double(-infinity);
}

std::vector<Family> families(std::vector<Source> upstream) {
  std::vector<Family> all = softmax_families(true);
  all.push_back(uniform_family("peaked", peaked_logit));
  all.push_back(uniform_family("restricted", restricted_logit));
  for (Family& family : all) family.adjust = aim_labels;
  all.push_back({"padded", {{logit_value}}, true, 1, pad});
  return with_other_inputs(std::move(upstream), all, {{index_value}});
}

// Besides PyTorch's -100, models ignore -1, or a padding token that is a class like any other.
void draw(Sizes& sizes, int kind, Random& random) {
  Shape shape = draw_shape(kind, random);
  const Index classes = sizes.choose('V', std::max<Index>(shape.empty() ? 1 : shape.back(), 1));
  if (!shape.empty()) shape.pop_back();
  sizes.choose('M', kind == empty_kind ? 0 : element_count(shape));
  const Index padding_token = classes > 1 ? 0 : -100;
  sizes.choose_integer("ignore_index",
                       random.pick(std::array<Index, 5>{-100, -100, -100, -1, padding_token}));
}

// The vocabularies of BERT, Mistral, GPT-2, Llama 3, Gemma, Qwen 2 and Llama 2.
ModelSizes model_sizes() {
  using enum ModelShape::Use;
  return {{"M", "V"},
          {"V"},
          {{{3, 2048}, varied},
           {{2, 8192}, varied},
           {{1, 30522}, exact, false},
           {{1, 32768}},
           {{1025, 64}, exact, false},
           {{2, 50257}},
           {{1, 128256}, exact, false},
           {{40, 4096}, ragged, true, {}, "outlier"},
           {{1, 256000}, exact, false},
           {{2, 151936}, exact, false},
           {{33, 32000}, exact, false}}};
}

Composite over_tokens(const char* signature, Description description, std::vector<Source> upstream,
                      Compute compute) {
  return {.signature = signature,
          .description = std::move(description),
          .attributes = {{"ignore_index", true, INT32_MIN, INT32_MAX, -100}},
          .families = families(std::move(upstream)),
          .draw = draw,
          .rules = [](Sizes& sizes) { sizes.require(sizes['V'] > 0, "V must be at least 1"); },
          .compute = compute,
          .row = AxisNames{"V"},
          .long_axes = AxisNames{"M", "V"},
          .batch = AxisNames{"M"},
          .model_sizes = model_sizes()};
}

const Registration forward = composite(over_tokens(
    "cross_entropy_rows(logits[M,V], labels[M] i64 < V or ignore_index) -> loss[M] f32",
    {"-log_softmax(logits) at each row's label, or 0 where that is ignore_index, as PyTorch's "
     "cross_entropy with reduction='none'",
     "That of log_softmax with a rounded log-sum-exp. A loss that is a number of the logits' dtype "
     "may have been rounded to it, as in PyTorch and Liger",
     "V is at least 1. An ignored row gives 0 whatever its logits are, and ignore_index may be a "
     "class. A label on a logit of -inf gives +inf. A row with +inf, or with nothing but -inf, is "
     "not judged"},
    {}, [](const auto& ctx) { losses(ctx); }));

const Registration backward = composite(over_tokens(
    "cross_entropy_rows_grad(dloss[M] f32, logits[M,V], labels[M] i64 < V or ignore_index) -> "
    "dlogits[M,V]",
    {"(softmax(logits), less 1 at the label) * dloss, or 0 in a row whose label is ignore_index",
     "The exponential of log_softmax's. That, log_softmax, the difference from 1 and dloss may "
     "each "
     "be stored in the dtype",
     "V is at least 1. Where an ignored row's softmax or dloss is not finite, 0 and NaN both pass"},
    {{unit_value}}, [](const auto& ctx) { gradients(ctx); }));

}  // namespace
}  // namespace opsweep::reference::cross_entropy_rows_op
