// Kernels that nvcc built, launched as a user launches them.
#include <rapidcheck.h>
#include <unistd.h>

#include <bit>
#include <cmath>
#include <cstdio>
#include <numeric>

#include "tests/simulator/kernels/launchers.hpp"
#include "tests/simulator/support/exact.hpp"
#include "tests/simulator/support/simulator.hpp"
#include "tests/support/catch.hpp"

namespace kernels_test {
namespace {

int call_mpfr(int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t), mpfr_ptr y, double a,
              double /*b*/) {
  return function(y, Exact(a), MPFR_RNDN);
}

int call_mpfr(int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t), mpfr_ptr y, double a,
              double b) {
  return function(y, Exact(a), Exact(b), MPFR_RNDN);
}

template <auto function>
double correct(const Format& format, double a, double b) {
  return rounded(format, MPFR_RNDN, [&](mpfr_ptr y) { return call_mpfr(function, y, a, b); });
}

struct MathFunction {
  Math id;
  const char* name;
  double (*reference)(const Format&, double, double);
  double f32_ulps;
  double f64_ulps;
};

#define MATH_ROW(name, value, ...) {Math::name, #name, correct<mpfr_##name>, __VA_ARGS__},
const MathFunction math_functions[] = {MATH_FUNCTIONS(MATH_ROW)};

// Half are any bits at all, which reach the slow paths, and half are of everyday magnitude.
template <class T>
std::vector<T> operands(uint64_t seed) {
  rc::Random random(seed);
  std::vector<T> values{0, -T{0}, 1, -1, INFINITY, -INFINITY, NAN};
  std::rotate(values.begin(), values.begin() + seed, values.end());
  while (values.size() < 1000) {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    values.push_back(std::bit_cast<T>(Bits(random.next())));
    values.push_back(std::ldexp(T(int64_t(random.next())), -58 - int(random.next() % 8)));
  }
  return values;
}

template <class T, class Launcher>
void check_math(const Format& format, Launcher launcher) {
  const std::vector<T> a = operands<T>(1);
  const std::vector<T> b = operands<T>(2);
  for (const MathFunction& function : math_functions) {
    const Case run;
    const Buffer<T> y(a.size());
    launcher(function.id, Buffer<T>(a).data(), Buffer<T>(b).data(), y.data(), int(a.size()));
    INFO(function.name << " in " << format.name << " " << run.faults());
    const std::vector<T> got = y.read();
    double worst = 0;
    for (size_t i = 0; i < a.size(); ++i) {
      worst = std::max(worst, ulps_apart(format, got[i], function.reference(format, a[i], b[i])));
    }
    CHECK(worst <= (format.bits == 32 ? function.f32_ulps : function.f64_ulps));
  }
}

std::string any_build() { return GENERATE("optimised", "fast_math", "debug"); }

std::string output_of(const std::function<void()>& action) {
  std::fflush(stdout);
  std::FILE* capture = std::tmpfile();
  const int original = dup(STDOUT_FILENO);
  dup2(fileno(capture), STDOUT_FILENO);
  action();
  dup2(original, STDOUT_FILENO);
  close(original);
  std::string text(200, '\0');
  REQUIRE(std::fseek(capture, 0, SEEK_SET) == 0);
  text.resize(std::fread(text.data(), 1, text.size(), capture));
  std::fclose(capture);
  return text;
}

}  // namespace

TEST_CASE("CUDA's math library stays within its documented error") {
  const std::string build = any_build();
  INFO(build);
  check_math<double>(f64, LAUNCHER(build, math_f64));
  if (build != "fast_math") check_math<float>(f32, LAUNCHER(build, math_f32));
}

TEST_CASE("fast math is close on small operands") {
  for (const MathFunction& function : math_functions) {
    const Case run;
    const Buffer<float> values(std::vector{1.25F, 0.5F, 0.0F});
    LAUNCHER("fast_math", math_f32)
    (function.id, values.data(), values.data() + 1, values.data() + 2, 1);
    INFO(function.name << " " << run.faults());
    // tanhf becomes tanh.approx, which may be 2^-11 out.
    CHECK(ulps_apart(f32, values.read()[2], function.reference(f32, 1.25, 0.5)) <=
          (function.id == Math::tanh ? 0x1p13 : 8));
  }
}

