// The parts that keep a device fed: the thread pool, its share of workers, and pinned memory.
#include <latch>

#include "harness/sweep/assignment.hpp"
#include "harness/system/pinned_memory.hpp"
#include "harness/system/thread_pool.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test {
namespace {

TEST_CASE("each task is done once, with or without helpers, and throws to its owner") {
  for (const int helpers : {0, 1, 5}) {
    ThreadPool pool(helpers);
    std::vector<int> done(500);
    std::deque<ThreadPool::Task> tasks;
    for (int& count : done) tasks.emplace_back(pool, [&count] { ++count; }).offer();
    for (ThreadPool::Task& task : tasks) task.finish();
    CHECK(done == std::vector(500, 1));

    ThreadPool::Task failing(pool, [] { throw std::range_error("no"); });
    failing.offer();
    CHECK_THROWS_AS(failing.finish(), std::range_error);
    CHECK_FALSE(failing.has_succeeded());
  }
}

TEST_CASE("a leader that is through does the tasks of one that is not") {
  ThreadPool pool(0);
  std::latch begun(1);
  std::thread::id doer;
  std::jthread other([&] {
    begun.wait();
    pool.lead([] {});
  });
  pool.lead([&] {
    begun.count_down();
    while (pool.share() == 0) std::this_thread::yield();
    ThreadPool::Task task(pool, [&] { doer = std::this_thread::get_id(); });
    task.offer();
    while (!task.has_succeeded()) std::this_thread::yield();
  });
  CHECK(doer == other.get_id());
}

TEST_CASE("a GPU gets few workers however many jobs there are, and the simulator one for each") {
  SweepSettings settings;
  settings.jobs = 64;
  settings.device.info.kind = DeviceKind::sim;
  CHECK(settings.workers() == 64);
  settings.device.info.kind = DeviceKind::cuda;
  CHECK(settings.workers() == 4);
  settings.device.others = {1};
  CHECK(settings.workers() == 8);
  settings.device.exclusive = true;
  CHECK(settings.workers() == 2);
}

TEST_CASE("pinned memory covers every view, is unpinned before it moves, and takes a refusal") {
  std::span<std::byte> pinned;
  int asked = 0;
  const auto pin = [&](void* memory, std::size_t bytes) {
    ++asked;
    CHECK(pinned.empty());
    if (bytes < 100 << 20) pinned = {static_cast<std::byte*>(memory), bytes};
    return !pinned.empty();
  };
  const auto unpin = [&](void* memory) {
    CHECK(memory == pinned.data());
    pinned.back() = std::byte{1};  // still mapped
    pinned = {};
  };
  PinnedMemory memory(memory_file("test"), true, {pin, unpin});
  for (const std::size_t bytes : {4096, 8192, 3 << 20, 100, 40 << 20}) {
    memory.pin(bytes);
    CHECK(memory.view(bytes).data() == pinned.data());
    CHECK(bytes <= pinned.size());
  }
  CHECK(asked == 3);
  for (const std::size_t bytes : {200 << 20, 300 << 20}) {
    memory.pin(bytes);
    memory.view(bytes).back() = std::byte{1};
  }
  CHECK(asked == 4);
  CHECK(pinned.empty());
}

}  // namespace
}  // namespace opsweep::test
