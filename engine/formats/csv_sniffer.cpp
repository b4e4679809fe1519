#include "formats/csv_sniffer.hpp"

#include <algorithm>

#include "formats/csv_fields.hpp"
#include "formats/limits.hpp"
#include "formats/numbers.hpp"
#include "formats/time_spellings.hpp"
#include "formula/columns.hpp"
#include "tauline/error.hpp"
#include "util/text.hpp"

namespace tauline::formats {
namespace {

constexpr std::size_t kRowsToSniff = 200;

struct Candidate {
  std::size_t matches = 0;
  std::vector<std::string> names;
  char delimiter = ',';

  [[nodiscard]] bool beats(const Candidate& other) const {
    return std::pair(matches, names.size()) > std::pair(other.matches, other.names.size());
  }
};

Candidate best_reading(std::string_view line, std::span<const std::string> wanted,
                       std::string_view delimiters) {
  Candidate best;
  for (const char delimiter : delimiters) {
    Candidate candidate{0, split_record(line, delimiter), delimiter};
    candidate.matches =
        static_cast<std::size_t>(std::ranges::count_if(wanted, [&](const auto& name) {
          return std::ranges::any_of(candidate.names,
                                     [&](const auto& known) { return loosely_same(known, name); });
        }));
    if (candidate.beats(best)) best = std::move(candidate);
  }
  return best;
}

bool is_bare_number(std::string_view line) {
  return !line.contains(',') && parse_number(line, Decimal::kPoint);
}

}  // namespace

std::optional<Header> find_header(std::string_view text, bool complete,
                                  std::span<const std::string> wanted, std::string_view delimiter) {
  Candidate best;
  std::optional<Header> spaced;
  std::size_t lines = 0;
  for (std::size_t start = 0, end = 0; lines < kMaxTitleLines; start = end) {
    end = text.find('\n', start);
    if (end == std::string_view::npos && !complete) return std::nullopt;
    if (start == text.size()) break;
    end = std::min(end, text.size() - 1) + 1;
    const std::string_view line = text.substr(start, end - start);
    if (line.find_first_not_of(" \t\r\n,;") == std::string_view::npos) continue;
    if (line.starts_with("{\"")) return Header{std::string(line), ',', end, true};
    Candidate candidate = best_reading(line, wanted, delimiter.empty() ? ",\t;|" : delimiter);
    if (candidate.matches == wanted.size())
      return Header{std::string(line), candidate.delimiter, end};
    if (++lines == 1 && wanted.size() == 1 && is_bare_number(trimmed(line))) {
      return Header{'"' + wanted[0] + '"', ',', start};
    }
    // A title is words with spaces too, so a space is the last resort.
    if (delimiter.empty() && !spaced && best_reading(line, wanted, " ").matches == wanted.size()) {
      spaced = {std::string(line), ' ', end};
    }
    if (candidate.beats(best)) best = std::move(candidate);
  }
  if (spaced) return spaced;
  if (lines == 0) return Header{{}, ',', text.size()};
  for (const std::string& name : wanted) static_cast<void>(require_column(best.names, name));
  return std::nullopt;
}

bool starts_with_header(std::string_view text, std::span<const std::string> wanted,
                        std::string_view delimiter) {
  return best_reading(trimmed(text), wanted, delimiter).matches > 0;
}

CsvSniffer::CsvSniffer(const Header& header, std::span<const std::string> wanted) {
  const std::vector<std::string> names = split_record(header.line, header.delimiter);
  width_ = names.size();
  for (const std::string& name : wanted) {
    if (const auto field = find_column(names, name)) fields_.push_back(*field);
  }
}

void CsvSniffer::sniff(std::string_view records, v1::Dialect& dialect) {
  // With one column, a comma in most rows can only be a decimal mark.
  const char delimiter = width_ == 1 ? ';' : dialect.delimiter()[0];
  std::size_t points = 0;
  std::size_t commas = 0;
  std::size_t rows = 0;
  const auto in_doubt = [&] {
    // In a file with commas between its fields, "1.234" has only one reading.
    const bool decimal = dialect.decimal().empty() && points + commas == 0 &&
                         (decimal_in_doubt_ || (delimiter == ';' && records.contains(',')));
    return decimal ||
           (order_in_doubt_ && dialect.date_order() == v1::Dialect::DATE_ORDER_UNSPECIFIED);
  };
  for (; !records.empty() && (rows_seen_ < kRowsToSniff || in_doubt()); ++rows_seen_, ++rows) {
    const std::size_t length = record_length(records, delimiter, true);
    const std::vector<std::string> cells = split_record(records.substr(0, length), delimiter);
    records.remove_prefix(length);
    for (const std::size_t field : fields_) {
      if (field >= cells.size()) continue;
      const Decimal shown = decimal_shown_by(cells[field]);
      points += static_cast<std::size_t>(shown == Decimal::kPoint);
      commas += static_cast<std::size_t>(shown == Decimal::kComma);
      decimal_in_doubt_ = decimal_in_doubt_ || cells[field].contains(',');
      order_in_doubt_ = order_in_doubt_ || needs_date_order(cells[field]);
      if (dialect.date_order() == v1::Dialect::DATE_ORDER_UNSPECIFIED) {
        dialect.set_date_order(date_order_shown_by(cells[field]));
      }
    }
  }
  if (rows_seen_ > 10 * kRowsToSniff) decimal_in_doubt_ = false;
  if (width_ == 1 && 2 * commas <= rows) commas = 0;
  if (dialect.decimal().empty() && points + commas > 0)
    dialect.set_decimal(commas > points ? "," : ".");
  if (width_ == 1 && dialect.decimal() == ",") dialect.set_delimiter(";");
}

}  // namespace tauline::formats
