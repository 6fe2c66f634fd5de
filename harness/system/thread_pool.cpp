#include "harness/system/thread_pool.hpp"

#include <algorithm>
#include <system_error>

namespace opsweep {

void ThreadPool::Task::run() noexcept {
  try {
    work_();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

ThreadPool::Task::~Task() {
  if (state_ == State::kept || state_ == State::done) return;
  std::unique_lock lock(pool_.mutex_);
  std::erase(pool_.offers_, this);
  pool_.has_result_.wait(lock, [&] { return state_ != State::taken; });
}

void ThreadPool::Task::offer() {
  if (pool_.helpers_ == 0) {
    run();
    state_ = State::done;
    return;
  }
  {
    const std::lock_guard lock(pool_.mutex_);
    pool_.offers_.push_back(this);
    state_ = State::offered;
  }
  pool_.has_offer_.notify_one();
}

void ThreadPool::Task::finish() {
  if (state_ == State::offered || state_ == State::taken) {
    std::unique_lock lock(pool_.mutex_);
    if (std::erase(pool_.offers_, this) != 0) state_ = State::kept;
    // Offers that wait mean that the host is the slow part, so this core must not idle.
    while (state_ == State::taken) {
      if (pool_.offers_.empty()) {
        pool_.has_result_.wait(lock);
      } else {
        pool_.run_first_offer(lock);
      }
    }
  }
  if (state_ == State::kept) {
    run();
    state_ = State::done;
  }
  if (failure_) std::rethrow_exception(failure_);
}

ThreadPool::ThreadPool(std::int64_t helpers) {
  threads_.reserve(helpers);
  try {
    for (; helpers_ < helpers; ++helpers_)
      threads_.emplace_back([this] { help([this] { return !dismissed_; }); });
  } catch (const std::system_error&) {
    return;  // fewer helpers only make it slower
  }
}

ThreadPool::~ThreadPool() {
  const std::lock_guard lock(mutex_);
  dismissed_ = true;
  has_offer_.notify_all();
}

void ThreadPool::lead(const std::function<void()>& work) {
  const auto step_down = [&] {
    const std::lock_guard lock(mutex_);
    if (--leaders_ == 0) has_offer_.notify_all();
  };
  ++leaders_;
  try {
    work();
  } catch (...) {
    step_down();
    throw;
  }
  step_down();
  ++helpers_;
  help([this] { return leaders_ > 0; });
  --helpers_;
}

std::int64_t ThreadPool::share() const {
  const std::int64_t leaders = std::max<std::int64_t>(leaders_, 1);
  return (helpers_ + leaders - 1) / leaders;
}

void ThreadPool::help(const std::function<bool()>& is_wanted) {
  std::unique_lock lock(mutex_);
  while (is_wanted()) {
    if (offers_.empty()) {
      has_offer_.wait(lock);
    } else {
      run_first_offer(lock);
    }
  }
}

void ThreadPool::run_first_offer(std::unique_lock<std::mutex>& lock) {
  Task& task = *offers_.front();
  offers_.pop_front();
  task.state_ = Task::State::taken;
  lock.unlock();
  task.run();
  lock.lock();
  // Its owner may destroy it from here on.
  task.state_ = Task::State::done;
  has_result_.notify_all();
}

}  // namespace opsweep
