// The sizes and layouts that every default sweep has, and the work that it takes, from names alone.
#include <set>

#include "core/error.hpp"
#include "harness/generate/generate.hpp"
#include "harness/generate/planner.hpp"
#include "harness/shrink/shrink.hpp"
#include "reference/user/user_operator.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::sizes_test {
namespace {

using Sweep = std::vector<CaseSpec>;

const Operator& built_in(const std::string& name) { return built_in_catalogue().find(name); }

// The last of `parameters` is the output.
const Operator& own(const std::string& signature, const std::string& parameters) {
  static std::vector<std::unique_ptr<const Operator>> kept;
  return *kept.emplace_back(reference::user_operator(signature, parameters, "mine.cu:1", {}));
}

Sweep default_sweep(
    const Operator& op, const std::string& chain = "", std::uint64_t seed = 1,
    const Planner::Predicate& accepts = [](const CaseSpec&) { return true; },
    DTypes dtype = DType::f32) {
  const Declarations declared(
      chain.empty() ? std::vector<Declaration>() : parse_declarations({chain}), op);
  const Planner planner(seed, op, dtype, declared, {});
  Sweep sweep;
  for (std::int64_t i = 0; i < planner.case_count(200); ++i)
    sweep.push_back(spec_of(planner.plan(i, accepts)));
  return sweep;
}

void for_20_seeds(const Operator& op, const std::string& chain,
                  const std::function<void(const Sweep&)>& check) {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    CAPTURE(op.name, chain, seed);
    check(default_sweep(op, chain, seed));
  }
}

bool has_case(const Sweep& sweep, const std::function<bool(const CaseSpec&)>& wanted) {
  return std::ranges::any_of(sweep, wanted);
}

// Of the first input, in the cases that have several rows.
std::set<std::int64_t> widths_in(const Sweep& sweep) {
  std::set<std::int64_t> widths;
  for (const CaseSpec& spec : sweep) {
    const Shape& shape = spec.inputs[0];
    if (!shape.empty() && element_count(shape) > shape.back()) widths.insert(shape.back());
  }
  return widths;
}

bool has_widths(const Sweep& sweep, const std::set<std::int64_t>& wanted) {
  return std::ranges::includes(widths_in(sweep), wanted);
}

double work_in(const Sweep& sweep) {
  double sum = 0;
  for (const CaseSpec& spec : sweep) sum += work_of(spec);
  return sum;
}

TEST_CASE("a default sweep has room for every model size of every operator") {
  for (const Operator* op : built_in_catalogue().all()) {
    CAPTURE(op->name);
    CHECK(std::ssize(model_shapes(*op, SizeRoles(*op).kind, op->dtypes[0])) <=
          Slots::default_cases / 4);
  }
}

TEST_CASE("a row operator gets models' widths and an odd width in each octave, with several rows") {
  for (const Operator* op :
       {&built_in("softmax"), &built_in("cross_entropy"),
        &own("f(x[...,N], w[N]) -> y[...,N]", "iio"), &own("f(x[M,N]) -> y[M]", "io")}) {
    for_20_seeds(*op, "", [](const Sweep& sweep) {
      CHECK(has_widths(sweep, {768, 1024, 2048, 4096, 5120, 8192, 11008, 32000, 50257, 128256}));
      std::set<int> octaves;
      for (const std::int64_t width : widths_in(sweep)) {
        if (width % 2 == 1) octaves.insert(std::ilogb(width));
      }
      CHECK(std::ranges::includes(octaves, std::set{9, 10, 11, 12, 13, 14, 15, 16}));
    });
  }
}

TEST_CASE("a product gets several tiles along every axis at once") {
  const std::pair<const Operator*, const char*> rows[] = {
      {&built_in("matmul"), ""},
      {&built_in("matmul"), "multiple_of(0,0,128).multiple_of(0,1,32).multiple_of(1,1,128)"},
      {&built_in("batched_matmul"), ""},
      {&built_in("linear"), ""},
      {&own("f(a[M,K], b[K,N]) -> y[M,N]", "iio"), ""},
      {&own("f(x[...,I], w[O,I], scale[O]) -> y[...,O]", "iiio"), ""}};
  for (const auto& [op, chain] : rows) {
    for_20_seeds(*op, chain, [](const Sweep& sweep) {
      CHECK(has_case(sweep, [](const CaseSpec& spec) {
        const Shape& y = spec.outputs[0];
        return y.size() > 1 && y.end()[-2] >= 256 && y.back() >= 256 && spec.inputs[0].back() > 64;
      }));
      CHECK(has_widths(sweep, {768, 4096}));
    });
  }
}

