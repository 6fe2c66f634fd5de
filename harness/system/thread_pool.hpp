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

class ThreadPool {
 public:
  // Work that is done at most once, on any thread. Only its creator may call its members.
  class Task {
   public:
    Task(ThreadPool& pool, std::function<void()> work) : pool_(pool), work_(std::move(work)) {}
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;

    // Withdraws it, or waits for the helper that has it.
    ~Task();

    // Where the thread pool has no helper, this does the work.
    void offer();

    // Throws what the work threw.
    void finish();

    bool has_succeeded() const { return state_ == State::done && !failure_; }

   private:
    friend ThreadPool;
    enum class State { kept, offered, taken, done };

    void run() noexcept;

    ThreadPool& pool_;
    std::function<void()> work_;
    std::atomic<State> state_ = State::kept;
    std::exception_ptr failure_;
  };

  // Starts so many threads that only help.
  explicit ThreadPool(std::int64_t helpers);
  ~ThreadPool();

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
