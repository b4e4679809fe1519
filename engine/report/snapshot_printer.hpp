#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "report/json.hpp"
#include "tauline/v1/snapshot.pb.h"

namespace tauline::report {

using TextWriter = std::function<void(std::string_view)>;

/// Prints one snapshot, a series at a time.
class SnapshotPrinter {
 public:
  SnapshotPrinter() = default;
  SnapshotPrinter(const SnapshotPrinter&) = delete;
  SnapshotPrinter(SnapshotPrinter&&) = delete;
  SnapshotPrinter& operator=(const SnapshotPrinter&) = delete;
  SnapshotPrinter& operator=(SnapshotPrinter&&) = delete;
  virtual ~SnapshotPrinter() = default;

  virtual void add(const v1::Series& series) = 0;
  virtual void finish() = 0;
};

// `totals` is the snapshot without its series.
[[nodiscard]] std::unique_ptr<SnapshotPrinter> json_printer(const v1::Snapshot& totals,
                                                            TextWriter write);
[[nodiscard]] std::unique_ptr<SnapshotPrinter> table_printer(const v1::Snapshot& totals,
                                                             TextWriter write);

}  // namespace tauline::report
