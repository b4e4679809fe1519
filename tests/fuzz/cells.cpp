// Any bytes as a number, a time, a time pattern, a zone, a duration and a term.
#include <stdexcept>

#include "formats/numbers.hpp"
#include "formats/times.hpp"
#include "formula/terms.hpp"
#include "tauline/error.hpp"
#include "util/durations.hpp"
#include "util/text.hpp"

namespace {

void attempt(auto parse) {
  try {
    static_cast<void>(parse());
  } catch (const tauline::InputError&) {    // NOLINT(bugprone-empty-catch): a refusal is no fault.
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using tauline::formats::Decimal;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  for (const Decimal mark : {Decimal::kUnknown, Decimal::kPoint, Decimal::kComma}) {
    attempt([&] { return tauline::formats::parse_number(text, mark); });
  }
  attempt([&] { return tauline::formats::TimeReader({}).read(text); });
  attempt([&] {
    // The first line is a pattern, and the rest a time.
    const std::size_t end = std::min(text.find('\n'), text.size());
    tauline::v1::Dialect dialect;
    dialect.set_time_format(std::string(text.substr(0, end)));
    dialect.set_time_zone("Europe/Paris");
    dialect.set_reference_time(0);
    return tauline::formats::TimeReader(dialect).read(tauline::trimmed(text.substr(end)));
  });
  attempt([&] {
    tauline::v1::Dialect dialect;
    dialect.set_time_zone(std::string(text));
    return tauline::formats::TimeReader(dialect);
  });
  attempt([&] { return tauline::parse_duration(text); });
  attempt([&] { return tauline::parse_term(text); });
  if (!tauline::is_utf8(tauline::in_quotes(text))) std::abort();
  return 0;
}
