#include "report/report_bytes.hpp"

#include "util/wire.hpp"

namespace tauline::report {

// Messages joined end to end are one message, so no series is copied.
std::string to_bytes(const Report& report) {
  constexpr unsigned kLengthDelimited = 2;
  std::string bytes;
  append_message(report.totals, bytes);
  for (const auto& series : report.series) {
    append_varint((unsigned{v1::Snapshot::kSeriesFieldNumber} << 3U) | kLengthDelimited, bytes);
    append_delimited(*series, bytes);
  }
  return bytes;
}

}  // namespace tauline::report
