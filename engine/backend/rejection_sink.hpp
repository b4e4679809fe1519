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
      if (!frame->outcome.notice.empty()) log_text(frame->outcome.notice);
      for (const Rejection& rejection : frame->outcome.rejections)
        log_.report(frame->source, rejection);
    }
  }
  void flush() override { log_.flush(); }

 private:
  report::RejectionLog log_;
};

}  // namespace tauline::backend
