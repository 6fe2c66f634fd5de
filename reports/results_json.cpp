#include "reports/results_json.hpp"

#include "reports/json_reader.hpp"
#include "reports/json_writer.hpp"

namespace opsweep {

std::string results_json(const Results& results, Spelling spelling) {
  Json json{{"format", results_format}};
  const JsonWriter writer(json, spelling);
  fields(writer, const_cast<Results&>(results));
  return json_text(json);
}

Results parse_results(std::string_view text) {
  constexpr int most_mebibytes = 64;
  const JsonDocument document(text, most_mebibytes);
  require_format(document.root(), results_format);
  Results results;
  const JsonReader reader(document.root());
  fields(reader, results);

  results.device.arch = lower(results.device.arch);
  for (std::size_t i = 0; i < results.kernels.size(); ++i) {
    KernelResult& kernel = results.kernels[i];
    kernel.dtype = lower(kernel.dtype);
    if (!kernel.findings.empty() && kernel.status != Status::fail &&
        kernel.status != Status::flaky) {
      document.root()["kernels"].items()[i]["status"].must_be(
          "fail or flaky, since the kernel has findings");
    }
  }
  return results;
}

}  // namespace opsweep
