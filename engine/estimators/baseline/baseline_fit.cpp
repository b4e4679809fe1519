#include "tauline/baseline_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>

#include "estimators/baseline/lack_of_fit.hpp"
#include "estimators/baseline/training_rows.hpp"
#include "estimators/numeric.hpp"
#include "tauline/levels.hpp"

namespace tauline {
namespace {

using detail::QuantileNetwork;
using detail::TrainingRows;

constexpr std::size_t kLeastRowsForNetwork = 60;
constexpr std::size_t kMostRowsForNetwork = 65'536;
constexpr std::size_t kMostRecordsInRound = 300'000;
constexpr double kLastRate = 0.003;  // Of the last round, which has the held-out rows too.
// Shares of the loss.
constexpr double kLeastGain = 0.001;
constexpr double kLeastGainOfTime = 0.01;
// Rows are held out in stretches, since neighbours in a stream resemble each other.
constexpr std::size_t kStretches = 89;

constexpr double kDay = 86'400;
constexpr double kSlotsInDay = 96;
// A pattern must have come twice.
constexpr double kSpanForDaily = 1.9 * kDay;
constexpr double kSpanForWeekly = 13 * kDay;

/// Spreads the stretches over the groups so that no period of the stream lines up with one.
std::size_t group_of(std::size_t row, std::size_t rows) {
  const std::size_t stretch = row * kStretches / rows;
  const double turn = std::fmod(static_cast<double>(stretch) * std::numbers::phi, 1);
  return static_cast<std::size_t>(turn * BaselineFit::kGroups);
}

/// Input 0 is the quarter of an hour in the day, and input 1 the day of the week from Monday.
double time_input(std::size_t input, double time) {
  const auto wrapped = [](double value, double period) {
    return value - (period * std::floor(value / period));
  };
  return input == 0 ? std::floor(wrapped(time, kDay) / kDay * kSlotsInDay)
                    : wrapped(std::floor(time / kDay) + 3, 7);
}

/// Replaces the last column, which is the time, by the inputs that its span allows.
std::size_t replace_times(TrainingRows& rows, bool wanted) {
  const auto known = [](double time) { return time != BaselineFit::kUnknownTime; };
  const std::span<const double> all = rows.column(rows.columns - 1);
  std::vector times(std::from_range, all | std::views::filter(known));
  const double span =
      wanted && !times.empty() ? std::ranges::max(times) - std::ranges::min(times) : 0;
  const auto inputs = static_cast<std::size_t>(span >= kSpanForDaily) +
                      static_cast<std::size_t>(span >= kSpanForWeekly);
  if (inputs > 0) rows = rows.where([&](std::size_t i) { return known(all[i]); });
  rows.x.resize(--rows.columns * rows.size());
  for (std::size_t input = 0; input < inputs; ++input, ++rows.columns) {
    for (const double time : times) rows.x.push_back(time_input(input, time));
  }
  return inputs;
}

std::vector<std::vector<double>> knots_of_time_inputs(std::size_t inputs) {
  std::vector<std::vector<double>> knots = {
      std::vector<double>(static_cast<std::size_t>(kSlotsInDay)), std::vector<double>(7)};
  knots.resize(inputs);
  for (std::vector<double>& own : knots) std::ranges::iota(own, 0);
  return knots;
}

/// Chooses between models by their loss on rows that are held out from training.
class Validation {
 public:
  Validation(const TrainingRows& rows, std::vector<double> taus)
      : taus_(std::move(taus)),
        training_(rows.where([&rows](std::size_t i) { return group_of(i, rows.size()) != 0; })),
        held_out_(rows.where([&rows](std::size_t i) { return group_of(i, rows.size()) == 0; })),
        scale_(detail::ResponseScale::of(rows.rows(0))) {}

  struct Candidate {
    QuantileNetwork network;
    double loss = HUGE_VAL;
    std::size_t records = 0;  // Of its last round of training.
  };

  /// Lines have so few coefficients that having seen these rows hardly favours them.
  [[nodiscard]] double loss_of(const std::vector<std::vector<double>>& lines) const {
    std::vector<double> quantiles(held_out_.size() * lines.size());
    for (std::size_t l = 0; l < lines.size(); ++l) {
      const std::vector<double> values =
          detail::values_of_line(lines[l], held_out_.rows(lines[l].size() - 1));
      for (std::size_t i = 0; i < values.size(); ++i) quantiles[(i * lines.size()) + l] = values[i];
    }
    return loss_of(quantiles);
  }

  /// Trains in rounds of doubling length, for as long as that helps.
  [[nodiscard]] Candidate best_network(std::size_t predictors, std::size_t time_inputs) const {
    const Rows rows = training_.rows(predictors + time_inputs);
    QuantileNetwork network(taus_);
    network.adapt(rows, knots_of_time_inputs(time_inputs));
    Candidate best;
    std::vector<double> quantiles(held_out_.size() * taus_.size());
    for (std::size_t records = std::max<std::size_t>(2 * rows.size(), 4096);
         best.records == 0 || records <= kMostRecordsInRound; records *= 2) {
      network.train(rows, records, detail::kLearningRate);
      network.predict(held_out_.rows(rows.predictors()), quantiles);
      const double loss = loss_of(quantiles);
      const bool progress = loss < (1 - kLeastGain) * best.loss;
      if (loss < best.loss || best.records == 0) best = {network, loss, records};
      if (!progress) break;
    }
    return best;
  }

