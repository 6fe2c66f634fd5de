#include "simulator/engine/checkers/checkers.hpp"

namespace opsweep::sim {

Checkers make_checkers(const CheckerSet& chosen) {
  Checkers checkers;
  if (chosen.inputs) checkers.push_back(make_input_checker());
  if (chosen.barriers) checkers.push_back(make_barrier_checker());
  if (chosen.races) {
    checkers.push_back(make_async_copy_checker());
    checkers.push_back(make_race_checker(chosen.is_tentative));
  }
  if (chosen.uninitialised) checkers.push_back(make_uninitialised_checker());
  return checkers;
}

}  // namespace opsweep::sim
