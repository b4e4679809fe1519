#include "backend/backend.hpp"

#include "formula/columns.hpp"
#include "formula/plan.hpp"

namespace tauline::backend {

Backend::Backend(const BackendOptions& options)
    : welcome_(welcome_to(options.model, options.dialect)), key_columns_(options.model.by) {
  const Engine engine(options.model);
  inputs_ = engine.inputs();
  prediction_inputs_ = engine.prediction_inputs();
}

v1::Welcome welcome_to(const Model& model, const v1::Dialect& dialect) {
  v1::Welcome welcome;
  for (const std::string& name : column_names(Plan(model).inputs)) welcome.add_columns(name);
  *welcome.mutable_dialect() = dialect;
  welcome.set_time(model.time);
  return welcome;
}

bool is_position_query(const v1::Frame& frame) {
  return frame.has_position() && frame.records_case() == v1::Frame::RECORDS_NOT_SET &&
         frame.producer().empty();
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

}  // namespace tauline::backend
