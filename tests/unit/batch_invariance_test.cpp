// .batch_invariant() on every built-in operator, with the reference in the place of a kernel.
#include "harness/diagnose/batch_invariance.hpp"

#include "harness/diagnose/independence.hpp"
#include "harness/generate/generate.hpp"
#include "harness/judge/judge.hpp"
#include "harness/request/request.hpp"
#include "reference/user/user_operator.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::batch_invariance_test {
namespace {

Arrays rounded_reference(const Case& c) {
  Arrays outputs;
  for (int i = 0; i < std::ssize(c.op->outputs); ++i) outputs.push_back(expected_output(c, i));
  return outputs;
}

// It gives the reference's results, after `edit` has had them.
class EditedReference final : public Executor {
 public:
  using Edit = std::function<void(const Case&, Array& first_output)>;
  explicit EditedReference(Edit edit) : edit_(std::move(edit)) {}

  ExecutorTraits traits() const override { return {}; }

 private:
  Execution execute(const Case& c, bool /*zeroed*/, const OutputCheck& /*passes*/) override {
    Execution execution;
    edit_(c, execution.outputs.emplace(rounded_reference(c))[0]);
    return execution;
  }

  Edit edit_;
};

void keep_bits(const Case& /*c*/, Array& /*output*/) {}

void flip_last_bits(const Case& /*c*/, Array& output) {
  for (std::int64_t i = 0; i < output.size(); ++i) output.set(i, output[i] ^ 1);
}

Declarations invariant(const Operator& op, const std::string& more = "") {
  return {parse_declarations({"batch_invariant" + more}), op};
}

// The case itself has the reference's results, and the other batches have edited ones.
Verdict compared(const Case& c, const EditedReference::Edit& edit, const std::string& more = "") {
  const KernelEntry kernel{
      .name = "edited",
      .op = c.op,
      .dtype = c.dtype,
      .declarations = invariant(*c.op, more),
      .executor = std::make_shared<EditedReference>([&](const Case& run, Array& output) {
        if (run != c) edit(run, output);
      })};
  const Device device = no_device();
  AdaptiveTimeout timeout(30, 30);
  Checker checker(kernel, device, timeout);
  Verdict verdict;
  verdict.execution.outputs = rounded_reference(c);
  compare_batches(c, checker, verdict);
  return verdict;
}

Case rows_of(const char* op, std::int64_t rows) {
  return generate(case_named(std::string(op) + "/f32/dense/1@shape0=" + shape_word({rows, 3})));
}

std::string refusal_of(const Operator& op) {
  return message_of<BadInput>(
      [&] { require_independent_rows(op, op.dtypes[0], invariant(op), {}); });
}

std::int64_t batch_size_of(const CaseSpec& spec) {
  const std::vector<BatchAxis> batches = batch_axes(*spec.op, spec.space);
  return batches.empty() ? 0 : batches[0].size;
}

TEST_CASE("each operator has its rows compared both ways, or is refused") {
  const std::set<std::string> without_rows{"accuracy",       "cross_entropy",  "cross_entropy_grad",
                                           "embedding_grad", "kv_cache_write", "scatter_add"};
  for (const Operator* op : built_in_catalogue().match("*")) {
    INFO(op->name);
    if (without_rows.contains(op->name)) {
      CHECK(has(refusal_of(*op), "needs independent rows"));
      continue;
    }
    CHECK(refusal_of(*op).empty());
    const Planner planner(1, *op, op->dtypes[0], invariant(*op), {});
    int caught = 0;
    for (int index = 0; index < 100 && caught < 2; ++index) {
      std::optional<CaseSpec> spec;
      const CaseName name = planner.plan(
          index, [](const CaseSpec&) { return true; }, &spec);
      if (batch_size_of(*spec) < 2 || work_of(*spec) > 0x1p20) continue;
      INFO(name.text());
      const Case c = generate(name);
      CHECK(compared(c, keep_bits).execution.faults.empty());
      caught += has_cause(compared(c, flip_last_bits).execution.faults, Cause::batch_variant);
    }
    CHECK(caught == 2);
  }
}

TEST_CASE("a sweep has batches past each usual threshold, and long rows in them") {
  for (const char* name : {"sum", "rms_norm", "matmul", "attention"}) {
    INFO(name);
    const Operator& op = built_in_catalogue().find(name);
    const Planner planner(1, op, DType::f32, invariant(op), {});
    std::set<int> octaves;
    std::int64_t longest_past_128 = 0;
    for (int index = 0; index < planner.case_count(200); ++index) {
      const CaseSpec spec = spec_of(planner.plan(index, [](const CaseSpec&) { return true; }));
      const std::int64_t size = batch_size_of(spec);
      octaves.insert(std::bit_width<std::uint64_t>(size) - 1);
      if (size <= 128) continue;
      const std::int64_t row = op.name == "attention" ? spec.inputs[1][2] : spec.inputs[0].back();
      longest_past_128 = std::max(longest_past_128, row);
    }
    for (int octave = 0; octave <= 12; ++octave) CHECK(octaves.contains(octave));
    CHECK(longest_past_128 >= 1024);
  }
}

TEST_CASE("a strategy for middling batches alone is found") {
  const Verdict verdict = compared(rows_of("softmax", 100), [](const Case& c, Array& output) {
    if (output.shape()[0] > 4 && output.shape()[0] <= 8) flip_last_bits(c, output);
  });
  const Fault& fault = verdict.execution.faults.at(0);
  CHECK(fault.cause == Cause::batch_variant);
  CHECK((fault.batches.at(0).size > 4 && fault.batches.at(0).size <= 8));
  CHECK(fault.batches.at(1).size == 100);
}

TEST_CASE("the other batches obey the kernel's declarations") {
  const auto sizes_under = [](const std::string& declared) {
    std::set<std::int64_t> sizes;
    const auto note = [&](const Case& /*c*/, Array& output) { sizes.insert(output.shape()[0]); };
    CHECK(compared(rows_of("softmax", 48), note, declared).batches.elements > 0);
    return sizes;
  };
  CHECK(sizes_under(".multiple_of(0, 0, 16)") == std::set<std::int64_t>{16, 32, 48});
  CHECK(sizes_under(".dim(0, 0, {5, 48})") == std::set<std::int64_t>{5, 48});
  CHECK(sizes_under(".min_dim(0, 0, 48)") == std::set<std::int64_t>{48});
}

TEST_CASE("bits that change from run to run are not blamed on the batch") {
  int runs = 0;
  const Verdict verdict = compared(rows_of("softmax", 4), [&](const Case& c, Array& output) {
    if (runs++ < 10) flip_last_bits(c, output);
  });
  CHECK(verdict.execution.faults.at(0).cause == Cause::nondeterministic);
}

TEST_CASE("a NaN's payload never counts, and a zero's sign does unless it is declared free") {
  const auto negate = [](const Case& /*c*/, Array& output) {
    for (std::int64_t i = 0; i < output.size(); ++i) output.set(i, output[i] ^ 0x80000000);
  };
  const auto sums = [](double x) {
    return make_case("add", {array_of(DType::f32, {x, x}), array_of(DType::f32, {0, 0})});
  };
  CHECK(compared(sums(not_a_number), negate).execution.faults.empty());
  CHECK(compared(sums(0), negate, ".any_zero_sign()").execution.faults.empty());
  CHECK(has_cause(compared(sums(0), negate).execution.faults, Cause::batch_variant));
}

TEST_CASE("an output that sums over the batch is left out") {
  const Verdict verdict = compared(rows_of("rms_norm_grad", 5), keep_bits);
  CHECK(verdict.execution.faults.empty());
  CHECK(verdict.batches.outputs == std::set<std::string>{"dx"});
}

TEST_CASE("segments and tokens are selected with their offsets") {
  const auto op = reference::user_operator("f(x[T], w[E], offsets[E+1] i32 offsets(T)) -> y[T]",
                                           "iiio", "my.cu:1", {});
  Case c{op.get(),
         DType::f32,
         {array_of(DType::f32, {10, 11, 12, 13, 14}), array_of(DType::f32, {1, 2, 3}),
          array_of(DType::i32, {0, 2, 2, 5})}};
  c.complete();
  const std::vector<BatchAxis> batches = batch_axes(*op, c.space());
  REQUIRE(batches.size() == 2);
  const auto inputs_of = [&](const BatchAxis& batch, const Shape& rows) {
    return map_to_vector(RowSelection(c, batch, rows).make_case().value().inputs, values_of);
  };
  CHECK(inputs_of(batches[0], {4, 2, 1}) ==
        std::vector<Values>{{11, 14, 12}, {1, 2, 3}, {0, 1, 1, 3}});
  CHECK(inputs_of(batches[1], {2, 0}) ==
        std::vector<Values>{{12, 13, 14, 10, 11}, {3, 1}, {0, 3, 5}});
}

TEST_CASE("one batch's outputs cannot show batch invariance") {
  const Case c = rows_of("softmax", 2);
  RunObserver silent;
  CHECK(has(message_of<BadInput>([&] {
              run(compare_request("y", c, invariant(*c.op),
                                  std::make_shared<FixedOutputs>(rounded_reference(c))),
                  silent);
            }),
            "needs a kernel that can be run"));
}

}  // namespace
}  // namespace opsweep::test::batch_invariance_test
