#pragma once

#include <cstddef>
#include <functional>

namespace tauline {

/// The cores that this process may use.
[[nodiscard]] std::size_t available_cores();

/// Runs `task` on the process's shared threads. It must not throw.
void run_in_background(std::function<void()> task);

/// Calls `work` for each index below `count`, on the caller's thread and up to `threads` - 1
/// others. Rethrows an exception once all calls have ended.
void parallel_for(std::size_t count, std::size_t threads,
                  const std::function<void(std::size_t)>& work);
/// Likewise, but `work` also gets the number of its thread, which is below `threads`.
void parallel_for(std::size_t count, std::size_t threads,
                  const std::function<void(std::size_t, std::size_t)>& work);

}  // namespace tauline
