#include "pipeline/prediction.hpp"

#include <map>
#include <ranges>

#include "formula/key.hpp"
#include "pipeline/curve.hpp"
#include "pipeline/questions.hpp"
#include "util/parallel.hpp"

namespace tauline {
namespace {

void fail(v1::Prediction& answer, v1::Prediction::Code code, const std::string& why) {
  answer.set_code(code);
  answer.set_error(why);
}

void fail_for_predictors(v1::Prediction& answer) {
  fail(answer, v1::Prediction::UNSEEN_PREDICTORS,
       "this key has not seen one of the category's values, or too few records for its lags");
}

std::vector<double> sample_quantiles(const Plan& plan, const Series& series) {
  const auto totals = merged(plan, series.timeline().panes()).summary->totals(plan);
  return totals->sketch.quantiles(plan.model.taus) | std::views::transform(&Quantile::value) |
         std::ranges::to<std::vector>();
}

/// Answers the questions about one key, in order.
class Answerer {
 public:
  Answerer(const BatchContext& context, const Questions& questions, const PredictOptions& options,
           Series& series)
      : context_(&context),
        plan_(context.plan),
        questions_(&questions),
        options_(&options),
        series_(&series),
        mean_(series.mean_fit(*plan_)) {}

  void answer(Row row, v1::Prediction& out) {
    if (!options_->curve.empty()) {
      if (!curves_) curves_.emplace(*context_, *series_, *options_);
      if (!curves_->answer(*questions_, row, out)) fail_for_predictors(out);
      return;
    }
    if (options_->next && context_->options->exact)
      return fail(out, v1::Prediction::UNSEEN_PREDICTORS,
                  "a state that `fit` saved has no forecasts");
    const std::optional<std::vector<double>> x = series_->next_predictors(*context_, row);
    const std::vector<double> levels = x ? levels_at(row, *x, out) : std::vector<double>();
    levels.empty() ? fail_for_predictors(out) : describe(row, *x, levels, out);
    if (!options_->next && questions_->has_lagged_values(row))
      series_->pass_through_lags(*context_, row);
  }

 private:
  std::vector<double> levels_at(Row row, std::span<const double> x, v1::Prediction& out) {
    if (options_->next) return series_->forecast(*plan_, x);
    std::optional<std::int64_t> time;
    if (plan_->time && questions_->has(row, *plan_->time)) time = context_->records->times[row];
    std::optional<std::shared_ptr<const BaselineFit>>& fit = fits_.at(time ? 1 : 0);
    if (!fit) fit = series_->baseline_fit(*plan_, {.use_times = time.has_value()});
    curved_ = *fit && !(*fit)->linear();
    out.set_extrapolated(*fit && (*fit)->extrapolates(x));
    // The sketch has every record, and not just a sample.
    if (!plan_->has_predictors() &&
        (!*fit || (!plan_->windowed() && !(*fit)->has_time_pattern()))) {
      if (!sample_quantiles_) sample_quantiles_ = sample_quantiles(*plan_, *series_);
      return *sample_quantiles_;
    }
    if (!*fit) return {};
    return (*fit)->predict(x, static_cast<double>(plan_->local_time(time.value_or(0))) * 1e-9);
  }

  void describe(Row row, std::span<const double> x, std::span<const double> levels,
                v1::Prediction& out) const {
    for (std::size_t l = 0; l < levels.size(); ++l) {
      v1::PredictedQuantile& quantile = *out.add_quantiles();
      quantile.set_tau(plan_->model.taus[l]);
      quantile.set_value(levels[l]);
    }
    // The mean is a line, and would contradict a curve.
    if (mean_ && !curved_) out.set_mean(mean_->predict(x));
    if (!questions_->has(row, plan_->y)) return;
    out.set_y(context_->records->y[row]);
    if (plan_->has_lower_bound() && out.y() < levels.front()) out.set_outside("below");
    if (plan_->has_upper_bound() && out.y() > levels.back()) out.set_outside("above");
  }

  const BatchContext* context_;
  const Plan* plan_;
  const Questions* questions_;
  const PredictOptions* options_;
  Series* series_;
  std::optional<LeastSquaresFit> mean_;
  bool curved_ = false;
  // Each of these is solved when it is first needed. The fits are without and with times.
  std::array<std::optional<std::shared_ptr<const BaselineFit>>, 2> fits_;
  std::optional<std::vector<double>> sample_quantiles_;
  std::optional<Curves> curves_;
};

}  // namespace

v1::Predictions predict(Pipeline& pipeline, const Batch& asked, const PredictOptions& options) {
  const Plan& plan = pipeline.plan();
  const Questions questions(pipeline, asked, options);
  const Batch& batch = questions.batch();
  const Records records(plan, pipeline.layout().categories, batch);
  std::map<std::uint64_t, v1::Prediction> answers;
  for (const auto* rejections : {&asked.rejections, &records.rejections}) {
    for (const Rejection& rejection : *rejections)
      fail(answers[rejection.line], v1::Prediction::BAD_RECORD, rejection.message);
  }

  std::map<Series*, std::vector<std::pair<Row, v1::Prediction*>>> by_series;
  std::string buffer;
  for (const Row row : records.good) {
    v1::Prediction& answer = answers[batch.lines[row]];
    for (std::size_t k = 0; k < plan.keys.size(); ++k)
      (*answer.mutable_key())[plan.model.by[k]] = batch.columns[plan.keys[k]].texts[row];
    if (Series* const series = pipeline.find(key_of(plan, batch, row, buffer))) {
      by_series[series].emplace_back(row, &answer);
    } else {
      fail(answer, v1::Prediction::UNKNOWN_KEY, "there are no records of this key");
    }
  }
  const std::vector work(std::from_range, by_series);
  parallel_for(work.size(), pipeline.options().threads, [&](std::size_t i) {
    RunBuffers buffers;
    const BatchContext context{&plan, &pipeline.layout(), &pipeline.options(), &records, &buffers};
    Series& series = *work[i].first;
    if (series.deferred()) series = series.caught_up(plan);
    series.baseline().share_fits();
    Answerer answerer(context, questions, options, series);
    for (const auto& [row, answer] : work[i].second) answerer.answer(row, *answer);
  });

  v1::Predictions result;
  for (auto& [line, answer] : answers) {
    answer.set_line(line);
    *result.add_predictions() = std::move(answer);
  }
  return result;
}

}  // namespace tauline
