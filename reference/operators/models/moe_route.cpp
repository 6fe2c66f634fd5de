// The router of a mixture of experts: a softmax over the experts, and then its top k.

#include "reference/bound/exponentials.hpp"
#include "reference/composite.hpp"

namespace opsweep::reference::moe_route_op {
namespace {

// One token's probabilities, and the experts that a kernel may choose by them.
template <class Real>
class Routing {
 public:
  using Number = ErrorBounded<Real>;

  Routing(const ReferenceContext<Real>& ctx, Index token)
      : logits_{ctx, 0, {token, token * ctx.sizes['E'], 1}, ctx.sizes['E']} {
    std::vector<std::pair<double, Index>> order(logits_.size());
    bool has_finite = false;
    for (Index expert = 0; expert < logits_.size(); ++expert) {
      const double logit = ctx.value(0, logits_.row[expert]);
      is_defined_ = is_defined_ && logit < infinity;
      has_finite = has_finite || std::isfinite(logit);
      order[expert] = {-logit, expert};
    }
    is_defined_ = is_defined_ && has_finite;
    const auto end = order.begin() + ctx.sizes.integer("k");
    if (is_defined_) std::partial_sort(order.begin(), end, order.end());
    for (auto one = order.begin(); one != end; ++one) top_.push_back(one->second);
  }

  // False where a logit is NaN or +inf, or all are -inf.
  bool is_defined() const { return is_defined_; }

  // The kernel's experts, as far as they are right. One is right if it is new, and its probability
  // may be as high as that of the best one left. Otherwise that best one takes its place.
  std::vector<Index> choose(const Array* got) const {
    const Index k = std::ssize(top_);
    std::vector<Index> chosen(k);
    std::vector<bool> taken(logits_.size());
    auto best = top_.begin();
    for (Index place = 0; place < k; ++place) {
      while (taken[*best]) ++best;
      const Index own =
          got != nullptr ? got->format().to_integer((*got)[logits_.row.number * k + place]) : -1;
      const bool is_new = own >= 0 && own < logits_.size() && !taken[own];
      chosen[place] = is_new && (!is_defined_ || may_reach(own, *best)) ? own : *best;
      taken[chosen[place]] = true;
    }
    return chosen;
  }

  // A probability times the sum of the exponentials. That sum's error is common to all experts, so
  // it neither orders them nor survives a renormalisation. What is left is the exponential's error;
  // (11 + 11 L) u with L = log(sum), for a division or for the form exp(x - max - L), as in
  // softmax; and the underflow of the probability.
  Number score(Index expert) const {
    const double sum = exponentials().sum.magnitude();
    const Number weight = exponentials().weight(expert, logits_[expert]);
    return weight.rounded(11 + 11 * std::abs(std::log(sum))).widened(weight.arith->tiny * sum);
  }

  const Number& sum() const { return exponentials().sum; }

 private:
  // Most rows' experts are judged without these.
  const Exponentials<Real>& exponentials() const {
    return exponentials_ ? *exponentials_ : exponentials_.emplace(logits_);
  }

  bool may_reach(Index expert, Index better) const {
    if (expert == better) return true;
    const Number low = score(expert), high = score(better);
    return !(low.magnitude() + low.error < high.magnitude() - high.error);
  }

