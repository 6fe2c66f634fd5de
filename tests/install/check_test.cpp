// <opsweep/check.hpp> and the Catch2 matcher, on the real program.
#include <opsweep/catch2.hpp>

namespace {

using opsweep::DType;
using opsweep::HostArray;
using opsweep::matches;
using Floats = std::vector<float>;
using Status = opsweep::Verdict::Status;

bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

class OtherProgram {
 public:
  explicit OtherProgram(const char* path) { setenv("OPSWEEP_PROGRAM", path, 1); }
  ~OtherProgram() { unsetenv("OPSWEEP_PROGRAM"); }
};

}  // namespace

TEST_CASE("a sweep returns its findings, and their seed files replay") {
  const opsweep::program_detail::TemporaryFolder folder;
  const auto swept = opsweep::sweep(
      OPSWEEP_EXAMPLE, {"--device", "sim", "--seed", "11", "--seeds", folder / "my seeds"});
  INFO(swept);
  CHECK(swept.status == Status::failed);
  CHECK(swept.seed == "11");
  CHECK(has(swept.device, "simulator"));
  CHECK_FALSE(has(swept.text, "results.json"));
  REQUIRE(swept.findings.size() == 1);
  const opsweep::Finding& finding = swept.findings[0];
  CHECK(finding.kernel == "my_mod_grad");
  CHECK(finding.op == "mod_grad");
  CHECK(finding.dtype == "f32");
  CHECK(finding.cause == "wrong_step");
  CHECK(has(finding.text, finding.case_name));
  CHECK(has(Catch::Detail::stringify(swept), finding.text));

  for (const std::string& what : {finding.seed_file, finding.case_name, folder / "my seeds"}) {
    const auto replayed = opsweep::replay(OPSWEEP_EXAMPLE, what, {"--device", "sim"});
    REQUIRE(replayed.findings.size() == 1);
    CHECK(replayed.findings[0].cause == "wrong_step");
  }
}

TEST_CASE("what has not been checked does not pass") {
  const auto missing = opsweep::sweep("no such file.cu");
  CHECK(missing.status == Status::bad_input);
  CHECK(has(missing.text, "no such file.cu"));
  CHECK(opsweep::sweep(OPSWEEP_EXAMPLE, {"--device", "sim", "--dtype", "f64"}).status ==
        Status::no_verdict);
  CHECK(opsweep::sweep(OPSWEEP_EXAMPLE, {"--help"}).status == Status::no_verdict);

  for (const char* path : {"/no/such/opsweep", "/bin/true"}) {
    const OtherProgram other(path);
    const auto verdict = opsweep::sweep(OPSWEEP_EXAMPLE);
    CHECK_FALSE(verdict);
    CHECK(has(verdict.text, path));
  }
}

TEST_CASE("the matcher judges every dtype") {
  const auto both_ways = [](const HostArray& a, const HostArray& sum) {
    CHECK_THAT(sum, matches("add", {a, a}));
    CHECK_THAT(a, !matches("add", {a, a}));
  };
  both_ways(Floats{1, 2}, Floats{2, 4});
  both_ways(std::vector<double>{0.1}, std::vector<double>{0.2});
  both_ways(std::vector<std::int32_t>{7}, std::vector<std::int32_t>{14});
  both_ways(std::vector<std::int64_t>{1LL << 40}, std::vector<std::int64_t>{1LL << 41});
  const std::uint16_t half_one = 0x3c00, brain_one = 0x3f80, two = 0x4000;
  both_ways({DType::f16, &half_one, {}}, {DType::f16, &two, {}});
  both_ways({DType::bf16, &brain_one, {}}, {DType::bf16, &two, {}});

  const std::vector<std::int8_t> bytes{2, -3};
  const auto product = matches("matmul", {{bytes, {1, 2}}, {bytes, {2, 1}}});
  CHECK_THAT(HostArray(std::vector<std::int32_t>{13}, {1, 1}), product);
  CHECK_THAT(HostArray(std::vector<std::int32_t>{12}, {1, 1}), !product);
}

TEST_CASE("the matcher takes attributes and several outputs, and explains its latest result") {
  const HostArray x(Floats{1, 2, 3, 4}, {2, 2});
  const Floats down{4, 6};
  CHECK_THAT(down, matches("sum", {x}).attr("axis", 0));
  CHECK_THAT(down, !matches("sum", {x}).attr("axis", 1));

  const Floats dy{1}, a{3342.3816f}, b{0.12578112f};
  const auto gradient = matches("mod_grad", {dy, a, b});
  CHECK_THAT(opsweep::outputs(dy, Floats{-26573}), !gradient);
  CHECK(has(gradient.toString(), "wrong_step"));
  CHECK_THAT(opsweep::outputs(dy, Floats{-26572}), gradient);
  CHECK(gradient.toString() == "matches mod_grad");
}

TEST_CASE("the matcher takes declarations") {
  const Floats one{1}, nearly_two{2.0000002f};
  CHECK_THAT(nearly_two, !matches("add", {one, one}));
  CHECK_THAT(nearly_two, matches("add", {one, one}).declare("ulps(2)"));
}

TEST_CASE("a wrong call fails the matcher, negated or not") {
  const Floats two{1, 2}, three{1, 2, 3};
  CHECK_THROWS_AS(matches("ad", {two, two}).match(two), std::runtime_error);
  CHECK_THROWS_AS(matches("add", {two, two}).match(three), std::runtime_error);
  CHECK_THROWS_AS(HostArray(three, {2, 2}), std::invalid_argument);
  CHECK_THROWS_AS(HostArray(three.data(), {-3}), std::invalid_argument);
}
