#include "pipeline/prediction.hpp"

#include <algorithm>

#include "formula/key.hpp"
#include "pipeline/pipeline.hpp"
#include "tauline/v1/prediction.pb.h"
#include "util/parallel.hpp"

namespace tauline {
namespace {

bool is_asked_for(const Plan& plan, std::size_t input) {
  for (std::size_t f = 0; f < plan.factors.size(); ++f) {
    if (plan.factor_inputs[f] == input && plan.factors[f].lag == 0) return true;
  }
  return std::ranges::find(plan.keys, input) != plan.keys.end();
}

/// Gives the columns that a question lacks a harmless value, so that it is checked like a record.
Batch as_records(const Plan& plan, const Batch& questions) {
  Batch batch{.lines = questions.lines, .arrival = 0};
  auto given = questions.columns.begin();
  for (std::size_t input = 0; input < plan.inputs.size(); ++input) {
    if (is_asked_for(plan, input) && given != questions.columns.end()) {
      batch.columns.push_back(*given++);
    } else if (is_asked_for(plan, input)) {
      batch.columns.emplace_back();
    } else {
      batch.columns.push_back({.numbers = std::vector<double>(questions.size(), 2),
                               .times = std::vector<std::int64_t>(questions.size())});
    }
  }
  return batch;
}

void fail(v1::Prediction& answer, v1::Prediction::Code code, const std::string& why) {
  answer.set_code(code);
  answer.set_error(why);
}

using Questions = std::vector<std::pair<Row, v1::Prediction*>>;

void answer_all(const BatchContext& context, const Series& series, const Questions& questions) {
  const std::optional<LeastSquaresFit> mean = series.mean_fit(*context.plan);
  for (const auto& [row, answer] : questions) {
    const std::optional<std::vector<double>> x = series.next_predictors(context, row);
    const std::vector<double> levels = x ? series.forecaster().forecast(*x) : std::vector<double>();
    if (levels.empty()) {
      fail(*answer, v1::Prediction::UNSEEN_PREDICTORS,
           "this key has not seen one of the levels, or too few records for its lags");
      continue;
    }
    for (std::size_t l = 0; l < levels.size(); ++l) {
      v1::PredictedQuantile& quantile = *answer->add_quantiles();
      quantile.set_tau(context.plan->model.taus[l]);
      quantile.set_value(levels[l]);
    }
    if (mean) answer->set_mean(mean->predict(*x));
  }
}

}  // namespace

std::vector<Input> prediction_inputs(const Plan& plan) {
  std::vector<Input> inputs;
  for (std::size_t input = 0; input < plan.inputs.size(); ++input) {
    if (is_asked_for(plan, input)) inputs.push_back(plan.inputs[input]);
  }
  return inputs;
}

v1::Predictions Pipeline::predict(const Batch& questions) const {
  const Batch batch = as_records(*plan_, questions);
  Records::check_shape(*plan_, batch);
  const Records records(*plan_, layout_->categories, batch);
  std::map<std::uint64_t, v1::Prediction> answers;
  for (const auto* rejections : {&questions.rejections, &records.rejections}) {
    for (const Rejection& rejection : *rejections)
      fail(answers[rejection.line], v1::Prediction::BAD_RECORD, rejection.message);
  }

  std::map<const Series*, Questions> asked;
  std::string room;
  for (const Row row : records.good) {
    v1::Prediction& answer = answers[batch.lines[row]];
    for (std::size_t k = 0; k < plan_->keys.size(); ++k) {
      (*answer.mutable_key())[plan_->model.by[k]] = batch.columns[plan_->keys[k]].texts[row];
    }
    const auto found = series_.find(std::string(key_of(*plan_, batch, row, room)));
    if (found == series_.end()) {
      fail(answer, v1::Prediction::UNKNOWN_KEY, "there are no records of this key");
      continue;
    }
    asked[&found->second].emplace_back(row, &answer);
  }
  const std::vector<std::pair<const Series*, Questions>> work(asked.begin(), asked.end());
  parallel_for(work.size(), options_.threads, [&](std::size_t i) {
    RunBuffers buffers;
    const BatchContext context{plan_.get(), layout_.get(), &options_, &records, &buffers};
    const auto& [series, own] = work[i];
    series->deferred() ? answer_all(context, series->caught_up(*plan_), own)
                       : answer_all(context, *series, own);
  });

  v1::Predictions result;
  for (auto& [line, answer] : answers) {
    answer.set_line(line);
    *result.add_predictions() = std::move(answer);
  }
  return result;
}

}  // namespace tauline
