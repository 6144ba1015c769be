#include "wwb/episodes/threads.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <utility>
#include <vector>

namespace wwb {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

namespace {
thread_local Interruptible* innermost = nullptr;
}

Interruptible::Interruptible(Poll* poll, const std::atomic<bool>* stop)
    : poll_(poll), stop_(stop), outer_(std::exchange(innermost, this)), polled_(Clock::now()) {}

Interruptible::~Interruptible() { innermost = outer_; }

void checkpoint() {
  Interruptible* scope = innermost;
  if (!scope) return;
  if (scope->stop_ && *scope->stop_) throw Interruptible::Stopped{};
  if (scope->poll_ && Clock::now() - scope->polled_ > Interruptible::kPollTime) {
    scope->poll_();
    scope->polled_ = Clock::now();
  }
}

void in_parallel(std::int64_t count, int threads, Interruptible::Poll* poll,
                 const std::function<Worker()>& make_worker, std::int64_t least) {
  constexpr auto kChunkTime = 1ms;
  threads = int(std::min<std::int64_t>(threads, count));
  if (threads < 1) return;
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> stop = false;

  const auto work = [&](bool polls) {
    const Interruptible scope(polls ? poll : nullptr, &stop);
    try {
      const Worker worker = make_worker();
      // An item may take nanoseconds or minutes, so chunks grow until they are long enough.
      for (std::int64_t chunk = least, first; (first = next.fetch_add(chunk)) < count;) {
        const auto began = Clock::now();
        worker(first, std::min(first + chunk, count));
        if (Clock::now() - began < kChunkTime) chunk *= 2;
        checkpoint();
      }
    } catch (Interruptible::Stopped) {
    } catch (...) {
      stop = true;
      throw;
    }
  };

  // A future from std::async joins its thread when it goes out of scope, on every path.
  std::vector<std::future<void>> others;
  try {
    for (int i = 1; i < threads; ++i) others.push_back(std::async(std::launch::async, work, false));
    work(true);
    for (auto& other : others) {
      while (other.wait_for(Interruptible::kPollTime) != std::future_status::ready) poll();
      other.get();
    }
  } catch (...) {
    stop = true;
    throw;
  }
}

}  // namespace wwb
