// Threads that live for one call, so that a fork afterwards is safe.
#pragma once

#include "wwb/episodes/checkpoint.hpp"
#include "wwb/kernels.hpp"

namespace wwb {

// Covers [0, count) in chunks of a few milliseconds, or of `least` items if those take longer.
// Each thread makes its own worker once.
// `poll` runs now and then on the calling thread alone. If it or a worker throws, all threads stop
// at their next chunk or checkpoint, and the first exception is rethrown.
void in_parallel(std::int64_t count, int threads, Interruptible::Poll* poll,
                 const std::function<Worker()>& make_worker, std::int64_t least);

}  // namespace wwb
