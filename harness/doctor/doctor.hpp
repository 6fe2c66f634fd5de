// Answers "is it my kernel or my machine?".
#pragma once

#include "harness/doctor/check.hpp"
#include "harness/doctor/request.hpp"

namespace opsweep::doctor {

// Makes every check that the problems found so far allow, and hands each over at once. Throws
// BadInput for a wrong call, or a .cu file that does not compile.
void examine(const Request& request, const std::function<void(const Check&)>& report);

}  // namespace opsweep::doctor
