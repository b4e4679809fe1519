#pragma once

#include "backend/driver.hpp"
#include "report/rejection_log.hpp"
#include "util/log.hpp"

namespace tauline::backend {

/// Tells the user, on standard error, about bad records and the engine's notices.
class RejectionSink : public Sink {
 public:
  void take(const sources::Frames& frames) override {
    for (const auto& frame : frames) {
      const std::string& notice = frame->outcome.notice;
      // Each key may have the same to say.
      if (!notice.empty() && notice != std::exchange(last_notice_, notice)) log_text(notice);
      for (const Rejection& rejection : frame->outcome.rejections) {
        const auto [source, line] = frame->origin_of(rejection);
        log_.report(source, line, rejection);
      }
    }
  }
  void flush() override { log_.flush(); }

 private:
  report::RejectionLog log_;
  std::string last_notice_;
};

}  // namespace tauline::backend
