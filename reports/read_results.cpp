#include "reports/read_results.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "reports/json.hpp"

namespace opsweep {
namespace {

constexpr std::int64_t most_count = std::int64_t{1} << 61;

std::int64_t count_or_zero(const Field& json, std::string_view key) {
  const auto found = json.find(key);
  return found ? found->count(0, most_count) : 0;
}

int int_or_zero(const Field& json, std::string_view key) {
  const auto found = json.find(key);
  return found ? found->integer(0, INT32_MAX) : 0;
}

bool flag_or_false(const Field& json, std::string_view key) {
  return json.has(key) && json[key].flag();
}

// JSON has no infinity, so null stands for it.
double size_or_infinity(const Field& json, std::string_view key) {
  const auto found = json.find(key);
  return found ? found->size() : infinity;
}

Number read_number(const Field& json) {
  return {json["name"].text(), json["decimal"].text(), json["hex"].text()};
}

Rate read_rate(const Field& json) {
  const std::int64_t runs = json["runs"].count(1, most_count);
  return {json["over"].text() == "reruns" ? Rate::Over::reruns : Rate::Over::seeds,
          runs,
          json["failures"].count(0, runs),
          flag_or_false(json, "simulated"),
          json.text_or_empty("case"),
          count_or_zero(json, "varied")};
}

void read_errors(const Field& json, KernelResult& kernel) {
  ErrorSummary& errors = kernel.errors;
  errors.max_ulps = size_or_infinity(json, "max_ulps");
  errors.max_bound_fraction = size_or_infinity(json, "max_bound_fraction");
  errors.rtol_needed = size_or_infinity(json, "rtol_needed");
  errors.atol_needed = size_or_infinity(json, "atol_needed");
  if (const auto worst = json.find("worst_input")) kernel.worst_input = read_number(*worst);
  if (const auto bins = json.find("histogram")) {
    std::ranges::transform(bins->items(errors.histogram.size()), errors.histogram.begin(),
                           [](const Field& bin) { return bin.count(0, most_count); });
  }
  if (const auto bins = json.find("by_magnitude")) {
    std::ranges::transform(bins->items(errors.by_magnitude.size()), errors.by_magnitude.begin(),
                           [](const Field& bin) {
                             return bin.type() == JsonNode::Type::null ? infinity : bin.size();
                           });
  }
}

Status read_status(const Field& json) {
  const std::string word = lower(json.text());
  for (const Status status :
       {Status::pass, Status::fail, Status::flaky, Status::skipped, Status::error}) {
    if (word == name_of(status)) return status;
  }
  json.must_be("pass, fail, flaky, skipped or error");
}

KernelResult read_kernel(const Field& json) {
  KernelResult kernel;
  kernel.name = json["name"].text();
  kernel.op = json["op"].text();
  kernel.dtype = lower(json["dtype"].text());
  kernel.status = read_status(json["status"]);
  kernel.reason_code = json.text_or_empty("reason_code");
  kernel.reason = json.text_or_empty("reason");
  kernel.declarations = json.texts_or_none("declarations");
  kernel.cases = json["cases"].count(0, most_count);
  if (const auto failed = json.find("failed_cases"))
    kernel.failed_cases = failed->count(0, kernel.cases);
  kernel.recorded_cases = count_or_zero(json, "recorded_cases");
  kernel.rerun_cases = count_or_zero(json, "rerun_cases");
  kernel.varied_cases = count_or_zero(json, "varied_cases");
  kernel.elements = count_or_zero(json, "elements");
  kernel.errors.judged = count_or_zero(json, "judged");
  kernel.errors.not_judged = count_or_zero(json, "not_judged");
  if (const auto error = json.find("error")) read_errors(*error, kernel);
  if (const auto patterns = json.find("patterns"))
    kernel.patterns = {count_or_zero(*patterns, "tried"), count_or_zero(*patterns, "all")};
  if (const auto seconds = json.find("seconds")) {
    kernel.seconds = {(*seconds)["generate"].number(), (*seconds)["kernel"].number(),
                      (*seconds)["check"].number()};
  }
  if (const auto times = json.find("launches")) {
    kernel.launches = {count_or_zero(*times, "count"), count_or_zero(*times, "elements"),
                       (*times)["seconds"].size(), (*times)["fastest"].size(),
                       (*times)["slowest"].size()};
  }
  kernel.asked_for = flag_or_false(json, "asked_for");
  kernel.approximate = json.texts_or_none("approximate");
  kernel.notes = json.texts_or_none("notes");
  for (const Field& rate : json.items_or_none("rates")) kernel.rates.push_back(read_rate(rate));
  for (const Field& finding : json["findings"].items())
    kernel.findings.push_back(read_finding(finding));
  for (const Field& symptom : json.items_or_none("symptoms"))
    kernel.symptoms.push_back(read_finding(symptom));

  const bool failed = kernel.status == Status::fail || kernel.status == Status::flaky;
  if (!failed && !kernel.findings.empty())
    json["status"].must_be("fail or flaky, since the kernel has findings");
  return kernel;
}

Results read_header(const Field& json) {
  require_format(json, results_format);
  Results results;
  results.command = json.text_or_empty("command");
  results.version = json.text_or_empty("opsweep");
  results.seed = json["seed"].text();
  results.complete = json["complete"].flag();
  results.device = read_device(json["device"]);
  const std::string& kind = results.device.kind;
  if (kind != "cuda" && kind != "sim" && kind != "cpu" && kind != "other" && kind != "none")
    json["device"]["kind"].must_be("cuda, sim, cpu, other or none");
  if (const auto tolerance = json.find("tolerance"))
    results.tolerance = {(*tolerance)["rtol"].size(), (*tolerance)["atol"].size()};
  results.sanitized = flag_or_false(json, "sanitized");
  results.tier = json.text_or_empty("tier");
  results.shard = json.text_or_empty("shard");
  results.merged_shards = count_or_zero(json, "merged_shards");
  results.recorded_seeds = count_or_zero(json, "recorded_seeds");
  results.started = json.text_or_empty("started");
  if (const auto seconds = json.find("seconds")) results.seconds = seconds->size();
  results.unfinished = json.text_or_empty("unfinished");
  if (const auto options = json.find("options")) {
    for (const Field& option : options->members()) results.options[option.key()] = option.text();
  }
  for (const Field& plugin : json.items_or_none("plugins"))
    results.plugins.push_back({plugin["impl"].text(), plugin["hash"].text()});
  for (const Field& machine : json.items_or_none("machines")) {
    results.machines.push_back({machine.text_or_empty("host"), machine.text_or_empty("system"),
                                machine.text_or_empty("processor"), int_or_zero(machine, "cores"),
                                count_or_zero(machine, "memory_bytes"),
                                machine.texts_or_none("gpus")});
  }
  return results;
}

}  // namespace

Finding read_finding(const Field& json) {
  Finding finding;
  const auto cause = find_cause(lower(json["cause"].text()));
  if (!cause) json["cause"].must_be("a cause that this release knows");
  finding.cause = *cause;
  finding.message = json.text_or_empty("message");
  finding.case_name = json["case"].text();
  finding.count = json["count"].count(0, most_count);
  finding.elements = count_or_zero(json, "elements");
  finding.case_elements = count_or_zero(json, "case_elements");
  finding.shrunk_elements = count_or_zero(json, "shrunk_elements");
  finding.reruns = int_or_zero(json, "reruns");
  finding.reruns_failed = int_or_zero(json, "reruns_failed");
  if (finding.reruns_failed > finding.reruns) json["reruns_failed"].must_be("at most 'reruns'");
  finding.tensors = json.text_or_empty("tensors");
  for (const Field& input : json.items_or_none("inputs"))
    finding.inputs.push_back(read_number(input));
  if (const auto index = json.find("index")) {
    finding.index.emplace();
    for (const Field& at : index->items()) finding.index->push_back(at.count(0, most_count));
  }
  if (const auto expected = json.find("expected")) finding.expected = read_number(*expected);
  if (const auto got = json.find("got")) finding.got = read_number(*got);
  if (const auto error = json.find("error")) {
    finding.error = {size_or_infinity(*error, "absolute"), size_or_infinity(*error, "ulps"),
                     size_or_infinity(*error, "rtol"), size_or_infinity(*error, "atol")};
  }
  finding.quotient = json.text_or_empty("quotient");
  finding.source = json.text_or_empty("source");
  finding.other_source = json.text_or_empty("other_source");
  finding.sanitizer = json.text_or_empty("sanitizer");
  finding.output = json.text_or_empty("output");
  finding.backtrace = json.texts_or_none("backtrace");
  finding.notes = json.texts_or_none("notes");
  finding.accepted_by = json.text_or_empty("accepted_by");
  finding.seed_file = json.text_or_empty("seed_file");
  finding.replay = json.text_or_empty("replay");
  if (json.has("gpu")) finding.gpu = int_or_zero(json, "gpu");
  if (const auto identity = json.find("identity")) {
    finding.identity = {identity->text_or_empty("site"),
                        (*identity)["first"].count(-1, most_count),
                        count_or_zero(*identity, "ordinal"),
                        (*identity)["rank"].count(-most_count, most_count),
                        size_or_infinity(*identity, "worst_ulps"),
                        flag_or_false(*identity, "was_on_file"),
                        identity->texts_or_none("evidence")};
  }
  return finding;
}

DeviceInfo read_device(const Field& json) {
  return {lower(json.text_or_empty("kind")),    json.text_or_empty("name"),
          lower(json.text_or_empty("arch")),    int_or_zero(json, "index"),
          int_or_zero(json, "multiprocessors"), json.text_or_empty("driver"),
          json.text_or_empty("runtime")};
}

Results parse_results(std::string_view text) {
  const JsonDocument document(text, most_results_mebibytes);
  Results results = read_header(document.root());
  const std::vector<Field> kernels = document.root()["kernels"].items();
  results.kernels.reserve(kernels.size());
  for (const Field& kernel : kernels) results.kernels.push_back(read_kernel(kernel));
  return results;
}

}  // namespace opsweep
