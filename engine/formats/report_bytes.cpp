#include "formats/report_bytes.hpp"

#include "formats/wire.hpp"

namespace tauline::formats {

// Messages joined end to end are one message, so no series is copied.
std::string to_bytes(const model::Report& report) {
  constexpr unsigned kLengthDelimited = 2;
  std::string bytes;
  append_message(report.totals, bytes);
  for (const auto& series : report.series) {
    append_varint((unsigned{v1::Snapshot::kSeriesFieldNumber} << 3U) | kLengthDelimited, bytes);
    append_delimited(*series, bytes);
  }
  return bytes;
}

}  // namespace tauline::formats
