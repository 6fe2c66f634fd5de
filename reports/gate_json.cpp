#include "core/containers.hpp"
#include "reports/gate.hpp"
#include "reports/json.hpp"

namespace opsweep {
namespace {

Json remark_json(const Remark& remark) {
  Json json{{"code", remark.code}, {"text", remark.text}};
  if (!remark.device.empty()) json["device"] = remark.device;
  if (!remark.kernel.empty()) json["kernel"] = remark.kernel;
  if (!remark.cause.empty()) json["cause"] = remark.cause;
  return json;
}

Json waived_json(const Waived& waived) {
  return {{"device", waived.device},
          {"kernel", waived.kernel},
          {"cause", waived.cause},
          {"reason", waived.reason},
          {"expires", waived.expires}};
}

}  // namespace

std::string gate_json_text(const GateVerdict& verdict) {
  return json_text({{"format", 1},
                    {"open", verdict.is_open()},
                    {"reasons", map_to_vector(verdict.reasons, remark_json)},
                    {"warnings", map_to_vector(verdict.warnings, remark_json)},
                    {"waived", map_to_vector(verdict.waived, waived_json)},
                    {"new", map_to_vector(verdict.added, remark_json)},
                    {"fixed", map_to_vector(verdict.fixed, remark_json)},
                    {"lost_coverage", map_to_vector(verdict.lost_coverage, remark_json)},
                    {"crept", map_to_vector(verdict.crept, remark_json)}});
}

}  // namespace opsweep
