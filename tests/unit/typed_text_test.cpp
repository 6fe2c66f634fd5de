// Declarations, messages and reason codes: values that become text last.
#include "core/message.hpp"
#include "core/reason.hpp"
#include "harness/diagnose/symptoms.hpp"
#include "reports/results_json.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::typed_text_test {
namespace {

using Kind = Declaration::Kind;

TEST_CASE("a declaration is spelled for C++ or for Python, and read back from results") {
  const std::tuple<Declaration, const char*, const char*> rows[] = {
      {{Kind::strided}, ".strided()", "strided=True"},
      {{Kind::ulps, {2.5}}, ".ulps(2.5)", "ulps=2.5"},
      {{Kind::tolerance, {1e-3, 0}}, ".tolerance(0.001, 0)", "tolerance=(0.001, 0)"},
      {{Kind::accumulates, {}, "f16"}, ".accumulates(\"f16\")", "accumulates=\"f16\""},
      {{Kind::dim, {0, -1, 64, 128}}, ".dim(0, -1, {64, 128})", "dim=(0, -1, [64, 128])"},
      {{Kind::depth, {8}}, ".depth(8)", "depth=8"},
      {{Kind::fixed_attr, {0.5}, "Eps"}, ".fixed_attr(\"Eps\", 0.5)", "fixed_attr=(\"Eps\", 0.5)"},
      {{Kind::not_empty}, ".not_empty()", "not_empty=True"},
      {{Kind::depth}, ".depth(fn)", "depth=fn"},
      {{Kind::accepts}, ".accepts(fn)", "accepts=fn"}};
  for (const auto& [declaration, cpp, python] : rows) {
    CHECK(declaration.spelled() == cpp);
    CHECK(declaration.spelled(Spelling::python) == python);
    CHECK(Declaration::from_stored(cpp) == declaration);
  }
}

TEST_CASE("what a later release stored is kept as it is") {
  for (const char* text : {".warp_uniform()", ".ulps(2, 3)", "ulps=2", ".strided().ulps(1)"}) {
    const Declaration declaration = Declaration::from_stored(text);
    CHECK(declaration.kind == Kind::unknown);
    CHECK(declaration.spelled() == text);
    CHECK(declaration.effect() == Declaration::Effect::narrows);
  }
  CHECK(ReasonCode("no_kernel") == Reason::no_kernel);
  CHECK(ReasonCode("too_hot").text() == "too_hot");
  CHECK(!ReasonCode("too_hot").empty());
  CHECK(!ReasonCode("too_hot").is_skip());
}

TEST_CASE("a message respells its values, and never its text") {
  const Message message =
      Message("'--shape .ulps(2)' needs ") + Phrase::shape_option + " or " + Kind::strided;
  CHECK(message.text() == "'--shape .ulps(2)' needs --shape or .strided()");
  CHECK(message.text(Spelling::python) == "'--shape .ulps(2)' needs shape= or strided=True");
}

TEST_CASE("symptoms become one note for each cause, and come back from a shard's file") {
  KernelResult kernel;
  const auto add = [&](Cause cause, const char* site, std::int64_t count) {
    Finding& finding = kernel.findings.emplace_back();
    finding.cause = cause;
    finding.count = count;
    finding.identity.site = site;
    finding.identity.evidence = {evidence::needs_nonblocking_stream};
  };
  add(Cause::wrong_stream, "", 9);
  add(Cause::wrong_value, "a", 1200);
  add(Cause::wrong_value, "b", 7);
  add(Cause::special_value, "", 1);
  kernel.findings[0].notes = {"its own note"};
  kernel.symptoms = fold_symptoms(kernel.findings);
  REQUIRE(kernel.findings.size() == 1);
  CHECK(texts_of(kernel.findings[0].notes) ==
        std::vector<std::string>{"its own note",
                                 "it also shows as wrong_value in at least 1,200 cases",
                                 "it also shows as special_value in 1 case"});

  kernel.set_status();
  Results shard;
  shard.kernels = {kernel};
  KernelResult read = parse_results(results_json(shard)).kernels.at(0);
  unfold_symptoms(read);
  CHECK(read.findings.size() == 4);
  CHECK(texts_of(read.findings[0].notes) == std::vector<std::string>{"its own note"});
}

}  // namespace
}  // namespace opsweep::test::typed_text_test
