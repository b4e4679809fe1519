#include "report/rejection_log.hpp"

#include "util/log.hpp"
#include "util/text.hpp"

namespace tauline::report {

namespace {

std::string describe(std::string_view source, std::uint64_t line, std::string_view message,
                     std::string_view reason) {
  return printable(fmt::format("{}: line {}: {} ({})", source, line, message, reason));
}

}  // namespace

std::string describe(std::string_view source, const Rejection& rejection) {
  return describe(source, rejection.line, rejection.message, name_of(rejection.reason));
}

bool RejectionLog::take_turn() {
  constexpr std::uint64_t kShownFreely = 10;
  const auto now = std::chrono::steady_clock::now();
  if (shown_ >= kShownFreely && now - last_ < std::chrono::seconds(1)) {
    ++unshown_;
    return false;
  }
  flush();
  ++shown_;
  last_ = now;
  return true;
}

void RejectionLog::report(std::string_view source, std::uint64_t line, const Rejection& rejection) {
  if (take_turn()) log_text(describe(source, line, rejection.message, name_of(rejection.reason)));
}

void RejectionLog::report(std::string_view source, const v1::Rejection& rejection) {
  if (!take_turn()) return;
  log_text(describe(source, rejection.line(), rejection.message(), rejection.reason()));
}

void RejectionLog::flush() {
  if (unshown_ > 0) log_line("{} more bad records are not shown", std::exchange(unshown_, 0));
}

}  // namespace tauline::report
