// Options and arrays in the forms that users of NumPy and PyTorch have them in.
#include "harness/record/npy.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::ordinary_input_test {
namespace {

void save_f32(const Project& project, const char* name, const Values& values, const Shape& shape) {
  project.write(name, npy_bytes(array_of(DType::f32, values, shape)));
}

// With a 'descr' of two letters, such as u2.
void save_bf16_bits(const Project& project, const char* name, const Values& values,
                    const char* descr) {
  const Array bf16 = array_of(DType::bf16, values);
  Array bits(DType::f16, bf16.shape());
  std::ranges::copy(bf16.bytes(), bits.bytes().begin());
  std::string file = npy_bytes(bits);
  project.write(name, file.replace(file.find("f2"), 2, descr));
}

TEST_CASE("a sweep that is typed as in PyTorch records the options in opsweep's own spelling") {
  const Project project;
  const auto options = [&](const char* dtype, const char* shape, const char* attribute,
                           const char* time) {
    const Outcome outcome =
        project.opsweep({"run", "sum", "--cases", "5", "--dtype", dtype, "--shape", shape, "--attr",
                         attribute, "--timeout", time});
    CHECK(outcome.code == 0);
    return outcome.results.at("options");
  };
  const Json own = options("f16,f32", "4x4", "axis=-2", "5430");
  CHECK(options("half,float32", "4,4", "dim=-2", "1h30m30s") == own);
  CHECK(options("torch.float16,fp32", "[4, 4]", "dims=(-2,)", "90 min 30 sec") == own);
  CHECK(options("float16,np.float32", "(4, 4)", "dim=-2", "01:30:30") == own);
}

TEST_CASE("compare judges a result with kept dimensions, at the user's own index") {
  const Project project;
  save_f32(project, "x.npy", {1, 2, 3, 4}, {2, 2});
  const auto compare = [&](const Values& y, const Shape& shape) {
    save_f32(project, "y.npy", y, shape);
    return project.opsweep(
        {"compare", "sum", "--in", "x.npy", "--got", "y.npy", "--attr", "dim=0"});
  };
  CHECK(compare({4, 6}, {1, 2}).code == 0);
  const Outcome wrong = compare({4, 7}, {1, 2});
  CHECK(wrong.code == 1);
  CHECK(wrong.kernel("y.npy")["findings"].at(0)["index"] == Json{0, 1});
  CHECK(has(wrong.text, "x[1,1] = 4"));
  const Outcome misshapen = compare({4, 6}, {2, 1});
  CHECK(misshapen.code == 2);
  CHECK(has(misshapen.text, "y must have shape [2] or [1,2]"));
}

TEST_CASE("compare judges a batched product, at the user's own index") {
  const Project project;
  save_f32(project, "a.npy", {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, {2, 3, 2});
  save_f32(project, "b.npy", {1, 10}, {2, 1});
  const auto compare = [&](double fourth, const Shape& shape) {
    save_f32(project, "y.npy", {21, 43, 65, fourth, 109, 131}, shape);
    return project.opsweep(
        {"compare", "matmul", "--in", "a.npy", "--in", "b.npy", "--got", "y.npy"});
  };
  CHECK(compare(87, {2, 3, 1}).code == 0);
  const Outcome wrong = compare(88, {2, 3, 1});
  CHECK(wrong.code == 1);
  const Json finding = wrong.kernel("y.npy")["findings"].at(0);
  CHECK(finding["index"] == Json{1, 0, 0});
  CHECK(finding["tensors"] == "a [2,3,2], b [2,1], y [2,3,1]");
  CHECK(has(wrong.text, "a[1,0,1] = 8"));
  CHECK(compare(87, {3, 2, 1}).code == 2);
  CHECK(compare(87, {6, 1}).code == 2);
}

TEST_CASE("a kernel runs a batched product as one matrix") {
  const Project project;
  save_f32(project, "a.npy", Values(24, 1), {2, 3, 4});
  save_f32(project, "b.npy", Values(20, 1), {4, 5});
  const Words kernels{"run", "matmul", "--dtype", "f32", "--declare", "dim(0, 0, {6})"};
  for (const Words& cases :
       {Words{"--in", "a.npy", "--in", "b.npy"}, Words{"--shape", "2,3,4", "--cases", "5"}}) {
    Words words = kernels;
    words.insert(words.end(), cases.begin(), cases.end());
    CHECK(project.opsweep(words).code == 0);
  }
}

TEST_CASE("bf16 that was saved as 16-bit integers is judged by its values") {
  const Project project;
  const Words compare{"compare", "floor", "--in", "x.npy", "--got", "y.npy", "--dtype", "bfloat16"};
  for (const char* descr : {"i2", "u2", "V2"}) {
    save_bf16_bits(project, "x.npy", {-1.5, 2.5}, descr);
    save_bf16_bits(project, "y.npy", {-2, 2}, descr);
    CHECK(project.opsweep(compare).code == 0);
    CHECK(project.opsweep({"run", "floor", "--in", "x.npy", "--dtype", "bf16"}).code == 0);
    save_bf16_bits(project, "y.npy", {-1, 2}, descr);
    const Outcome wrong = project.opsweep(compare);
    CHECK(wrong.code == 1);
    CHECK(has(wrong.text, "x[0] = -1.5"));
  }
}

}  // namespace
}  // namespace opsweep::test::ordinary_input_test