 private:
  /// On the network's scale, where errors count in proportion to y, and with equal say for each
  /// level.
  [[nodiscard]] double loss_of(std::span<const double> quantiles) const {
    double sum = 0;
    for (std::size_t i = 0; i < held_out_.size(); ++i) {
      const double z = scale_.forward(held_out_.y[i]);
      for (std::size_t l = 0; l < taus_.size(); ++l) {
        // An outlier adds the same to every model's loss, and would hide their difference.
        const double fitted = scale_.forward(quantiles[(i * taus_.size()) + l]);
        const double near = detail::clamp(z, std::min(fitted, -8.0), std::max(fitted, 8.0));
        sum += held_out_.weights[i] * pinball_loss(near - fitted, taus_[l]) /
               std::sqrt(taus_[l] * (1 - taus_[l]));
      }
    }
    return sum;
  }

  std::vector<double> taus_;
  TrainingRows training_;
  TrainingRows held_out_;
  detail::ResponseScale scale_;
};

}  // namespace

std::optional<BaselineFit> BaselineFit::of(const RowSample& sample, bool timed, Options options) {
  TrainingRows rows = TrainingRows::of(sample);
  if (options.without_group)
    rows = rows.where(
        [&](std::size_t i) { return group_of(i, rows.size()) != options.without_group; });
  if (rows.size() == 0) return std::nullopt;
  const std::size_t time_inputs = timed ? replace_times(rows, options.use_times) : 0;
  const std::vector<double>& taus = sample.taus();
  BaselineFit fit;
  fit.predictors_ = rows.columns - time_inputs;
  fit.lines_ = detail::fit_lines(rows, fit.predictors_, taus, sample.options());
  fit.support_ = detail::Support(rows.rows(fit.predictors_));
  fit.least_ = std::ranges::min(rows.y) >= 0 ? 0 : -detail::kLargest;
  if (const std::size_t step = 1 + (rows.size() / kMostRowsForNetwork); step > 1)
    rows = rows.where([step](std::size_t i) { return i % step == 0; });
  if (rows.size() < kLeastRowsForNetwork || rows.columns == 0) return fit;

  // The median shows a bend long before an outer level does.
  std::vector<double> tested = taus;
  std::vector<std::vector<double>> lines = fit.lines_;
  if (!std::ranges::contains(taus, 0.5)) {
    tested.push_back(0.5);
    lines.append_range(detail::fit_lines(rows, fit.predictors_, {0.5}, sample.options()));
  }
  bool bends = false;
  for (std::size_t l = 0; l < tested.size() && !bends; ++l)
    bends = detail::lacks_fit(rows, lines[l], tested[l]);
  if (!bends) return fit;

  const Validation validation(rows, taus);
  Validation::Candidate best{.loss = validation.loss_of(fit.lines_)};
  const auto consider = [&](std::size_t inputs, double margin) {
    Validation::Candidate candidate = validation.best_network(fit.predictors_, inputs);
    if (!(candidate.loss < (1 - margin) * best.loss)) return;
    best = std::move(candidate);
    fit.time_inputs_ = inputs;
  };
  if (fit.predictors_ > 0) consider(0, 0);
  if (time_inputs > 0) consider(time_inputs, kLeastGainOfTime);
  fit.network_ = std::move(best.network);
  if (!fit.linear())
    fit.network_.train(rows.rows(fit.predictors_ + fit.time_inputs_), best.records, kLastRate);
  return fit;
}

std::vector<double> BaselineFit::network_at(std::span<const double> x, double time) const {
  std::vector inputs(std::from_range, x);
  for (std::size_t input = 0; input < time_inputs_; ++input)
    inputs.push_back(time_input(input, time));
  std::vector<double> quantiles(lines_.size());
  const double unused = 0;
  network_.predict(Rows::by_row(inputs, {&unused, 1}), quantiles);
  return quantiles;
}

std::vector<double> BaselineFit::predict(std::span<const double> x, double time) const {
  const double unused = 0;
  const Rows row = Rows::by_row(x, {&unused, 1});
  row.require_predictors(predictors_);
  std::vector<double> quantiles;
  if (linear()) {
    for (const std::vector<double>& line : lines_)
      quantiles.push_back(detail::values_of_line(line, row)[0]);
  } else {
    quantiles = network_at(x, time);
    // The network is constant past its knots; go on with the slope of their last tenth.
    for (std::size_t j = 0; j < predictors_; ++j) {
      const std::vector<double>& knots = network_.knots()[j];
      const double edge = detail::clamp(x[j], knots.front(), knots.back());
      const double step = std::copysign((knots.back() / 10) - (knots.front() / 10), x[j] - edge);
      if (edge == x[j] || step == 0) continue;
      std::vector inside(std::from_range, x);
      inside[j] = edge - step;
      const std::vector<double> at_edge = network_at(x, time);
      const std::vector<double> before = network_at(inside, time);
      const double steps = detail::saturate((x[j] - edge) / step);
      for (std::size_t l = 0; l < quantiles.size(); ++l)
        quantiles[l] = detail::saturate(
            quantiles[l] + detail::saturate(steps * detail::saturate(at_edge[l] - before[l])));
    }
  }
  std::ranges::sort(quantiles);
  for (double& quantile : quantiles) quantile = std::max(quantile, least_) + 0.0;
  return quantiles;
}

}  // namespace tauline
