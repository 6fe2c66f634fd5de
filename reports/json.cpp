#include "reports/json.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace opsweep {
namespace {

template <class Value>
void add_unless_empty(Json& json, const char* key, const Value& value) {
  if (!value.empty()) json[key] = value;
}

// Three digits are enough for a plot. Rounding keeps the order, so maxima merge as they would have.
double rounded(double value) { return std::stod(fmt::format("{:.3g}", value < 1e-30 ? 0 : value)); }

template <class Numbers>
void add_unless_zero(Json& json, const char* key, const Numbers& numbers) {
  if (numbers != Numbers{}) json[key] = numbers;
}

Json finding_json(const Finding& finding) {
  Json json{{"cause", name_of(finding.cause)},
            {"message", finding.message},
            {"case", finding.case_name},
            {"count", finding.count},
            {"elements", finding.elements},
            {"case_elements", finding.case_elements},
            {"shrunk_elements", finding.shrunk_elements},
            {"reruns", finding.reruns},
            {"reruns_failed", finding.reruns_failed},
            {"tensors", finding.tensors}};
  for (const Number& input : finding.inputs) json["inputs"].push_back(number_json(input));
  if (finding.index) json["index"] = *finding.index;
  if (finding.expected) json["expected"] = number_json(*finding.expected);
  if (finding.got) json["got"] = number_json(*finding.got);
  if (const auto& error = finding.error) {
    json["error"] = {{"absolute", error->absolute},
                     {"ulps", error->ulps},
                     {"rtol", error->rtol},
                     {"atol", error->atol}};
  }
  add_unless_empty(json, "quotient", finding.quotient);
  add_unless_empty(json, "source", finding.source);
  add_unless_empty(json, "other_source", finding.other_source);
  add_unless_empty(json, "sanitizer", finding.sanitizer);
  add_unless_empty(json, "output", finding.output);
  add_unless_empty(json, "backtrace", finding.backtrace);
  add_unless_empty(json, "notes", finding.notes);
  add_unless_empty(json, "accepted_by", finding.accepted_by);
  json["seed_file"] = finding.seed_file;
  add_unless_empty(json, "replay", finding.replay);
  if (finding.gpu) json["gpu"] = *finding.gpu;
  const Finding::Identity& identity = finding.identity;
  json["identity"] = {{"site", identity.site},
                      {"first", identity.first},
                      {"ordinal", identity.ordinal},
                      {"rank", identity.rank},
                      {"worst_ulps", identity.worst_ulps},
                      {"was_on_file", identity.was_on_file},
                      {"evidence", identity.evidence}};
  return json;
}

Json rate_json(const Rate& rate) {
  const bool reruns = rate.over == Rate::Over::reruns;
  const Interval interval = interval_95(rate.failures, rate.runs);
  Json json{{"over", reruns ? "reruns" : "seeds"},
            {"runs", rate.runs},
            {"failures", rate.failures},
            {"low", interval.low},
            {"high", interval.high},
            {"simulated", rate.simulated}};
  if (reruns) {
    json["case"] = rate.case_name;
    json["varied"] = rate.varied;
    json["behaviour"] = rate.behaviour();
  }
  return json;
}

Json machine_json(const Machine& machine) {
  return {{"host", machine.host},
          {"system", machine.system},
          {"processor", machine.processor},
          {"cores", machine.cores},
          {"memory_bytes", machine.memory_bytes},
          {"gpus", machine.gpus}};
}

// As Json::dump, but a list or an object of numbers alone stands on one line.
void print(const Json& json, std::size_t indent, std::string& text) {
  const auto is_number = [](const Json& item) { return item.is_number(); };
  if (!json.is_structured() || std::all_of(json.begin(), json.end(), is_number)) {
    text += json.dump(-1, ' ', false, Json::error_handler_t::replace);
    return;
  }
  text += json.is_object() ? '{' : '[';
  for (auto item = json.begin(); item != json.end(); ++item) {
    text.append(item == json.begin() ? "\n" : ",\n").append(indent + 2, ' ');
    if (json.is_object()) {
      print(item.key(), 0, text);
      text += ": ";
    }
    print(*item, indent + 2, text);
  }
  text.append("\n").append(indent, ' ') += json.is_object() ? '}' : ']';
}

Json kernel_json(const KernelResult& kernel) {
  Json json{{"name", kernel.name},
            {"op", kernel.op},
            {"dtype", kernel.dtype},
            {"status", name_of(kernel.status)}};
  add_unless_empty(json, "reason_code", kernel.reason_code);
  add_unless_empty(json, "reason", kernel.reason);
  json["declarations"] = kernel.declarations;
  json["cases"] = kernel.cases;
  json["failed_cases"] = kernel.failed_cases;
  json["recorded_cases"] = kernel.recorded_cases;
  json["rerun_cases"] = kernel.rerun_cases;
  json["varied_cases"] = kernel.varied_cases;
  json["elements"] = kernel.elements;
  json["judged"] = kernel.errors.judged;
  json["not_judged"] = kernel.errors.not_judged;
  json["error"] = {{"max_ulps", kernel.errors.max_ulps},
                   {"max_bound_fraction", kernel.errors.max_bound_fraction},
                   {"rtol_needed", kernel.errors.rtol_needed},
                   {"atol_needed", kernel.errors.atol_needed}};
  add_unless_zero(json["error"], "histogram", kernel.errors.histogram);
  auto by_magnitude = kernel.errors.by_magnitude;
  for (double& fraction : by_magnitude) fraction = rounded(fraction);
  add_unless_zero(json["error"], "by_magnitude", by_magnitude);
  if (kernel.worst_input) json["error"]["worst_input"] = number_json(*kernel.worst_input);
  if (kernel.patterns.tried > 0)
    json["patterns"] = {{"tried", kernel.patterns.tried}, {"all", kernel.patterns.all}};
  json["seconds"] = {{"generate", kernel.seconds.generate},
                     {"kernel", kernel.seconds.kernel},
                     {"check", kernel.seconds.check}};
  if (const LaunchTimes& times = kernel.launches; times.count > 0) {
    json["launches"] = {{"count", times.count},
                        {"elements", times.elements},
                        {"seconds", times.seconds},
                        {"fastest", times.fastest},
                        {"slowest", times.slowest}};
  }
  if (kernel.asked_for) json["asked_for"] = true;
  add_unless_empty(json, "approximate", kernel.approximate);
  add_unless_empty(json, "notes", kernel.notes);
  for (const Rate& rate : kernel.rates) json["rates"].push_back(rate_json(rate));
  json["findings"] = Json::array();
  for (const Finding& finding : kernel.findings) json["findings"].push_back(finding_json(finding));
  for (const Finding& symptom : kernel.symptoms) json["symptoms"].push_back(finding_json(symptom));
  return json;
}

}  // namespace

