// How long work is interrupted.
#pragma once

#include <atomic>
#include <chrono>

namespace wwb {

// Throws if the work in hand is to be abandoned, after Ctrl-C or another thread's failure. Any
// kernel may call it, from any depth. It costs one reading of the clock, about 30 ns.
void checkpoint();

// While it lives, `checkpoint` on this thread throws Stopped once `stop` is set, and now and then
// calls `poll`, which may throw too. Either may be null.
class Interruptible {
 public:
  struct Stopped {};
  using Poll = void();
  static constexpr std::chrono::milliseconds kPollTime{50};

  explicit Interruptible(Poll* poll, const std::atomic<bool>* stop = nullptr);
  Interruptible(const Interruptible&) = delete;
  ~Interruptible();

 private:
  friend void checkpoint();

  Poll* poll_;
  const std::atomic<bool>* stop_;
  Interruptible* outer_;
  std::chrono::steady_clock::time_point polled_;
};

}  // namespace wwb
