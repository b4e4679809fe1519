#include "backend/backend.hpp"

#include "formats/decode.hpp"
#include "formula/columns.hpp"
#include "formula/plan.hpp"
#include "tauline/error.hpp"

namespace tauline::backend {

Backend::Backend(const BackendOptions& options)
    : welcome_(welcome_to(options.model, options.dialect)),
      key_columns_(options.model.by),
      empty_(options.model) {}

Batch Backend::decode_questions(const v1::Frame& frame, const PredictOptions& options) const {
  Batch batch = formats::decode_questions(frame, question_inputs(options));
  // What makes the whole batch unfit must be found now, and not on a thread of the backend.
  if (!options.curve.empty()) static_cast<void>(empty_.predict(batch, options));
  return batch;
}

QuestionInputs Backend::question_inputs(const PredictOptions& options) const try {
  return empty_.question_inputs(options);
} catch (const std::invalid_argument& error) {
  throw InputError(error.what());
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
