#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

namespace tauline {

struct EngineOptions {
  /// Keeps every record and solves exactly, as `tauline fit` does. Makes no forecasts.
  bool exact = false;
  /// Fills Outcome::forecasts.
  bool forecasts = false;
  /// Fills Outcome::closed_windows.
  bool closed_windows = true;
  /// Keeps each key's last records, for the dashboard.
  bool history = false;
  /// Drops the rest of a batch from its first bad record on.
  bool strict = false;
  /// Keys are shared out among this many threads. Results do not depend on it.
  std::size_t threads = 1;
  /// If set, keys for which it is false are turned away. Their values are joined by the byte 0xff.
  std::function<bool(std::string_view)> owns_key;
};

}  // namespace tauline
