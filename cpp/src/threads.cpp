#include "wwb/episodes/threads.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <vector>

namespace wwb {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

void in_parallel(std::int64_t count, int threads, const std::function<void()>& poll,
                 const std::function<Worker(Checkpoint)>& make_worker) {
  struct Stopped {};
  constexpr auto kChunkTime = 1ms;
  constexpr auto kPollTime = 50ms;
  threads = int(std::min<std::int64_t>(threads, count));
  if (threads < 1) return;
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> stop = false;

  const auto work = [&](bool polls) {
    auto polled = Clock::now();
    const auto checkpoint = [&] {
      if (stop) throw Stopped{};
      if (polls && Clock::now() - polled > kPollTime) poll(), polled = Clock::now();
    };
    try {
      const Worker worker = make_worker(checkpoint);
      // An item may take nanoseconds or minutes, so chunks grow until they are long enough.
      for (std::int64_t chunk = 1, first; (first = next.fetch_add(chunk)) < count;) {
        const auto began = Clock::now();
        worker(first, std::min(first + chunk, count));
        if (Clock::now() - began < kChunkTime) chunk *= 2;
        checkpoint();
      }
    } catch (Stopped) {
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
      while (other.wait_for(kPollTime) != std::future_status::ready) poll();
      other.get();
    }
  } catch (...) {
    stop = true;
    throw;
  }
}

}  // namespace wwb
