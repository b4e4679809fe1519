#include "pipeline/questions.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "formula/key.hpp"
#include "tauline/error.hpp"
#include "util/text.hpp"

namespace tauline {
namespace {

constexpr double kStandIn = 2;  // Every transform takes it.

bool is_required(const Plan& plan, std::size_t input, const PredictOptions& options) {
  const Input& own = plan.inputs[input];
  if (own.kind == Input::Kind::kNumber && own.name == options.curve) return false;
  if (input == plan.time && plan.longest_time_lag.count() > 0) return true;
  for (std::size_t f = 0; f < plan.factors.size(); ++f) {
    if (plan.factor_inputs[f] == input && !plan.factors[f].lagged()) return true;
  }
  return std::ranges::contains(plan.keys, input);
}

/// The plan's inputs in the order of a batch of questions: first the required ones.
std::vector<std::size_t> inputs_in_order(const Plan& plan, const PredictOptions& options) {
  std::vector<std::size_t> order(plan.inputs.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_partition(
      order, [&](std::size_t input) { return is_required(plan, input, options); });
  return order;
}

bool asks_about_all_keys(const Batch& asked, const PredictOptions& options) {
  return !options.curve.empty() && asked.size() == 0 && asked.rejections.empty();
}

}  // namespace

std::optional<std::size_t> term_of_column(const Plan& plan, const std::string& column) {
  for (std::size_t t = 0; t < plan.terms.size(); ++t) {
    const Factor& factor = plan.factors[plan.terms[t][0]];
    const bool number =
        factor.kind == Factor::Kind::kColumn || factor.kind == Factor::Kind::kNumber;
    if (plan.terms[t].size() == 1 && number && !factor.lagged() && factor.column == column)
      return t;
  }
  return std::nullopt;
}

QuestionInputs Questions::inputs(const Plan& plan, const PredictOptions& options) {
  if (options.limit && options.curve.empty()) throw std::invalid_argument("--limit needs --curve");
  if (!options.curve.empty()) {
    if (options.next)
      throw std::invalid_argument("--curve is of the baseline, and excludes --next");
    if (!term_of_column(plan, options.curve))
      throw std::invalid_argument("--curve: " + in_quotes(options.curve) +
                                  " is not a numeric predictor of the model");
  }
  QuestionInputs inputs;
  for (const std::size_t input : inputs_in_order(plan, options))
    (is_required(plan, input, options) ? inputs.required : inputs.optional)
        .push_back(plan.inputs[input]);
  return inputs;
}

std::vector<std::string> Questions::keys(const Pipeline& pipeline, const Batch& asked,
                                         const PredictOptions& options) {
  std::vector<std::string> keys;
  if (asks_about_all_keys(asked, options)) {
    keys.append_range(std::views::keys(pipeline.series()));
    std::ranges::sort(keys);
    return keys;
  }
  const Questions questions(pipeline, asked, options);
  std::string buffer;
  for (Row row = 0; row < asked.size(); ++row)
    keys.emplace_back(key_of(pipeline.plan(), questions.batch(), row, buffer));
  return keys;
}

Questions::Questions(const Pipeline& pipeline, const Batch& asked, const PredictOptions& options)
    : plan_(&pipeline.plan()),
      batch_{.columns = std::vector<Batch::Column>(plan_->inputs.size()),
             .lines = asked.lines,
             .arrival = 0},
      given_(plan_->inputs.size()) {
  const bool all_keys = asks_about_all_keys(asked, options);
  if (all_keys) ask_about(keys(pipeline, asked, options));
  const Batch::Column absent;
  for (const auto [place, input] : std::views::enumerate(inputs_in_order(*plan_, options))) {
    const bool required = is_required(*plan_, input, options);
    if (all_keys && std::ranges::contains(plan_->keys, input)) continue;
    if (all_keys && required) {
      throw InputError("a curve needs the value of " + in_quotes(plan_->inputs[input].name) +
                       " too; ask with a row for each curve");
    }
    take_column(
        input,
        place < std::ssize(asked.columns) ? asked.columns[static_cast<std::size_t>(place)] : absent,
        required);
  }
  Records::check_shape(*plan_, batch_);
}

void Questions::ask_about(const std::vector<std::string>& keys) {
  for (const std::string& key : keys) {
    batch_.lines.push_back(batch_.size() + 1);
    for (const auto [input, value] :
         std::views::zip(plan_->keys, batch_.keep(key) | std::views::split(kKeySeparator)))
      batch_.columns[input].texts.emplace_back(value);
  }
}

void Questions::take_column(std::size_t input, const Batch::Column& column, bool required) {
  Batch::Column& own = batch_.columns[input] = column;
  given_[input].assign(batch_.size(), true);
  if (required) return;
  const bool is_time = plan_->inputs[input].kind == Input::Kind::kTime;
  is_time ? own.times.resize(batch_.size(), Batch::kNoTime)
          : own.numbers.resize(batch_.size(), std::nan(""));
  for (Row row = 0; row < batch_.size(); ++row) {
    const bool unread = is_time ? own.times[row] == Batch::kNoTime : std::isnan(own.numbers[row]);
    if (!unread || !means_missing(own.text(row))) continue;
    given_[input][row] = false;
    is_time ? void(own.times[row] = 0) : void(own.numbers[row] = kStandIn);
  }
}

bool Questions::has_lagged_values(Row row) const {
  for (std::size_t f = 0; f < plan_->factors.size(); ++f) {
    if (plan_->factors[f].lagged() && !has(row, plan_->factor_inputs[f])) return false;
  }
  return true;
}

}  // namespace tauline