  RowOf<Real> logits_;
  mutable std::optional<Exponentials<Real>> exponentials_;
  std::vector<Index> top_;  // the best k by falling logit, and the first of ties first
  bool is_defined_ = true;
};

template <class Real>
void put_weights(const ReferenceContext<Real>& ctx, const Routing<Real>& routing,
                 const std::vector<Index>& experts, Index at) {
  auto divisor = routing.sum();
  if (ctx.sizes.integer("renormalize") != 0) {
    SumBound<Real> total = ctx.empty_sum();
    for (const Index expert : experts) total.add(routing.score(expert));
    divisor = total.result();
  }
  for (const Index expert : experts)
    routing.is_defined() ? ctx.put(at++, routing.score(expert) / divisor, 1) : ctx.skip(at++);
}

template <class Real>
void routed(const ReferenceContext<Real>& ctx) {
  const Index k = ctx.sizes.integer("k");
  const Array* got = ctx.output == 1 ? ctx.got : ctx.outputs ? &(*ctx.outputs)[1] : nullptr;
  for (Index token = 0, tokens = ctx.sizes['T']; token < tokens; ++token) {
    const Routing<Real> routing(ctx, token);
    const std::vector<Index> experts = routing.choose(got);
    if (ctx.output == 0) {
      put_weights(ctx, routing, experts, token * k);
      continue;
    }
    const char* remark =
        routing.is_defined()
            ? "any order of ties passes, but this expert is repeated, out of range, or less "
              "probable than one that is left"
            : "this row's softmax is NaN, so any experts pass if they are distinct and in range";
    for (Index place = 0; place < k; ++place) {
      ctx.put(token * k + place,
              Expected{.bits = static_cast<Bits>(experts[place]), .also = {}, .remark = remark});
    }
  }
}

// A row's logits lie within 2^-20 to 2^-4 of each other, so that a narrower type would tie them.
Bits close_logit(Draw& draw) {
  Random of_row = draw.of_row();
  const double spread = two_to(static_cast<int>(of_row.between(-20, -4)));
  const double centre = of_row.one_in(2) ? 0 : 4 * signed_fraction(of_row);
  return draw.format.from_double(centre + spread * signed_fraction(draw.random));
}

// One expert is so far ahead that the probabilities of the others are 0, and still k must differ.
Bits lone_logit(Draw& draw) {
  Random of_row = draw.of_row();
  return is_chosen(draw, of_row) ? draw.format.from_double(200) : unit_value(draw);
}

// The tokens that pad a batch to a CUDA graph's size often have NaN for every logit.
Bits padded_logit(Draw& draw) {
  return draw.of_row().one_in(4) ? draw.format.from_double(not_a_number) : logit_value(draw);
}

std::vector<Family> families() {
  std::vector<Family> all = softmax_families(true);
  std::erase_if(all,
                [](const Family& family) { return family.name == "outlier"; });  // rows are short
  all.insert(all.end(),
             {uniform_family("ties", tied_value, 1, 2), uniform_family("close", close_logit, 1, 2),
              uniform_family("negative", negative_unit), uniform_family("one_hot", lone_logit),
              uniform_family("padded", padded_logit)});
  return all;
}

// T and E.
Shape draw_logits(int kind, Random& random) {
  constexpr std::array usual_experts{8, 16, 32, 60, 64, 128, 160, 256};
  switch (kind) {
    case 0: return {1, random.pick(usual_experts)};
    case 1: return {random.between(2, 9), 2 * random.between(1, 60) + 1};
    case empty_kind: return {0, random.between(1, 8)};
    case 3: return {random.between(1, 4), around_width(random, 5, 8)};
    case 5: return {random.between(1, 3), random.between(1025, 1400)};
    case 7: return {random.between(2, 6), around_width(random, 2, 6)};
    case 9: return {around_width(random, 4, 7), 4 << random.between(0, 2)};
    case 10:
    case 13: return {random.between(2, 12), random.pick(usual_experts)};
    case single_element_kind: return {1, 1};
    case 12: return {random.between(200, 1100), random.between(1, 4)};
    case 14: return {random.between(2, 40), random.between(2, 70)};
    default: return draw_extents(random, 2, 2, 12);
  }
}

void draw(Sizes& sizes, int kind, Random& random) {
  const Shape shape = draw_logits(kind, random);
  sizes.choose('T', shape[0]);
  const Index least = sizes.has("k") ? sizes.integer("k") : 1;
  const Index experts = sizes.choose('E', std::max(shape[1], least));
  const Index any = random.between(1, 16);
  const Index k = random.pick(std::array<Index, 8>{1, 2, 2, 4, 6, 8, 8, any});
  sizes.choose_integer("k", std::max<Index>(std::min(k, experts), 1));
  sizes.choose_integer("renormalize", random.between(0, 1));
}

ModelShape router(Index tokens, Index experts, double k,
                  ModelShape::Use use = ModelShape::Use::exact) {
  return {{tokens, experts}, use, true, {{"k", k}}};
}

const Registration moe_route = composite({
    .signature = "moe_route(logits[T,E]) -> weights[T,k] f32, experts[T,k] i32",
    .description = {"the k largest of softmax(logits) in descending order, and their experts. With "
                    "renormalize, the k weights are divided by their sum",
                    "That of softmax in f32, for the experts that the kernel chose. Experts may "
                    "come in any order where their probabilities are within that bound",
                    "As vLLM's topk_softmax. No expert may come twice. Where a logit is NaN or "
                    "+inf, or all are -inf, any distinct experts pass and the weights are not "
                    "judged"},
    .attributes = {integer_attribute("k", 1), {"renormalize", true, 0, 1, 0}},
    .families = families(),
    .draw = draw,
    .rules =
        [](Sizes& sizes) {
          sizes.require(sizes.integer("k") <= sizes['E'], "k must be at most E");
        },
    .compute = [](const auto& ctx) { routed(ctx); },
    .long_axes = AxisNames{"T"},
    .dtypes = {DType::f16, DType::bf16, DType::f32},
    // The routers of public models, from 8 experts to 512.
    .model_sizes = {{"T", "E"},
                    {"T"},
                    {router(512, 8, 2), router(64, 60, 4, ModelShape::Use::ragged),
                     router(64, 128, 8), router(48, 160, 6, ModelShape::Use::varied),
                     router(32, 384, 8), router(32, 512, 10), router(4112, 256, 2)}},
});

}  // namespace
}  // namespace opsweep::reference::moe_route_op
