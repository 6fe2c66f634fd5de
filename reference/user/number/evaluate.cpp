#include "reference/user/number/evaluate.hpp"

#include "core/array.hpp"
#include "reference/user/number/outcome.hpp"

namespace opsweep::reference {
namespace {

constexpr std::uint64_t unset = 1;  // as an owner: an output's element, which reads as 0
constexpr std::size_t block_elements = 1024;

// Tags an evaluation's numbers, to catch one that is kept for the next, whose precision may differ.
std::uint64_t next_owner() {
  static std::uint64_t last = unset;
  return ++last;
}

template <class Real>
class Evaluation {
 public:
  Evaluation(const LoopNest& nest, std::span<const std::byte* const> memory,
             const Arithmetic& arithmetic, const OutcomeSink& sink)
      : nest_(nest),
        memory_(memory),
        steps_(arithmetic),
        sink_(sink),
        wanted_(nest.inputs + nest.output) {
    for (const LoopNest::Tensor& tensor : nest.tensors) {
      const std::int64_t size = element_count(tensor.slice);
      auto& elements = elements_.emplace_back(std::ssize(slices_) < nest.inputs ? 0 : size);
      slices_.push_back({tensor.name.c_str(), tensor.slice.data(), std::ssize(tensor.slice), size,
                         elements.data()});
      walks_.emplace_back(nest.loop, tensor.strides);
    }
  }

  std::string run(const OpsweepOperator& op) {
    const OpsweepEvaluation calls{
        slices_.data(), nest_.attributes.data(),
        nest_.inputs,   static_cast<std::int32_t>(nest_.attributes.size()),
        this,           read,
        apply,          exact_value};
    for (std::vector<OpsweepReal>& output : elements_) {
      for (OpsweepReal& element : output) element.owner = unset;
    }
    for (std::int64_t left = element_count(nest_.loop); left > 0 && problem_.empty(); --left) {
      for (std::size_t tensor = nest_.inputs; tensor < slices_.size(); ++tensor) {
        if (is_shared(tensor)) continue;
        for (OpsweepReal& element : elements_[tensor]) element.owner = unset;
      }
      if (const char* thrown = op.evaluate(op.self, &calls)) return std::string("threw: ") + thrown;
      if (!is_shared(wanted_)) deliver();
      for (Walk& walk : walks_) walk.next();
    }
    if (is_shared(wanted_)) deliver();
    if (problem_.empty()) sink_(block_);
    return problem_;
  }

 private:
  static_assert(sizeof(Stepped<Real>) <= sizeof(OpsweepReal::state));

  const Format& format(std::size_t tensor) const {
    return format_of(static_cast<DType>(nest_.tensors[tensor].dtype));
  }

  bool is_shared(std::size_t tensor) const { return nest_.tensors[tensor].shared != 0; }

  void deliver() {
    const Format& own = format(wanted_);
    const std::string& name = nest_.tensors[wanted_].name;
    const Outcomes<Real> outcomes(steps_, own);
    const std::byte* got = memory_[nest_.inputs];
    // An element of a shared output that no call added to is 0. If none was set, that is a mistake.
    const auto is_set = [](const OpsweepReal& element) { return element.owner != unset; };
    const bool zeros = is_shared(wanted_) && (element_count(nest_.loop) == 0 ||
                                              std::ranges::any_of(elements_[wanted_], is_set));
    for (const OpsweepReal& element : elements_[wanted_]) {
      if (!is_set(element) && !zeros) {
        problem_ = "never set " + name + bracketed({&element - elements_[wanted_].data()});
        return;
      }
      const Stepped<Real> x = load(&element);
      if (!own.is_float() && x.exact.is_finite() &&
          std::trunc(x.exact.as_double()) != x.exact.as_double()) {
        problem_ = "gave a fraction for the integer " + name + "; round it as the kernel does";
        return;
      }
      std::optional<Bits> bits;
      if (got != nullptr) bits = load_bits(got + delivered_ * own.bytes, own.bytes);
      ++delivered_;
      block_.push_back(outcomes.of(x, bits));
      if (block_.size() < block_elements) continue;
      sink_(block_);
      block_.clear();
    }
  }

  Stepped<Real> load(const OpsweepReal* x) {
    Stepped<Real> number;
    if (x == nullptr || x->owner == unset) return number;
    if (x->owner == 0) return {steps_.constant(x->constant)};
    if (x->owner == owner_) {
      std::memcpy(static_cast<void*>(&number), x->state, sizeof number);
    } else {
      problem_ = "kept a Real from one case to the next, as a static variable does";
    }
    return number;
  }

  void store(const Stepped<Real>& number, OpsweepReal* to) const {
    to->owner = owner_;
    std::memcpy(to->state, &number, sizeof number);
  }

  static void read(void* context, std::int32_t input, std::int64_t index, OpsweepReal* result) {
    const auto& self = *static_cast<Evaluation*>(context);
    const Format& own = self.format(input);
    const std::byte* at = self.memory_[input] + (self.walks_[input].offset() + index) * own.bytes;
    self.store({self.steps_.operand(own.value(load_bits(at, own.bytes)), own)}, result);
  }

  static void apply(void* context, std::int32_t operation, const OpsweepReal* a,
                    const OpsweepReal* b, const OpsweepReal* c, OpsweepReal* result) {
    auto& self = *static_cast<Evaluation*>(context);
    if (operation < 0 || operation > opsweep_anything) {
      self.problem_ = "uses a function that this opsweep does not know; a newer one may";
      return;
    }
    self.store(self.steps_.apply(static_cast<OpsweepOperation>(operation), self.load(a),
                                 self.load(b), self.load(c)),
               result);
  }

  static double exact_value(void* context, const OpsweepReal* x) {
    auto& self = *static_cast<Evaluation*>(context);
    const Stepped<Real> number = self.load(x);
    const TrackedValue<Real> exact = self.steps_.finished(number.exact, true);
    return number.step == 0 && (exact.error == 0 || exact.is_operand()) ? exact.as_double()
                                                                        : not_a_number;
  }

  const LoopNest& nest_;
  std::span<const std::byte* const> memory_;
  const Steps<Real> steps_;
  const OutcomeSink& sink_;
  const std::size_t wanted_;
  const std::uint64_t owner_ = next_owner();
  std::vector<std::vector<OpsweepReal>> elements_;
  std::vector<OpsweepSlice> slices_;
  std::vector<Walk> walks_;
  std::vector<Outcome> block_;
  std::int64_t delivered_ = 0;
  std::string problem_;
};

}  // namespace

std::string evaluate(const OpsweepOperator& op, const LoopNest& nest,
                     std::span<const std::byte* const> memory, const Accuracy& accuracy,
                     const OutcomeSink& sink) {
  const Arithmetic arithmetic(format_of(static_cast<DType>(nest.dtype)), accuracy);
  if (arithmetic.needs_quad()) return Evaluation<Quad>(nest, memory, arithmetic, sink).run(op);
  return Evaluation<double>(nest, memory, arithmetic, sink).run(op);
}

}  // namespace opsweep::reference