TEST_CASE("the 16-bit headers stay within an ULP") {
  const std::string build = any_build();
  const bool brain = GENERATE(false, true);
  const Format& format = brain ? bf16 : f16;
  std::vector<uint16_t> a(512);
  std::vector<uint16_t> b(a.size());
  for (size_t i = 0; i < a.size(); ++i) {
    a[i] = 0x3c00 + 3 * i + (i % 2 << 15);
    b[i] = 0x4100 - 2 * i;
  }
  for (const auto& [function, reference] : {std::pair(HalfMath::divide, &correct<mpfr_div>),
                                            std::pair(HalfMath::exp, &correct<mpfr_exp>),
                                            std::pair(HalfMath::fmod, &correct<mpfr_fmod>)}) {
    const Case run;
    const Buffer<uint16_t> y(a.size());
    LAUNCHER(build, math_16)
    (brain, function, Buffer(a).data(), Buffer(b).data(), y.data(), int(a.size()));
    INFO(build << " " << format.name << " " << int(function) << " " << run.faults());
    const std::vector<uint16_t> got = y.read();
    double worst = 0;
    for (size_t i = 0; i < a.size(); ++i) {
      worst = std::max(worst,
                       ulps_apart(format, format.value_of(got[i]),
                                  reference(format, format.value_of(a[i]), format.value_of(b[i]))));
    }
    CHECK(worst <= 1);
  }
}

TEST_CASE("fusion decides what the naive mod gives") {
  const bool fuse = GENERATE(true, false);
  const Case run({.fuse = fuse});
  const Buffer<float> y(1);
  LAUNCHER("optimised", naive_mod)(1, 0.1F, y.data());
  LAUNCHER("optimised", naive_mod)(1, 0.1F, y.data());
  CHECK(y.read()[0] == (fuse ? -0x1p-26F : 0));
  const auto fused = run.reports("fused");
  CHECK(fused.size() == (fuse ? 1 : 0));
}

TEST_CASE("a struct parameter can be indexed at run time") {
  const Case run;
  std::vector<int8_t> from(60);
  std::iota(from.begin(), from.end(), -30);
  std::vector<int64_t> expected(180);
  for (int i = 0; i < 180; ++i) expected[i] = i / 18 + i % 6 * 10 - 30;
  const Buffer<int64_t> to(180);
  LAUNCHER(any_build(), gather)(Buffer(from).data(), {3, {10, 3, 6}, {1, 0, 10}}, to.data(), 180);
  CHECK(to.read() == expected);
}

TEST_CASE("a sum by shuffles, shared memory and atomics is right") {
  const Case run;
  std::vector<float> values(1000);
  std::iota(values.begin(), values.end(), 1.0F);
  const Buffer<float> total(1);
  LAUNCHER(any_build(), sum_into)(Buffer(values).data(), 1000, total.data());
  CHECK(total.read()[0] == 500500);
}

TEST_CASE("function pointers, device variables and static kernels work") {
  const std::string build = any_build();
  const Case run;
  const Buffer<int> values(std::vector{1, 2, 3, 4});
  SECTION("calls") {
    LAUNCHER(build, call_through_table)(values.data(), 4);
    CHECK(values.read() == std::vector{13, -11, 17, -13});
  }
  SECTION("variables") {
    LAUNCHER(build, scale_by_symbols)(values.data(), 4);
    CHECK(values.read() == std::vector{1102, 1106, 1115, 1100});
  }
  SECTION("two static kernels of one name") {
    LAUNCHER(build, store_two)(values.data());
    LAUNCHER(build, store_one)(values.data() + 1);
    CHECK(values.read() == std::vector{2, 1, 3, 4});
  }
}

TEST_CASE("printf prints and a failed assertion is a crash") {
  const std::string build = any_build();
  const Case run;
  CHECK(output_of([&] {
          LAUNCHER(build, print_thread)(-3);
          RUNTIME(cudaDeviceSynchronize)();
        }) == "-3| 1.50|text|-1099511627776|x%\n");
  LAUNCHER(build, assert_positive)(1);
  CHECK(RUNTIME(cudaDeviceSynchronize)() == cudaSuccess);
  LAUNCHER(build, assert_positive)(0);
  CHECK(RUNTIME(cudaDeviceSynchronize)() == cudaErrorAssert);
  CHECK(run.faults() == "crash: thread (0,0,0) of block (0,0,0) failed the assertion `value > 0`");
}

TEST_CASE("a fault gives the kernel and the user's line, even from inside a toolkit header") {
  const std::string build = any_build();
  const bool in_header = GENERATE(false, true);
  const Case run;
  const auto launcher = in_header ? LAUNCHER(build, add_atomically_at) : LAUNCHER(build, store_at);
  const Buffer<float> buffer(4);
  const int line = launcher(buffer.data(), 4);
  CHECK(RUNTIME(cudaDeviceSynchronize)() == cudaErrorIllegalAddress);
  INFO(build);
  const auto reports = run.reports("out_of_bounds");
  REQUIRE(reports.size() == 1);
  const Report& report = reports[0];
  CHECK(report.kernel.ends_with(in_header ? "::atomic_kernel" : "::store_kernel<1>"));
  CHECK(report.file.ends_with("kernels/language.cu"));
  CHECK(report.line == line);
}

}  // namespace kernels_test
