// Dtypes, shapes and attributes as other libraries spell them.
#include "core/attribute_names.hpp"
#include "core/declarations.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::spellings_test {
namespace {

TEST_CASE("a dtype may have its name in NumPy, PyTorch or CUDA") {
  const std::pair<DType, const char*> rows[] = {
      {DType::f16, "float16 FP16 half __half torch.half at::Half tl.float16 CUDA_R_16F"},
      {DType::bf16,
       "bfloat16 torch.bfloat16 __nv_bfloat16 torch::kBFloat16 jnp.bfloat16 CUDA_R_16BF"},
      {DType::f32, "float32 fp32 np.single torch.float32 torch.float at::kFloat CUDA_R_32F"},
      {DType::f64, "float64 fp64 double numpy.float64 torch.double CUDA_R_64F"},
      {DType::i8, "int8 int8_t CUDA_R_8I"},
      {DType::i32, "int32 std::int32_t torch.int"},
      {DType::i64, "int64 long torch.long cupy.int64"},
      {DType::e4m3,
       "float8_e4m3fn torch.float8_e4m3fn fp8_e4m3 F8_E4M3 __nv_fp8_e4m3 tl.float8e4nv "
       "CUDA_R_8F_E4M3 at::kFloat8_e4m3fn"},
      {DType::e5m2, "ml_dtypes.float8_e5m2 fp8_e5m2 __nv_fp8_e5m2 tl.float8e5 CUDA_R_8F_E5M2"},
      {DType::e8m0, "float8_e8m0fnu ue8m0 __nv_fp8_e8m0 CUDA_R_8F_UE8M0"},
      {DType::u8, "uint8 uint8_t torch::kByte CUDA_R_8U"},
      {DType::i16, "int16 short torch.short"},
      {DType::u16, "np.uint16 ushort"},
      {DType::u32, "std::uint32_t"},
      {DType::boolean, "bool torch.bool np.bool_ at::kBool"}};
  for (const auto& [dtype, names] : rows) {
    for (const std::string& name : split(names, ' ')) CHECK(parse_dtype(name) == dtype);
  }
  CHECK(parse_dtypes("float32-half") == DTypes(DType::f32, DType::f16));
  for (const char* name : {"float", "int", "np.float", "fp8"})
    CHECK(has(message_of<BadInput>([&] { parse_dtype(name); }), "is ambiguous"));
  for (const char* name :
       {"torch.float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e4m3", "tl.float8e4b8"})
    CHECK(has(message_of<BadInput>([&] { parse_dtype(name); }), "its bits mean other numbers"));
  for (const char* name : {"uint64", "np.byte", "torch.", "tf32"})
    CHECK(has(message_of<BadInput>([&] { parse_dtype(name); }), "unknown dtype"));
}

TEST_CASE("a shape may be pasted from Python or C++") {
  for (const char* text :
       {"4x5", "4 X 5", "4,5", " (4, 5) ", "[4,5]", "{4, 5}", "torch.Size([4, 5])"})
    CHECK(parse_shape(text) == Shape{4, 5});
  CHECK(parse_shape("(4,)") == Shape{4});
  CHECK(parse_shape("0,4") == Shape{0, 4});
  for (const char* text : {"()", "[]", "torch.Size([])"}) CHECK(parse_shape(text).empty());
  for (const char* text : {"", ",", "4,,5", "(4,5]", "4x5,6", "(-1, 4)", "1,024", "(4,5),(5,6)"})
    CHECK(has(message_of<BadInput>([&] { parse_shape(text); }), "is not a shape"));
}

TEST_CASE("names and results keep opsweep's own spelling") {
  CHECK(case_named("mod/float32/dense/1@shape0=4,5").text() == "mod/f32/dense/1@shape0=4x5");
  const Operator& sum = built_in_catalogue().find("sum");
  const auto typed =
      parse_declarations({"accumulates(half).multiplies_in(torch.bfloat16).fixed_attr(dim, -1)"});
  const char* own = R"(.accumulates("f16").multiplies_in("bf16").fixed_attr("axis", -1))";
  const Declarations declarations(typed, sum);
  CHECK(spelled(declarations.list) == own);
  CHECK(spelled(declarations.with(typed, sum).list) == own);
  CHECK(has(
      message_of<BadInput>([&] { Declarations(parse_declarations({"multiplies_in(int8)"}), sum); }),
      "unknown format 'int8'"));
}

TEST_CASE("an attribute may have its name in PyTorch, unless an operator has that name itself") {
  const auto resolved = [](const char* ops, const std::vector<TypedAttribute>& typed) {
    return attributes_text(resolve_attributes(
        typed, map_to_vector(split(ops, ' '),
                             [](const auto& op) { return &built_in_catalogue().find(op); })));
  };
  CHECK(resolved("sum", {{"dim", {-2}}, {"keepdim", {1}}}) == "axis = -2");
  CHECK(resolved("dropout", {{"p", {0.25}}}) == "ratio = 0.25");
  CHECK(resolved("conv2d", {{"stride", {2, 1}}, {"padding", {3}}}) ==
        "pad_h = 3, pad_w = 3, stride_h = 2, stride_w = 1");
  CHECK(resolved("lrn", {{"k", {2}}}) == "bias = 2");
  CHECK(resolved("lrn topk", {{"k", {2}}}) == "k = 2");

  const auto refusal = [&](const char* ops, const std::vector<TypedAttribute>& typed) {
    return message_of<BadInput>([&] { resolved(ops, typed); });
  };
  CHECK(has(refusal("softmax", {{"keepdim", {1}}}), "unknown attribute 'keepdim'"));
  CHECK(has(refusal("max_pool2d", {{"dilation", {2}}}), "unknown attribute 'dilation'"));
  CHECK(has(refusal("conv2d", {{"stride", {1, 2, 3}}}), "takes one number or two, not 3"));
  CHECK(has(refusal("conv2d", {{"stride", {2}}, {"stride_w", {1}}}), "stride_w is given twice"));
  CHECK(has(refusal("sum", {{"dim", {}}}), "takes one number, not 0"));
  CHECK(join(accepted_attribute_names(built_in_catalogue().find("dropout")), " ") == "ratio p");
}

}  // namespace
}  // namespace opsweep::test::spellings_test