TEST_CASE("attention gets each head size with hundreds of keys, and thousands of keys") {
  const auto sees = [](const Sweep& sweep, std::int64_t head, std::int64_t keys) {
    return has_case(sweep, [=](const CaseSpec& spec) {
      const Shape& q = spec.inputs[0];
      const Shape& k = spec.inputs[1];
      const bool causal = spec.op->definition.empty() && spec.space.attributes.at("causal") != 0;
      return q.back() == head && (causal ? std::min(q[2], k[2]) : k[2]) >= keys;
    });
  };
  const Operator& mine = own("f(q[B,H,L,D], k[B,H,S,D], v[B,H,S,D]) -> y[B,H,L,D]", "iiio");
  for (const Operator* op : {&built_in("attention"), &mine}) {
    for_20_seeds(*op, "", [&](const Sweep& sweep) {
      CHECK((sees(sweep, 64, 2048) && sees(sweep, 128, 2048) && sees(sweep, 256, 512)));
    });
  }
  for_20_seeds(built_in("attention"), "same_dim(0,2,1,2).dim(0,3,{64,128}).fixed_attr(causal,1)",
               [&](const Sweep& sweep) { CHECK((sees(sweep, 64, 512) && sees(sweep, 128, 512))); });
}

TEST_CASE("an image gets real channel counts") {
  for (const char* op : {"conv2d", "max_pool2d", "lrn"}) {
    std::set<std::int64_t> channels;
    for (const CaseSpec& spec : default_sweep(built_in(op))) channels.insert(spec.inputs[0][1]);
    CHECK(std::ranges::includes(channels, std::set{3, 64, 128, 256, 512, 1024, 2048}));
  }
}

TEST_CASE("every operator gets a case past a capped grid, and stays within the budget") {
  for (const Operator* op : built_in_catalogue().all()) {
    const Sweep sweep = default_sweep(
        *op, "", 1, [](const CaseSpec&) { return true; }, op->dtypes[0]);
    INFO(op->name);
    CHECK(sweep.size() == 200);
    CHECK(has_case(sweep, [](const CaseSpec& spec) { return spec.largest_tensor() > 1 << 20; }));
    CHECK(std::ranges::all_of(sweep, fits_budget));
  }
}

TEST_CASE("model sizes go to the nearest that the declarations or a predicate allow") {
  const Operator& op = built_in("rms_norm");
  CHECK(has_widths(default_sweep(op, "multiple_of(0,-1,64)"), {4096, 50304}));
  CHECK(*widths_in(default_sweep(op, "max_dim(0,-1,10000)")).rbegin() == 10000);
  CHECK(has_widths(default_sweep(op, "dim(0,-1,{96,4096,70000})"), {96, 4096, 70000}));
  CHECK(has_widths(default_sweep(op, "min_dim(0,3,1)"), {4096, 128256}));
  const auto is_tiled = [](const CaseSpec& spec) {
    const Shape& x = spec.inputs[0];
    return x.size() == 3 && x.back() % 4 == 0;
  };
  CHECK(has_widths(default_sweep(op, "", 1, is_tiled), {4096, 50264}));
  CHECK(
      has_case(default_sweep(built_in("softmax"), "fixed_attr(axis,0)"), [](const CaseSpec& spec) {
        return spec.inputs[0] == Shape{128256, 2};
      }));
}

TEST_CASE("a user's signature that multiplies its sizes gets only cases that fit the budget") {
  const std::pair<const char*, const char*> rows[] = {
      {"f(x[...,T,T]) -> y[...,T,T]", "io"},
      {"f(a[M], b[N]) -> y[M,N]", "iio"},
      {"f(q[B,H,L,D], k[B,H,S,D], v[B,H,S,D]) -> y[B,H,L,D]", "iiio"},
      {"f(x[...,2*H], w[H,H]) -> y[...,H]", "iio"}};
  for (const auto& [signature, parameters] : rows) {
    for_20_seeds(own(signature, parameters), "", [](const Sweep& sweep) {
      CHECK(std::ranges::all_of(sweep, fits_budget));
      CHECK(!has_case(sweep, [](const CaseSpec& spec) { return spec.largest_tensor() > 1 << 22; }));
      CHECK(work_in(sweep) < 16 * budget::model_case);
    });
  }
  const Sweep self = default_sweep(own("f(q[T,D], k[T,D], v[T,D]) -> y[T,D]", "iiio"));
  CHECK(!has_case(self, [](const CaseSpec& spec) {
    return element_count(spec.inputs[0]) * spec.inputs[0][0] > 1 << 23;
  }));
}

