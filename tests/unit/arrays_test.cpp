#include "core/declarations.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/arrays/formats.hpp"
#include "harness/arrays/tensors.hpp"
#include "harness/record/npy.hpp"
#include "tests/arrays/read_all.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::arrays_test {
namespace {

std::string sample(const std::string& word) { return data / "arrays" / word; }

std::string refusal(const std::string& word, DType dtype = DType::f32) {
  return message_of<BadInput>([&] { open_array(word).load(dtype); });
}

std::string npy_with(const std::string& dict, std::size_t data_bytes) {
  return std::string(npy_magic) + std::string{1, 0, static_cast<char>(dict.size()), 0} + dict +
         std::string(data_bytes, '\0');
}

std::string safetensors_with(const std::string& header, std::size_t data_bytes) {
  return std::string{static_cast<char>(header.size()), 0, 0, 0, 0, 0, 0, 0} + header +
         std::string(data_bytes, '\0');
}

const Values a_values{-1.5, -0.5, 0.5, 1.5, 2.5, 3.5};
const char* const whole_samples[] = {"stored.npz",       "deflated.npz", "zip64.npz",
                                     "bf16.safetensors", "bf16.npy",     "version_3.npy"};

TEST_CASE("each format gives the array that NumPy or PyTorch saved in it") {
  for (const char* word : {"stored.npz:a", "deflated.npz:a", "zip64.npz:a", "version_3.npy"}) {
    CHECK(open_array(sample(word)).load(DType::f32) == array_of(DType::f32, a_values, Shape{2, 3}));
  }
  for (const char* word : {"bf16.safetensors:a", "bf16.npy"}) {
    const ArraySource source = open_array(sample(word));
    CHECK(source.stored.type->dtype == DType::bf16);
    CHECK(source.load(DType::bf16) == array_of(DType::bf16, a_values, Shape{2, 3}));
  }
  Values counting;
  for (int i = 0; i < 102; ++i) counting.push_back(i);
  CHECK(open_array(sample("kinds.npz:swapped_fortran")).load(DType::f64) ==
        array_of(DType::f64, counting, Shape{17, 2, 3}));
  CHECK(open_array(sample("kinds.npz:empty")).load(DType::f32).shape() == Shape{0, 3});
}

TEST_CASE("an array changes its type only where every value stays the same") {
  const auto as = [](const char* name, DType dtype) {
    return values_of(open_array(sample("kinds.npz:") + name).load(dtype));
  };
  CHECK(as("mask", DType::i8) == Values{1, 0, 1});
  CHECK(as("u8", DType::i64) == Values{0, 1, 200});
  CHECK(as("i16", DType::i32) == Values{-300, 0, 1});
  CHECK(as("dense/kernel:0", DType::i64) == Values{1, 2, 4});
  CHECK(as("dense/kernel:0", DType::f16) == Values{1, 2, 4});
  CHECK(has(refusal(sample("kinds.npz:u8"), DType::i8), "[2] = 200 is no i8"));
  CHECK(has(refusal(sample("kinds.npz:i16"), DType::i8), "[0] = -300 is no i8"));
  CHECK(has(refusal(sample("kinds.npz:u64"), DType::i64), "[1] = 9223372036854775808 is no i64"));
  CHECK(has(refusal(sample("kinds.npz:tenth"), DType::f32), "[1] = 0.1 is no f32"));
  CHECK(has(refusal(sample("kinds.npz:tenth"), DType::i64), "[0] = 0.5 is no i64"));
}

TEST_CASE("16-bit integers are loaded as the bits of bf16, in either byte order") {
  const Array bits = open_array(sample("kinds.npz:i16")).load(DType::bf16);
  CHECK(std::vector{bits[0], bits[1], bits[2]} == std::vector<Bits>{0x10000 - 300, 0, 1});
}

TEST_CASE("every bit pattern of each small dtype comes back from the file that is written for it") {
  const Scratch folder;
  for (const Format& format : formats) {
    if (format.bytes > 2) continue;
    Array all(format.dtype, {static_cast<std::int64_t>(format.mask()) + 1});
    for (std::int64_t i = 0; i < all.size(); ++i) all.set(i, i);
    INFO(format.name);
    CHECK(read_npy(folder.write("all.npy", npy_bytes(all)), format.dtype) == all);
  }
}

TEST_CASE("8-bit floats are read as safetensors and ml_dtypes save them, or from their bits") {
  CHECK(values_of(open_array(sample("bf16.safetensors:f8")).load(DType::f32)) == Values{1, 1});
  const Scratch folder;
  const auto npy = [&](const std::string& descr) {
    const std::string dict = "{'descr': '" + descr + "', 'fortran_order': False, 'shape': ()}";
    return folder.write("x.npy", npy_with(dict, 0) + '\x78');
  };
  const std::tuple<const char*, DType, double> rows[] = {
      {"<V1", DType::e4m3, 256},  {"|V1", DType::e8m0, 0x1p-7}, {"<f1", DType::e5m2, 32768},
      {"<f1", DType::f16, 32768}, {"|u1", DType::e4m3, 256},    {"|i1", DType::e5m2, 32768},
      {"|u1", DType::u32, 120}};
  for (const auto& [descr, dtype, value] : rows)
    CHECK(values_of(open_array(npy(descr)).load(dtype)) == Values{value});
  CHECK(has(refusal(npy("<V1"), DType::u8), "unnamed type (V1) where u8 is needed"));
  CHECK(has(refusal(npy("<V1"), DType::e5m2), "where e5m2 is needed"));
  CHECK(has(refusal(npy("<f1"), DType::e4m3), "32768 is no e4m3"));
  CHECK(has(refusal(npy("|u1"), DType::boolean), "120 is no bool"));
  CHECK(has(refusal(sample("stored.npz:a"), DType::e8m0), "-1.5 is no e8m0"));

  const ArraySources unnamed{open_array(npy("<V1"))};
  CHECK(
      has(message_of<BadInput>([&] { dtypes_for(built_in_catalogue().find("cast"), unnamed, {}); }),
          "--dtype e4m3-f16 reads it as the bits of e4m3"));
}

TEST_CASE("a bool array needs no --dtype to be taken as i8") {
  const ArraySources masks(2, open_array(sample("kinds.npz:mask")));
  CHECK(dtypes_for(built_in_catalogue().find("matmul"), masks, {}) ==
        std::vector<DTypes>{{DType::i8, DType::i32}});
}

TEST_CASE("a safetensors header may begin and end with white space") {
  const Scratch folder;
  const std::string header = R"({"w":{"dtype":"I8","shape":[2],"data_offsets":[0,2]}})";
  for (const char* blank : {" ", "\n", " \t\r\n    "}) {
    const std::string file = folder.write("w", safetensors_with(blank + header + blank, 2));
    CHECK(open_array(file).load(DType::i8) == Array(DType::i8, {2}));
  }
}

TEST_CASE("an array too large to convert in memory comes out the same") {
  const Scratch folder;
  Array wide(DType::i32, {3, 400'000});
  for (std::int64_t i = 0; i < wide.size(); ++i) wide.set(i, i);
  const Array loaded = open_array(folder.write("wide.npy", npy_bytes(wide))).load(DType::i64);
  std::int64_t right = 0;
  for (std::int64_t i = 0; i < loaded.size(); ++i) right += loaded[i] == wide[i] ? 1 : 0;
  CHECK(right == wide.size());
}

TEST_CASE("a name picks an array, whatever the file is called") {
  const Scratch folder;
  const std::string file = folder.write("step:12.npy", read_file(sample("stored.npz")));
  CHECK(open_array(file + ":b").stored.shape == Shape{3});
  CHECK(has(refusal(file), "it holds 3 arrays: a, b, y; choose one as"));
  CHECK(has(refusal(file + ":c"), "it has no array 'c'; it holds a, b, y"));
  CHECK(has(refusal(sample("bf16.npy:a")), "leave out ':a'"));
  const std::string one =
      safetensors_with(R"({"w":{"dtype":"I8","shape":[],"data_offsets":[0,1]}})", 1);
  CHECK(open_array(folder.write("one:", one)).name == "w");

  CHECK(open_arrays({file}, {"b", "a"}, "--in", "op")[0].name == "b");
  CHECK(has(message_of<BadInput>([&] {
              open_arrays({file}, {"a", "x"}, "--in", "op");
            }),
            "or name them a, x"));
}

TEST_CASE("pickles and other things that are not plain arrays are refused by name") {
  const std::pair<const char*, const char*> rows[] = {
      {"torch.pt", "pickle from torch.save"},
      {"pickle.pkl", "it is a pickle"},
      {"kinds.npz:objects", "pickled Python objects"},
      {"kinds.npz:records", "structured array"},
      {"make.py", "does not start as"}};
  for (const auto& row : rows) {
    const std::string message = refusal(sample(row.first));
    INFO(message);
    CHECK(has(message, row.first));
    CHECK(has(message, row.second));
  }
}

TEST_CASE("a header that is at odds with its file is refused before any data is read") {
  const auto npy = [](const std::string& shape, std::size_t bytes) {
    return npy_with("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}", bytes);
  };
  const auto tensor = [](const std::string& name, const std::string& shape, const char* offsets) {
    return '"' + name + R"(":{"dtype":"F32","shape":)" + shape + R"(,"data_offsets":)" + offsets +
           "}";
  };
  const auto zip_claiming = [](const char* name) {
    std::string zip = read_file(sample(name));
    return zip.replace(zip.find("PK\1\2") + 24, 4, "\xfe\xff\xff\xff");
  };
  const std::pair<std::string, const char*> rows[] = {
      {npy("(1000000000,)", 8), "needs 4000000000 bytes of data, and it has 8"},
      {npy("(4294967296, 4294967296)", 0), "past the limit"},
      {npy("(1,)", 8), "something follows"},
      {npy("(-1,)", 8), "a size of its shape"},
      {npy_with("{'descr': '<f4', 'shape': ()}", 4), "has no 'fortran_order'"},
      {std::string(npy_magic) + std::string("\2\0\xff\xff\xff\xff{", 7), "claims 4294967295 bytes"},
      {"\xff\xff\xff\xff\xff\xff\xff\xff{}", "its header claims 18446744073709551615 bytes"},
      {safetensors_with("{" + tensor("a", "[1000]", "[0,4000]") + "}", 8), "ends at byte 4000"},
      {safetensors_with("{" + tensor("a", "[1000]", "[0,8]") + "}", 8), "needs 4000 bytes"},
      {safetensors_with("{" + tensor("a", "[2]", "[0,8]") + "," + tensor("b", "[1]", "[4,8]") + "}",
                        8),
       "'b' overlaps"},
      {zip_claiming("stored.npz"), "'a.npy' claims 4294967294 bytes"},
      {zip_claiming("deflated.npz"), "'a.npy' claims 4294967294 bytes"}};
  const Scratch folder;
  for (const auto& row : rows) {
    const std::string file = folder.write("claims", row.first);
    const std::string message = message_of<BadInput>([&] { open_array(file); });
    INFO(message);
    CHECK(has(message, file));
    CHECK(has(message, row.second));
  }
  CHECK(refusal(folder.write("sound", npy("(2L,)", 8))).empty());
}

TEST_CASE("a changed value in a .npz file fails its checksum") {
  const Scratch folder;
  std::string zip = read_file(sample("stored.npz"));
  zip[zip.find(npy_magic) + 130] ^= 1;
  const std::string file = folder.write("flipped.npz", zip);
  CHECK(has(refusal(file + ":a"), "checksum"));
  CHECK(refusal(file + ":b").empty());
}

TEST_CASE("a file that is cut anywhere gives no array") {
  for (const char* name : whole_samples) {
    const std::string whole = read_file(sample(name));
    CHECK(read_all(whole) > 0);
    for (std::size_t size = 0; size < whole.size(); ++size) {
      REQUIRE(read_all(whole.substr(0, size)) == 0);
    }
  }
}

TEST_CASE("a file with a few bytes changed is read or refused, and nothing else") {
  Random random(Key(1).with("damage"));
  for (const char* name : whole_samples) {
    const std::string whole = read_file(sample(name));
    const int all = read_all(whole);
    int harmed = 0;
    for (int round = 0; round < 2000; ++round) {
      std::string bytes = whole;
      for (std::int64_t edits = random.between(1, 3); edits > 0; --edits) {
        const auto any = static_cast<char>(random.word());
        bytes[random.between(0, std::ssize(bytes) - 1)] =
            random.pick(std::array{any, '\0', '\xff', '9'});
      }
      harmed += read_all(bytes) < all ? 1 : 0;
    }
    CHECK(harmed > 200);
    CHECK(harmed < 2000);
  }
}

TEST_CASE("floats change format only when asked, and a result never gains bits") {
  const auto problem = [](const char* in, const char* got, std::optional<DTypes> asked) {
    const Operator& op = built_in_catalogue().find("floor");
    const ArraySources inputs{open_array(sample(in))}, outputs{open_array(sample(got))};
    return message_of<BadInput>([&] {
      spec_for(op, dtype_for(op, inputs, outputs, asked), asked.has_value(), {}, inputs, outputs);
    });
  };
  CHECK(problem("bf16.npy", "stored.npz:y", {}).empty());
  CHECK(problem("stored.npz:a", "stored.npz:y", DType::f16).empty());
  CHECK(problem("bf16.npy", "stored.npz:y", DType::f32).empty());
  CHECK(has(problem("stored.npz:a", "bf16.npy", DType::f32), "holds bf16 where f32 is needed"));
  CHECK(has(problem("stored.npz:a", "kinds.npz:tenth", {}), "--dtype f32 converts it"));
  CHECK(problem("kinds.npz:i16", "kinds.npz:i16", DType::bf16).empty());
  CHECK(has(problem("kinds.npz:i16", "kinds.npz:i16", DType::f16), "a float's bits"));
  CHECK(has(problem("kinds.npz:i16", "kinds.npz:i16", {}), "--dtype bf16 reads it as the bits"));
  CHECK(has(problem("bf16.npy", "kinds.npz:i16", {}), "--dtype bf16 reads it as the bits"));
  CHECK(has(problem("kinds.npz:u8", "kinds.npz:u8", DType::bf16), "holds u8 where bf16 is needed"));
  CHECK(has(problem("kinds.npz:u8", "kinds.npz:u8", {}), "say with --dtype"));
}

TEST_CASE("declarations are read as C++ spells them, or more briefly") {
  const auto parse = [](const std::vector<std::string>& texts) {
    return Declarations(parse_declarations(texts), built_in_catalogue().find("sum"));
  };
  const auto spelled = [&](const char* text) { return opsweep::spelled(parse({text}).list); };
  for (const char* text : {".ulps(2).any_zero_sign()", ".accumulates(\"f16\").depth(32)",
                           ".tolerance(0.001, 1e-05)", ".dim(0, -1, {64, 128})"}) {
    CHECK(spelled(text) == text);
  }
  CHECK(spelled(" ulps( 2.5f ).either_step;") == ".ulps(2.5).either_step()");
  CHECK(spelled("multiplies_in(tf32), accumulates('F16')") ==
        ".multiplies_in(\"tf32\").accumulates(\"f16\")");
  const Declarations declared = parse({"ulps(2)", "depth(8)"});
  CHECK(declared.accuracy.ulps == 2);
  CHECK(declared.accuracy.depth(1000) == 8);
  CHECK(declared.accuracy.depth(3) == 3);
  CHECK(!declared.has_depth);

  const std::pair<const char*, const char*> rows[] = {{"ulp(2)", "did you mean 'ulps'"},
                                                      {"ulps", "as in ulps(2)"},
                                                      {"ulps=2", "as in ulps(2)"},
                                                      {"not_empty=True", "as in not_empty()"},
                                                      {"ulps(2, 3)", "as in ulps(2)"},
                                                      {"ulps(2", "not closed"},
                                                      {"ulps(-1)", "not negative"},
                                                      {"depth(fn)", "as in depth(32)"},
                                                      {"depth(1.5)", "as in depth(32)"},
                                                      {"strided(1)", "takes no argument"},
                                                      {"accepts(fn)", "only a kernel"},
                                                      {"ulps(1).tolerance(0, 0)", "not both"},
                                                      {"", "it is empty"}};
  for (const auto& row : rows) {
    INFO(row.first);
    CHECK(has(message_of<BadInput>([&] { parse({row.first}); }), row.second));
  }
}

}  // namespace
}  // namespace opsweep::test::arrays_test
