#include "formula/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "tauline/levels.hpp"
#include "util/durations.hpp"
#include "util/text.hpp"

namespace tauline {
namespace {

void require(bool holds, const std::string& message) {
  if (!holds) throw std::invalid_argument(message);
}

void naming_flag(std::string_view flag, auto check) {
  try {
    check();
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", flag, error.what()));
  }
}

void check_time_flags(Model& model) {
  for (const Duration duration :
       {model.window, model.every, model.half_life, model.expire, model.horizon}) {
    require(duration.count() >= 0 && std::max(duration, model.lateness) <= kLongestDuration,
            "a duration must be from 0 to ten years");
  }
  require(model.half_life_records == 0 ||
              (model.half_life_records >= 1 && model.half_life_records <= 1e18 &&
               model.half_life.count() == 0),
          "--half-life: give a duration, or a count of at least 1 record");
  if (model.window.count() == 0) {
    require(model.every.count() == 0, "--every needs --window");
    require(model.lateness.count() <= 0, "--lateness needs --window");
    model.lateness = {};
    return;
  }
  if (model.every.count() == 0) model.every = model.window;
  require((model.window % model.every).count() == 0,
          fmt::format("--every: {} does not divide the window of {}", format_duration(model.every),
                      format_duration(model.window)));
  require(std::cmp_less_equal(model.window / model.every, kMaxStepsInWindow),
          fmt::format("--every: a window may have at most {} steps", kMaxStepsInWindow));
  if (model.lateness.count() < 0) {
    model.lateness = default_lateness(model);
    model.adaptive_lateness = !model.time.empty();
  }
  require(std::cmp_less_equal(model.lateness / model.every, kMaxStepsInWindow),
          fmt::format("--lateness: the allowance may be at most {} steps", kMaxStepsInWindow));
  require(model.expire.count() == 0 || model.expire >= model.window + model.lateness,
          "--expire: a key must outlive its window and the allowance for late records");
}

std::vector<std::string> flags_of(const Model& model) {
  const auto flag = [](std::string_view name, const auto& value, bool set) {
    return set ? fmt::format("{} {}", name, value) : fmt::format("no {}", name);
  };
  const auto duration = [&flag](std::string_view name, Duration value) {
    return flag(name, format_duration(value), value.count() != 0);
  };
  // Only the columns of a cycle mean something else in another zone.
  const bool cycles =
      std::ranges::any_of(model.x, [](const std::string& term) { return term.contains("cycle("); });
  return {flag("--y", model.y, true),
          flag("--x", fmt::to_string(fmt::join(model.x, ",")), !model.x.empty()),
          flag("--tau", fmt::to_string(fmt::join(model.taus, ",")), true),
          flag("--by", fmt::to_string(fmt::join(model.by, ",")), !model.by.empty()),
          flag("--time", model.time, !model.time.empty()),
          flag("--time-zone", model.time_zone, cycles && !model.time_zone.empty()),
          flag("--weight", model.weight, !model.weight.empty()),
          model.regression.intercept ? "an intercept" : "--no-intercept",
          flag("--ridge", model.regression.ridge, model.regression.ridge > 0),
          duration("--window", model.window),
          duration("--every", model.every),
          duration("--lateness", model.lateness),
          model.half_life_records > 0 ? flag("--half-life", model.half_life_records, true)
                                      : duration("--half-life", model.half_life),
          duration("--expire", model.expire),
          duration("--horizon", model.horizon)};
}

}  // namespace

Duration default_lateness(const Model& model) {
  // Arrival time never runs backwards.
  return model.time.empty() ? Duration() : std::min<Duration>(model.every, std::chrono::minutes(1));
}

Plan::Plan(Model unchecked) : model(std::move(unchecked)) {
  require(!model.y.empty(), "--y: name the response column");
  naming_flag("--tau", [this] { model.taus = checked_levels(model.taus); });
  naming_flag("--ridge", [this] { model.regression.validate(); });
  require(model.regression.intercept || !model.x.empty(), "--no-intercept needs --x");
  require(model.max_keys > 0, "--max-keys must be at least 1");
  require(model.x.size() <= kMaxPredictors,
          fmt::format("--x: {} terms are past the limit of {}", model.x.size(), kMaxPredictors));
  check_time_flags(model);
  require(model.time_zone.empty() || absl::LoadTimeZone(model.time_zone, &zone.emplace()),
          "--time-zone: " + in_quotes(model.time_zone) + " is not known");

  y = input_for(model.y, Input::Kind::kNumber);
  for (const std::string& name : model.by) {
    require(std::ranges::count(model.by, name) == 1, "--by: " + in_quotes(name) + " stands twice");
    keys.push_back(input_for(name, Input::Kind::kText));
  }
  if (!model.time.empty()) time = input_for(model.time, Input::Kind::kTime);
  if (!model.weight.empty()) weight = input_for(model.weight, Input::Kind::kNumber);
  std::size_t width = 0;
  for (const std::string& term : model.x) {
    add_term(term);
    const auto harmonics = [this](std::size_t f) { return factors[f].harmonics; };
    width += std::max<std::size_t>(1, 2 * harmonics(std::ranges::max(terms.back(), {}, harmonics)));
  }
  require(width <= kMaxPredictors,
          fmt::format("--x: {} predictors are past the limit of {}", width, kMaxPredictors));
}

std::size_t Plan::input_for(const std::string& name, Input::Kind kind) {
  require(!name.empty() && is_utf8(name), in_quotes(name) + " is not a column's name");
  const Input input{name, kind};
  const auto place = static_cast<std::size_t>(std::ranges::find(inputs, input) - inputs.begin());
  if (place == inputs.size()) inputs.push_back(input);
  return place;
}

void Plan::add_term(const std::string& text) {
  std::vector<std::size_t>& term = terms.emplace_back();
  for (const Factor& factor : parse_term(text)) {
    term.push_back(static_cast<std::size_t>(std::ranges::find(factors, factor) - factors.begin()));
    if (term.back() < factors.size()) continue;
    factors.push_back(factor);
    longest_lag = std::max(longest_lag, factor.lag);
    longest_time_lag = std::max(longest_time_lag, factor.time_lag);
    require(factor.column != model.y || !factor.lagged() || factor.time_lag >= model.horizon,
            fmt::format("--x: {} is not known a --horizon ahead; lag it by at least {}",
                        in_quotes(factor.name), format_duration(model.horizon)));
    if (factor.period.count() > 0) {
      // "time" stands for the --time column, whatever that is called.
      const bool alias = factor.column == "time" && time;
      factor_inputs.push_back(input_for(alias ? model.time : factor.column, Input::Kind::kTime));
    } else {
      const bool text_wanted = factor.kind == Factor::Kind::kCategory;
      factor_inputs.push_back(
          input_for(factor.column, text_wanted ? Input::Kind::kText : Input::Kind::kNumber));
    }
  }
}

std::string difference(const Model& a, const Model& b) {
  const std::vector<std::string> first = flags_of(a);
  const std::vector<std::string> second = flags_of(b);
  const auto [one, other] = std::ranges::mismatch(first, second);
  return one == first.end() ? "" : printable(fmt::format("one has {}, the other {}", *one, *other));
}

}  // namespace tauline
