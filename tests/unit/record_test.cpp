#include <rapidcheck.h>

#include "core/error.hpp"
#include "harness/generate/generate.hpp"
#include "harness/record/npy.hpp"
#include "harness/record/seed_file.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::record_test {
namespace {

Seed seed_in(const Path& file) { return read_seed(file, built_in_catalogue()); }

TEST_CASE("arrays that NumPy saved are read in any byte order, axis order and version") {
  for (const char* name : {"f16.npy", "big_endian.npy", "fortran.npy", "version_2.npy"}) {
    const Array array = read_npy(data / "npy" / name);
    CHECK(array.shape() == Shape{2, 3});
    CHECK(values_of(array) == Values{-1.5, -0.5, 0.5, 1.5, 2.5, 3.5});
  }
  CHECK(read_npy(data / "npy/scalar.npy") == array_of(DType::i64, {-7}, Shape{}));
  CHECK(has(message_of<BadInput>([] { read_npy(data / "npy/complex.npy"); }), "'<c8'"));
  CHECK(has(message_of<BadInput>([] { read_npy(data / "mod_grad_step/a.npy", DType::bf16); }),
            "is no bf16"));
}

TEST_CASE("a cut or damaged array file is refused, or read as some array, and never crashes") {
  const Scratch folder;
  const std::string whole = read_file(data / "npy/fortran.npy");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_THROWS_AS(read_npy(folder.write("cut.npy", whole.substr(0, size))), BadInput);
  }
  REQUIRE(rc::check([&](char byte) {
    std::string damaged = whole;
    damaged[*rc::gen::resize(100, rc::gen::inRange(0, 80))] = byte;
    const std::string file = folder.write("damaged.npy", damaged);
    std::size_t bytes = 0;
    const std::string refusal =
        message_of<BadInput>([&] { bytes = read_npy(file).bytes().size(); });
    RC_ASSERT(has(refusal, file) || bytes == 24U);
  }));
}

Seed seed_of(const std::string& text) {
  const CaseName name = case_named(text);
  return {{}, "../my <kernel>", "my.cu", "wrong_value", name, generate(name), Tolerance{1e-3, 0}};
}

Path write(const Scratch& folder, const Seed& seed) {
  return write_seed(folder / "seeds", seed, {Finding(), DeviceInfo(), {}, {}});
}

TEST_CASE("a seed file gives back the exact case, small or large, in every dtype") {
  const Scratch folder;
  REQUIRE(rc::check([&](std::uint32_t number) {
    const std::string dtype = name_of(*rc::gen::elementOf(built_in_catalogue().find("mod").dtypes));
    const std::string suffix = *rc::gen::element<std::string>(
        "@broadcast=1@strided=1", "@cuda-graph=1@in_place=0-1@nonblocking=1@unaligned=1@unfused=1");
    const Seed seed = seed_of("mod/" + dtype + "/mixed/" + std::to_string(number) + suffix);
    const Seed read = seed_in(write(folder, seed));
    RC_ASSERT(read.shrunk == seed.shrunk);
    RC_ASSERT(read.name.text() == seed.name.text());
    RC_ASSERT(read.kernel == seed.kernel);
    RC_ASSERT(read.tolerance.value().rtol == 1e-3);
    RC_ASSERT(read.path.parent_path() == Path(folder / "seeds/mod"));
  }));
}

TEST_CASE("recording never overwrites") {
  const Scratch folder;
  Seed seed = seed_of("mod/f32/dense/6");
  const Path first = write(folder, seed);
  const std::string content = read_file(first);
  CHECK(write(folder, seed) == first);
  seed.shrunk->inputs[0].set(0, 0);
  CHECK(write(folder, seed) != first);
  CHECK(read_file(first) == content);
  CHECK(read_seeds(folder / "seeds", built_in_catalogue()).size() == 2);
}

TEST_CASE("a seed file opens whatever kind of device it names") {
  const Scratch folder;
  std::string text = read_file(data / "formats/seed-1.json");
  CHECK(seed_in(folder.write("seed.json", text)).device.value().kind == DeviceKind::sim);
  text.replace(text.find("\"sim\""), 5, "\"tpu\"");
  CHECK(!seed_in(folder.write("seed.json", text)).device);
}

TEST_CASE("a seed file of format 1 opens whole, however an editor saved it") {
  const Scratch folder;
  const std::string text = read_file(data / "formats/seed-1.json");
  std::string crlf;
  for (const char c : text) crlf += c == '\n' ? "\r\n" : std::string(1, c);
  for (const std::string& variant : {text, "\xef\xbb\xbf" + crlf, "// from the nightly\n" + text}) {
    const Seed seed = seed_in(folder.write("seed.json", variant));
    CHECK(seed.name.text() == "mod_grad/f32/near_step/57640538032");
    CHECK(seed.kernel == "my_mod_grad");
    CHECK(values_of(seed.shrunk.value().inputs[1]) == Values{0x1.a1cc36p+11});
    CHECK(values_of(seed.shrunk.value().inputs[2]) == Values{0x1.019988p-3});
  }
}

TEST_CASE("a seed file of format 1 keeps its attributes, and they are checked") {
  const Seed seed = seed_in(data / "formats/seed-1-attributes.json");
  CHECK(seed.shrunk.value().attributes == Attributes{{"k", 2}});
  std::string text = read_file(seed.path);
  text.replace(text.find("2.0"), 3, "3");
  const Scratch folder;
  CHECK(has(message_of<BadInput>([&] { seed_in(folder.write("seed.json", text)); }),
            "k must be at most N"));
}

TEST_CASE("a damaged seed file is refused with the place and the cause") {
  const Scratch folder;
  const std::string text = read_file(data / "formats/seed-1.json");
  const auto refusal = [&](const std::string& content) {
    return message_of<BadInput>([&] { seed_in(folder.write("seed.json", content)); });
  };
  const auto edited = [&](const std::string& from, const std::string& to) {
    return refusal(std::string(text).replace(text.find(from), from.size(), to));
  };
  for (std::size_t size = 0; size + 2 < text.size(); size += 37)
    CHECK(has(refusal(text.substr(0, size)), "cut short"));
  CHECK(has(edited("\"format\": 1", "\"format\": 2"), "upgrade opsweep"));
  CHECK(has(edited("0x3f800000", "0x3f80"),
            "'shrunk.inputs[0].bits[0]' must be 0x and 8 hex digits"));
  CHECK(has(edited("\"poison\": 2", "\"poison\": 9"), "'shrunk.poison' must be"));
  CHECK(has(edited("\"case\"", "\"cases\""), "'case' is missing"));
  CHECK(has(edited("\"bits\"", "\"file\": \"../a.npy\", \"b\""), "in the same folder"));
  CHECK(has(refusal("[]"), "must be a JSON object"));
  CHECK(has(refusal(std::string(100'000, '[')), "nested"));
}

}  // namespace
}  // namespace opsweep::test::record_test