TEST_CASE("a kernel that takes only large sizes gets fewer cases, or is told that none fits") {
  const Sweep vocabulary = default_sweep(built_in("softmax"), "dim(0,-1,{128256})");
  CHECK(vocabulary.size() == 200);
  CHECK(has_widths(vocabulary, {128256}));
  CHECK(work_in(vocabulary) < 2 * budget::drawn_cases);

  const std::string weights = "dim(1,0,{4096}).dim(1,1,{4096})";
  const Sweep layer = default_sweep(built_in("matmul"), weights);
  CHECK(layer.size() == 6);
  CHECK(has_case(layer, [](const CaseSpec& spec) { return spec.inputs[0][0] >= 128; }));

  const std::string cube = weights + ".strided.min_dim(0,0,1024)";
  CHECK(has(message_of<BadInput>([&] { default_sweep(built_in("matmul"), cube); }),
            "within the budget of work can meet .dim(1, 0, {4096}) with .dim(1, 1, {4096}) with "
            ".min_dim(0, 0, 1024)"));
  const Sweep listed =
      default_sweep(built_in("matmul"), cube + ".production_shape({1024,4096},{4096,4096})");
  REQUIRE(listed.size() == 1);
  CHECK(work_of(listed[0]) > budget::limit);
}

TEST_CASE("a production shape meets every family, as far as its cost allows") {
  const Operator& op = built_in("layer_norm");
  const auto families_at = [&](const std::string& shape) {
    const Planner planner(1, op, op.dtypes[0],
                          {parse_declarations({"production_shape(" + shape + ")"}), op}, {});
    CHECK(planner.case_count(100) == 100);
    std::set<std::string> families;
    for (std::int64_t index = 200; index < planner.case_count(200); ++index)
      CHECK(
          families.insert(planner.plan(index, [](const CaseSpec&) { return true; }).family).second);
    return std::pair(families.size(), planner.families().size());
  };
  const auto [met, all] = families_at("{8, 768}");
  CHECK(met == all);
  CHECK(families_at("{4096, 4096}").first == 1);
}

TEST_CASE("each production shape is run, and one that the kernel cannot take is named") {
  const Operator& op = built_in("linear");
  const std::string chain = ".production_shape({7, 900}, {333, 900}).production_shape({5, 77})";
  CHECK(spelled(parse_declarations({chain})) == chain);
  for_20_seeds(op, chain, [](const Sweep& sweep) {
    REQUIRE(sweep.size() > 202);
    CHECK(sweep[200].outputs[0] == Shape{7, 333});
    CHECK(sweep[201].inputs[0] == Shape{5, 77});
  });
  const std::pair<const char*, const char*> wrong[] = {
      {"production_shape(7, 9)", "write it as in production_shape({16, 4096}"},
      {"production_shape({7, -9})", "write it as in"},
      {"production_shape({7, 9},)", "write it as in"},
      {"production_shape({1}, {1}, {1}, {1})", "linear takes 3 inputs"},
      {"production_shape({65536, 65536})", "past the limit"},
      {"production_shape({7, 9}, {3, 8})", "K must be 9 in w too"},
      {"production_shape({7, 9}).max_dim(0, 0, 4)", ".max_dim() rules out shape [7,9]"}};
  for (const auto& row : wrong) {
    const std::string message = message_of<BadInput>([&] { default_sweep(op, row.first); });
    INFO(message);
    CHECK(has(message, row.second));
  }
  const auto is_even = [](const CaseSpec& spec) { return spec.inputs[0][0] % 2 == 0; };
  CHECK(has(message_of<NoVerdict>([&] { default_sweep(op, chain, 1, is_even); }),
            "does not take its own .production_shape({7, 900}, {333, 900})"));
}

// A letter for each tensor, if all are matrices whose layouts can be told apart.
std::string layout_letters(const CaseSpec& spec) {
  std::string letters;
  for (std::size_t tensor = 0; tensor < spec.setup.layouts.size(); ++tensor) {
    const Shape& shape = spec.shape(tensor);
    if (shape.size() != 2 || shape[0] < 2 || shape[1] < 2) return {};
    const Shape strides = spec.setup.layouts[tensor].strides(shape);
    letters += strides == Shape{shape[1], 1}   ? 'c'
               : strides == Shape{1, shape[0]} ? 't'
               : strides[1] == 1               ? 'p'
                                               : 's';
  }
  return letters;
}

