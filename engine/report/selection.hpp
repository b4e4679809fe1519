#pragma once

#include <cstddef>
#include <limits>
#include <map>
#include <span>
#include <string>

#include "report/key_search.hpp"
#include "report/reporter.hpp"

namespace tauline::report {

/// Which series a request asks for: `key.COLUMN=VALUE`, `search=TEXT`, `offset=N` and `limit=N`.
class Selection {
 public:
  /// Throws InputError on a parameter that is unknown or has a bad value.
  Selection(const std::map<std::string, std::string>& query,
            std::span<const std::string> key_columns);

  /// Sets `matches` to the number of series on all pages together.
  [[nodiscard]] Report page_of(const Report& report, std::size_t& matches) const;

 private:
  [[nodiscard]] bool wants(const v1::Series& series) const;

  std::map<std::string, std::string> key_;
  KeySearch search_;
  std::size_t offset_ = 0;
  std::size_t limit_ = std::numeric_limits<std::size_t>::max();
};

}  // namespace tauline::report
