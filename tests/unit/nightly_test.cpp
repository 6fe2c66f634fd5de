#include "core/error.hpp"
#include "harness/judge/judge.hpp"
#include "harness/record/journal.hpp"
#include "harness/sweep/batch_scheduler.hpp"
#include "reports/json.hpp"
#include "reports/json_input.hpp"
#include "reports/results_json.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::nightly_test {
namespace {

TEST_CASE("a budget gives kernels like shares of time, however long their cases take") {
  const std::vector<double> costs{1e-5, 1e-3, 0.2, 3e-4};
  SweepSettings settings;
  settings.device.info.kind = GENERATE(DeviceKind::sim, DeviceKind::cuda);
  settings.budget = 3600;
  BatchScheduler scheduler(settings, std::ssize(costs));
  for (std::size_t i = 0; i < costs.size(); ++i) scheduler.enter(1'000'000'000'000, {});
  std::vector<double> spent(costs.size());
  std::vector<std::int64_t> next(costs.size(), recorded_position);
  bool in_order = true;
  for (double clock = 0; clock < 3600;) {
    const Batch batch = scheduler.take({}).value();
    in_order = in_order && std::exchange(next[batch.kernel], batch.end) == batch.first;
    const std::int64_t cases = batch.first == recorded_position ? 0 : batch.end - batch.first;
    const double seconds = 0.01 + static_cast<double>(cases) * costs[batch.kernel];
    scheduler.done(batch, cases, seconds);
    spent[batch.kernel] += seconds;
    clock += seconds;
  }
  CHECK(in_order);
  for (const double seconds : spent) CHECK(std::abs(seconds - 900) < 20);
}

TEST_CASE("a journal stays small, and cut anywhere it gives states that were written") {
  const Scratch folder;
  {
    Journal journal = Journal::open(folder / "", 0).value();
    CHECK_FALSE(Journal::open(folder / "", 0));
    journal.begin({"{}", "command", {{"seed", "hash"}}});
    for (int i = 0; i < 3000; ++i) journal.write(i % 3, std::to_string(i), i);
  }
  const std::string bytes = read_file(folder / "journal");
  CHECK(bytes.size() < 20'000);
  CHECK(Journal::header_in(folder / "").value().seeds ==
        std::vector<Journal::SeedFile>{{"seed", "hash"}});
  for (std::size_t lost = 0; lost < 130; lost += 3) {
    folder.write("journal", bytes.substr(0, bytes.size() - lost));
    Journal journal = Journal::open(folder / "", 0).value();
    journal.resume();
    const int last = static_cast<int>(journal.seconds());
    CHECK((last == 2999) == (lost == 0));
    CHECK(journal.states().at(last % 3) == std::to_string(last));
  }
}

TEST_CASE("results read back as they were written") {
  for (const char* name : {"results-1.json", "results-1-rates.json", "results-1-shard.json"}) {
    const std::string once = results_json(parse_results(read_file(data / "formats" / name)));
    CHECK(results_json(parse_results(once)) == once);
    if (!has(name, "shard")) continue;
    // Fields that came later are added, and none is lost or changed.
    for (const Json& change :
         Json::diff(Json::parse(read_file(data / "formats" / name)), Json::parse(once))) {
      INFO(change.dump());
      CHECK(change.at("op") == "add");
    }
  }
}

TEST_CASE("JSON that could be read two ways, or is past a limit, is refused with its place") {
  const auto refusal = [](const std::string& text) {
    return message_of<BadInput>([&] { JsonDocument(text, 1); });
  };
  CHECK(refusal("\xef\xbb\xbf// c\r\n{\"a\": [1, /* c */ 2]}\r\n").empty());
  CHECK(has(refusal(R"({"a": [{}, {"b": 1, "b": 2}]})"), "'b' is given twice in 'a[1]'"));
  CHECK(has(refusal("{\n\"a\": [1,]}"), "line 2"));
  CHECK(has(refusal(std::string("{}\0{", 4)), "byte 3"));
  CHECK(has(refusal(std::string(100'000, '[')), "32 deep"));
  CHECK(has(refusal(std::string(1 << 21, ' ')), "1 MiB"));
  CHECK(has(refusal("[1e999]"), "byte"));
}

TEST_CASE("errors are binned by their share of the bound, less the last rounding") {
  Accuracy four;
  four.ulps = 4;
  const Case c =
      make_case("mul", {array_of(DType::f32, {1, 300, 1}), array_of(DType::f32, {1, 1, 1})});
  const ErrorSummary errors =
      judge(c, {array_of(DType::f32, {1 + 0x1p-23, 300 + 3 * 0x1p-15, 1})}, four).errors;
  CHECK(errors.max_bound_fraction == 0.625);
  CHECK(errors.histogram == decltype(errors.histogram){0, 0, 0, 1, 0, 1});
  CHECK(errors.by_magnitude[13] == 0.125);  // from 1 to 4
  CHECK(errors.by_magnitude[17] == 0.625);  // from 2^8 to 2^12
}

}  // namespace
}  // namespace opsweep::test::nightly_test