TEST_CASE("each layout of one tensor meets each layout of the others") {
  for (const char* op : {"relu", "add", "softmax", "matmul"}) {
    for_20_seeds(built_in(op), "strided.unaligned", [](const Sweep& sweep) {
      std::set<std::string> seen;
      for (const CaseSpec& spec : sweep) seen.insert(layout_letters(spec));
      const std::size_t tensors = sweep[0].setup.layouts.size();
      std::set<std::string> wanted;
      for (std::size_t pair = 0; pair < 16 * tensors; ++pair) {
        std::string letters(tensors, "ctps"[pair % 4]);
        letters[pair / 16] = "ctps"[pair / 4 % 4];
        wanted.insert(letters);
      }
      CHECK(std::ranges::includes(seen, wanted));
    });
  }
}

TEST_CASE("only a declared input gets strides of 0, and its elements then share their values") {
  std::set<Layout::Expanded> seen;
  for (const CaseSpec& spec :
       default_sweep(built_in("mul_grad"), "zero_strides(0).in_place(0,0)")) {
    seen.insert(spec.setup.layouts[0].expanded);
    REQUIRE(std::ranges::count(spec.setup.layouts, Layout()) >= 4);
  }
  CHECK(seen.size() == 5);

  const CaseName name = case_named("mul_grad/f32/dense/1@layout-0=expanded_last@shape0=5x40");
  const Case c = generate(name);
  CHECK(case_named(name.text()).layouts == name.layouts);
  CHECK(c == generate(name, CodePath::scalar));
  CHECK(c.setup.layouts[0].strides({5, 40}) == Shape{1, 0});
  CHECK((c.inputs[0][39] == c.inputs[0][0] && c.inputs[0][40] != c.inputs[0][0]));
  CHECK(Declarations().objection(c).text() == "it needs .zero_strides(0)");

  for (const char* suffix : {"@layout-3=expanded", "@layout-0=expanded@in_place=0-0"}) {
    const std::string text = std::string("mul_grad/f32/dense/1") + suffix;
    CHECK(has(message_of<BadInput>([&] { spec_of(case_named(text)); }), "a stride of 0"));
  }
  CHECK(has(message_of<BadInput>([] { case_named("relu/f32/dense/1@layout-0=paded"); }), "padded"));
}

TEST_CASE("a layout's suffix means what it was pinned to") {
  const CaseSpec spec = spec_of(
      case_named("mul_grad/f32/dense/7@layout-0=expanded_first@layout-1=transposed@layout-2=stepped"
                 "@layout-3=padded@layout-4=unaligned"));
  CHECK(spec.setup.layouts == std::vector<Layout>{{.expanded = Layout::Expanded::first},
                                                  {.order = Layout::Order::last_two_swapped},
                                                  {.step = 2},
                                                  {.padding = 1},
                                                  {.offset = 3}});
}

TEST_CASE("shrinking keeps the elements at one address equal") {
  const Attempt fails = [](const Case& c) {
    Case shared = c;
    shared.share_expanded_values();
    REQUIRE(shared == c);
    const bool shows = c.setup.layouts[0].is_expanded() && c.inputs[0].size() > 2;
    Fault fault = make_fault(Cause::crash, "");
    return shows ? std::optional(fault) : std::nullopt;
  };
  const Case start = generate(case_named("add/f32/dense/1@layout-0=expanded_last@shape0=5x40"));
  CHECK(shrink({start, fails(start).value()}, fails, 600).c.inputs[0].size() == 3);
}

TEST_CASE("shrinking a case that must stay large takes the work of a few such cases") {
  double work = 0;
  const Attempt fails = [&](const Case& c) {
    work += work_of(c.spec());
    return c.inputs[0].size() > 1'050'000 ? std::optional(make_fault(Cause::crash, ""))
                                          : std::nullopt;
  };
  const Case start = generate(case_named("add/f32/dense/1@shape0=257x4096"));
  shrink({start, make_fault(Cause::crash, "")}, fails, 600);
  CHECK(work < 25 * work_of(start.spec()));
}

}  // namespace
}  // namespace opsweep::test::sizes_test
