// Threads that share out work. Leaders have work of their own and offer parts of it, and helpers
// take those. No offer needs a helper: a leader that wants a part done does it itself.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace opsweep {

class Crew {
 public:
  // Work that is done at most once, on any thread. Its members are for the thread that made it.
  class Task {
   public:
    Task(Crew& crew, std::function<void()> work) : crew_(crew), work_(std::move(work)) {}
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;

    // Withdraws it, or waits for the helper that has it.
    ~Task();

    // Where the crew has no helper, this does the work.
    void offer();

    // Throws what the work threw.
    void finish();

    bool has_succeeded() const { return state_ == State::done && !failure_; }

   private:
    friend Crew;
    enum class State { kept, offered, taken, done };

    void run() noexcept;

    Crew& crew_;
    std::function<void()> work_;
    std::atomic<State> state_ = State::kept;
    std::exception_ptr failure_;
  };

  // Starts so many threads that only help.
  explicit Crew(std::int64_t helpers);
  ~Crew();

  // For each of the caller's own threads: does the work, and then helps while others are at theirs.
  void lead(const std::function<void()>& work);

  // How many helpers there are for each leader at work, rounded up.
  std::int64_t share() const;

 private:
  void help(const std::function<bool()>& is_wanted);
  void run_first_offer(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable has_offer_;
  std::condition_variable has_result_;
  std::deque<Task*> offers_;
  std::atomic<std::int64_t> leaders_ = 0;
  std::atomic<std::int64_t> helpers_ = 0;
  bool dismissed_ = false;
  std::vector<std::jthread> threads_;  // last, so that they end first
};

}  // namespace opsweep
