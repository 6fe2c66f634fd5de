#include "harness/request/compare_request.hpp"

namespace opsweep {

Request compare_request(std::string name, Case c, Declarations declarations,
                        std::shared_ptr<Executor> outputs) {
  declarations.broadcast = declarations.any_axis =
      true;  // the outputs show that it takes this case
  Request request;
  request.command = "compare";
  request.settings.device = no_device();
  request.kernels.push_back({.name = std::move(name),
                             .op = c.op,
                             .dtype = c.dtype,
                             .declarations = std::move(declarations),
                             .executor = std::move(outputs)});
  Seed given;
  given.name.op = c.op;
  given.name.dtype = c.dtype;
  given.shrunk = std::move(c);
  request.targets.push_back(Target::of_case(std::move(given)));
  return request;
}

}  // namespace opsweep
