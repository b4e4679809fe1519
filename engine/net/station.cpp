#include "net/station.hpp"

#include <chrono>

#include "formats/splitter.hpp"

namespace tauline::net {

std::int64_t wall_time() {
  return Duration(std::chrono::system_clock::now().time_since_epoch()).count();
}

Station::Station(const StationOptions& options)
    : welcome_(welcome_to(options.model, options.dialect)), key_columns_(options.model.by) {
  const Engine engine(options.model);
  inputs_ = engine.inputs();
  prediction_inputs_ = engine.prediction_inputs();
}

v1::Welcome welcome_to(const Model& model, const v1::Dialect& dialect) {
  v1::Welcome welcome;
  for (const std::string& name : formats::column_names(model::Plan(model).inputs))
    welcome.add_columns(name);
  *welcome.mutable_dialect() = dialect;
  welcome.set_time(model.time);
  return welcome;
}

v1::Reply reply_to(const Outcome& outcome) {
  v1::Reply reply;
  reply.set_accepted(outcome.accepted);
  reply.set_rejected(outcome.rejections.size());
  for (const Rejection& rejection : outcome.rejections) {
    ++(*reply.mutable_rejected_by_reason())[std::string(name_of(rejection.reason))];
  }
  const auto first = std::span(outcome.rejections);
  for (const Rejection& rejection : first.first(std::min(first.size(), kRejectionsInReply))) {
    v1::Rejection& told = *reply.add_rejections();
    told.set_line(rejection.line);
    told.set_reason(std::string(name_of(rejection.reason)));
    told.set_message(rejection.message);
  }
  return reply;
}

}  // namespace tauline::net