Json device_json(const DeviceInfo& device) {
  if (device.kind == "none") return {{"kind", device.kind}};
  return {{"kind", device.kind},
          {"name", device.name},
          {"arch", device.arch},
          {"index", device.index},
          {"multiprocessors", device.multiprocessors},
          {"driver", device.driver},
          {"runtime", device.runtime}};
}

Json number_json(const Number& number) {
  return {{"name", number.name}, {"decimal", number.decimal}, {"hex", number.hex}};
}

Json tolerance_json(const Tolerance& tolerance) {
  return {{"rtol", tolerance.rtol}, {"atol", tolerance.atol}};
}

std::string json_text(const Json& json) {
  std::string text;
  print(json, 0, text);
  return text + "\n";
}

std::string finding_line(const Finding& finding) {
  return finding_json(finding).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string results_json(const Results& results) {
  Json json{{"format", results_format},     {"opsweep", results.version},
            {"command", results.command},   {"seed", results.seed},
            {"complete", results.complete}, {"device", device_json(results.device)}};
  if (results.tolerance) json["tolerance"] = tolerance_json(*results.tolerance);
  if (results.sanitized) json["sanitized"] = true;
  add_unless_empty(json, "tier", results.tier);
  add_unless_empty(json, "shard", results.shard);
  if (results.merged_shards > 0) json["merged_shards"] = results.merged_shards;
  if (results.recorded_seeds > 0) json["recorded_seeds"] = results.recorded_seeds;
  add_unless_empty(json, "started", results.started);
  json["seconds"] = results.seconds;
  add_unless_empty(json, "unfinished", results.unfinished);
  add_unless_empty(json, "options", results.options);
  for (const PluginInfo& plugin : results.plugins)
    json["plugins"].push_back({{"impl", plugin.impl}, {"hash", plugin.hash}});
  for (const Machine& machine : results.machines) json["machines"].push_back(machine_json(machine));
  json["kernels"] = Json::array();
  for (const KernelResult& kernel : results.kernels) json["kernels"].push_back(kernel_json(kernel));
  return json_text(json);
}

}  // namespace opsweep
