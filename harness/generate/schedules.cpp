#include "harness/generate/schedules.hpp"

namespace opsweep {
namespace {

constexpr int schedule_kinds = 4;

// Six digits keep a name short.
std::uint64_t of_kind(std::int64_t kind, Random& random) {
  return schedule_kinds * random.between(1, 249'999) + kind % schedule_kinds;
}

}  // namespace

std::uint64_t draw_schedule(Random& random) {
  const std::int64_t kind = random.between(0, schedule_kinds - 1);
  return of_kind(kind, random);
}

std::uint64_t rerun_schedule(const Case& c, std::int64_t number) {
  if (number == 1 && c.setup.schedule != 0) return 0;
  Key key(c.setup.schedule);
  for (const Array& input : c.inputs) key = key.with(input.size() > 0 ? input[0] : 0);
  Random random(key, number);
  // The kinds take turns, so that a few reruns meet them all.
  return of_kind(number - 1, random);
}

}  // namespace opsweep
