#include "harness/system/crew.hpp"

#include <algorithm>
#include <system_error>

namespace opsweep {

void Crew::Task::run() noexcept {
  try {
    work_();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

Crew::Task::~Task() {
  if (state_ == State::kept || state_ == State::done) return;
  std::unique_lock lock(crew_.mutex_);
  std::erase(crew_.offers_, this);
  crew_.has_result_.wait(lock, [&] { return state_ != State::taken; });
}

void Crew::Task::offer() {
  if (crew_.helpers_ == 0) {
    run();
    state_ = State::done;
    return;
  }
  {
    const std::lock_guard lock(crew_.mutex_);
    crew_.offers_.push_back(this);
    state_ = State::offered;
  }
  crew_.has_offer_.notify_one();
}

void Crew::Task::finish() {
  if (state_ == State::offered || state_ == State::taken) {
    std::unique_lock lock(crew_.mutex_);
    if (std::erase(crew_.offers_, this) != 0) state_ = State::kept;
    // Offers that wait mean that the host is the slow part, so this core must not idle.
    while (state_ == State::taken) {
      if (crew_.offers_.empty()) {
        crew_.has_result_.wait(lock);
      } else {
        crew_.run_first_offer(lock);
      }
    }
  }
  if (state_ == State::kept) {
    run();
    state_ = State::done;
  }
  if (failure_) std::rethrow_exception(failure_);
}

Crew::Crew(std::int64_t helpers) {
  threads_.reserve(helpers);
  try {
    for (; helpers_ < helpers; ++helpers_)
      threads_.emplace_back([this] { help([this] { return !dismissed_; }); });
  } catch (const std::system_error&) {
    return;  // fewer helpers only make it slower
  }
}

Crew::~Crew() {
  const std::lock_guard lock(mutex_);
  dismissed_ = true;
  has_offer_.notify_all();
}

void Crew::lead(const std::function<void()>& work) {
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

std::int64_t Crew::share() const {
  const std::int64_t leaders = std::max<std::int64_t>(leaders_, 1);
  return (helpers_ + leaders - 1) / leaders;
}

void Crew::help(const std::function<bool()>& is_wanted) {
  std::unique_lock lock(mutex_);
  while (is_wanted()) {
    if (offers_.empty()) {
      has_offer_.wait(lock);
    } else {
      run_first_offer(lock);
    }
  }
}

void Crew::run_first_offer(std::unique_lock<std::mutex>& lock) {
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
