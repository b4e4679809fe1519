#include "util/log.hpp"

#include <unistd.h>

#include <cstdio>

namespace tauline {

void log_text(std::string_view text) noexcept {
  // On a terminal, a message first wipes the progress line.
  static const char* const kStart = ::isatty(STDERR_FILENO) != 0 ? "\r\x1b[K" : "";
  // Not std::print: it allocates and throws, and this must work when memory or the disk is full.
  static_cast<void>(std::fprintf(  // NOLINT(modernize-use-std-print)
      stderr, "%stauline: %.*s\n", kStart, static_cast<int>(text.size()), text.data()));
}

}  // namespace tauline
