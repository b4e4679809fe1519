#include "formula/records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "estimators/validation.hpp"
#include "tauline/error.hpp"
#include "util/durations.hpp"
#include "util/parallel.hpp"
#include "util/text.hpp"

namespace tauline {

namespace {

std::string no_value(const Input& input, std::string_view text) {
  return fmt::format("{} has no value{}", in_quotes(input.name),
                     text.empty() ? "" : " (" + in_quotes(text) + ")");
}

}  // namespace

void Records::check_shape(const Plan& plan, const Batch& batch) {
  for (std::size_t c = 0; c < plan.inputs.size(); ++c) {
    const auto size = [&](const Batch::Column& column) {
      if (plan.inputs[c].kind == Input::Kind::kNumber) return column.numbers.size();
      return plan.inputs[c].kind == Input::Kind::kText ? column.texts.size() : column.times.size();
    };
    if (c >= batch.columns.size() || size(batch.columns[c]) != batch.size()) {
      throw InputError(fmt::format("the column {} does not have one value for each of {} records",
                                   in_quotes(plan.inputs[c].name), batch.size()));
    }
  }
  if (plan.needs_time() && !plan.time && batch.size() > 0 &&
      !(batch.arrival && *batch.arrival >= 0 && *batch.arrival <= kFarthestTime)) {
    throw InputError(
        "--window, --expire, --horizon, a lag by time and a --half-life in time need --time, "
        "except on a live server or its log");
  }
}

Records::Records(const Plan& plan, const std::vector<bool>& categories, const Batch& batch)
    : lines(batch.lines) {
  y = numbers(plan.inputs[plan.y], batch.columns[plan.y]);
  for (const std::size_t key : plan.keys) texts(plan.inputs[key], batch.columns[key].texts);
  if (plan.time) {
    times = checked_times(plan.inputs[*plan.time], batch.columns[*plan.time]);
  } else if (plan.needs_time()) {
    own_times_.assign(batch.size(), batch.arrival.value_or(0));
    times = own_times_;
  }
  if (plan.weight) weights = numbers(plan.inputs[*plan.weight], batch.columns[*plan.weight]);
  if (batch.multiplicities.size() == batch.size() && batch.size() > 0) {
    auto& product =
        computed_.emplace_back(batch.multiplicities.begin(), batch.multiplicities.end());
    for (std::size_t i = 0; i < weights.size(); ++i) product[i] *= weights[i];
    weights = product;
  }
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0 || (weights[i] >= 1e-30 && weights[i] <= 1e30)) continue;
    reject(i, Reason::kBadWeight,
           fmt::format("the weight {} is not 0 or from 1e-30 to 1e30", weights[i]));
  }
  for (std::size_t f = 0; f < plan.factors.size(); ++f) {
    const Factor& factor = plan.factors[f];
    const Input& input = plan.inputs[plan.factor_inputs[f]];
    const Batch::Column& column = batch.columns[plan.factor_inputs[f]];
    if (factor.kind == Factor::Kind::kCycle) {
      factors.push_back(cycle(plan, factor, input, column));
    } else if (factor.kind == Factor::Kind::kCategory) {
      factors.push_back({{}, texts(input, column.texts)});
    } else if (categories[f]) {
      factors.push_back({{}, texts(input, inferred_labels(input, column))});
    } else {
      const bool bare = factor.kind == Factor::Kind::kColumn;
      factors.push_back({{transformed(factor, numbers(input, column, bare))}, {}});
    }
  }
  good.resize(batch.size());
  std::ranges::iota(good, 0);
  if (!bad_.empty()) std::erase_if(good, [this](Row row) { return bad_[row]; });
}

// Column by column, the places being written to stay in cache; record by record they would not.
Records::Records(std::span<const Part> parts, std::size_t threads) {
  std::size_t size = 0;
  for (const Part& part : parts) size += part.rows.size();
  std::vector<std::function<void()>> moves;
  const auto move = [&](auto& out, auto column_of) {
    out.resize(size);
    moves.emplace_back([parts, to = out.data(), column_of] {
      for (const auto& [records, rows, places] : parts) {
        const auto from = column_of(*records);
        for (std::size_t i = 0; i < rows.size() && !from.empty(); ++i)
          to[places[i]] = from[rows[i]];
      }
    });
    return std::span(std::as_const(out));
  };
  const Records& like = *parts.front().records;
  y = move(computed_.emplace_back(), std::mem_fn(&Records::y));
  lines = move(own_lines_, std::mem_fn(&Records::lines));
  if (!like.times.empty()) times = move(own_times_, std::mem_fn(&Records::times));
  if (std::ranges::any_of(parts, [](const Part& part) { return !part.records->weights.empty(); })) {
    weights = move(computed_.emplace_back(size, 1), std::mem_fn(&Records::weights));
  }
  factors.resize(like.factors.size());
  for (std::size_t f = 0; f < factors.size(); ++f) {
    for (std::size_t p = 0; p < like.factors[f].parts.size(); ++p) {
      factors[f].parts.push_back(move(computed_.emplace_back(), [f, p](const Records& from) {
        return from.factors[f].parts[p];
      }));
    }
    if (like.factors[f].labels.empty()) continue;
    factors[f].labels = move(computed_labels_.emplace_back(),
                             [f](const Records& from) { return from.factors[f].labels; });
  }
  parallel_for(moves.size(), threads, [&moves](std::size_t column) { moves[column](); });
}

void Records::reject(std::size_t row, Reason reason, std::string message) {
  bad_.resize(lines.size());
  if (!bad_[row]) rejections.push_back({lines[row], reason, std::move(message)});
  bad_[row] = true;
}

std::span<const double> Records::numbers(const Input& input, const Batch::Column& column,
                                         bool could_be_category) {
  if (detail::all_finite(column.numbers)) return column.numbers;
  for (std::size_t i = 0; i < column.numbers.size(); ++i) {
    const double value = column.numbers[i];
    if (std::isfinite(value)) continue;
    const std::string_view text = column.text(i);
    if (std::isinf(value) || same_ignoring_case(text, "nan")) {
      reject(i, Reason::kNotFinite, fmt::format("{} is {}", in_quotes(input.name), value));
    } else if (means_missing(text)) {
      reject(i, Reason::kMissingValue, no_value(input, text));
    } else {
      const std::string hint = "; for a category write cat(" + printable(input.name) + ")";
      reject(i, Reason::kNotANumber,
             fmt::format("{} is {}, not a number{}", in_quotes(input.name), in_quotes(text),
                         could_be_category ? hint : ""));
    }
  }
  return column.numbers;
}

std::span<const std::int64_t> Records::checked_times(const Input& input,
                                                     const Batch::Column& column) {
  for (std::size_t i = 0; i < column.times.size(); ++i) {
    if (column.times[i] >= -kFarthestTime && column.times[i] <= kFarthestTime) continue;
    if (column.times[i] == Batch::kNoTime && means_missing(column.text(i))) {
      reject(i, Reason::kMissingValue, no_value(input, column.text(i)));
    } else {
      reject(i, Reason::kBadTime,
             fmt::format("{} is {}, not a time from 1835 to 2104; --time-format sets the spelling",
                         in_quotes(input.name), in_quotes(column.text(i))));
    }
  }
  return column.times;
}

std::span<const std::string_view> Records::texts(const Input& input,
                                                 std::span<const std::string_view> all) {
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].empty()) {
      reject(i, Reason::kMissingValue, no_value(input, {}));
    } else if (all[i].size() > kMaxKeyBytes) {
      reject(i, Reason::kBadText,
             fmt::format("{} is over {} bytes long", in_quotes(input.name), kMaxKeyBytes));
    } else if (!is_ascii(all[i]) && !is_utf8(all[i])) {
      reject(i, Reason::kBadText,
             fmt::format("{} is {}, which is not UTF-8", in_quotes(input.name), in_quotes(all[i])));
    }
  }
  return all;
}

std::span<const std::string_view> Records::inferred_labels(const Input& input,
                                                           const Batch::Column& column) {
  std::vector<std::string_view>& labels = computed_labels_.emplace_back(lines.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const double number = column.numbers[i];
    labels[i] = std::isnan(number) ? column.text(i) : spelled_.emplace_back(number_text(number));
    if (means_missing(labels[i]) || same_ignoring_case(labels[i], "nan")) {
      reject(i, Reason::kMissingValue, no_value(input, labels[i]));
    }
  }
  return labels;
}

std::span<const double> Records::transformed(const Factor& factor, std::span<const double> values) {
  if (factor.transforms.empty()) return values;
  auto& result = computed_.emplace_back(values.begin(), values.end());
  for (const auto& [log, power] : factor.transforms) {
    for (double& value : result) {
      if (log) {
        value = std::log(value);
      } else {
        value = power == 2 ? value * value : std::pow(value, power);
      }
    }
  }
  for (std::size_t i = 0; i < result.size(); ++i) {
    if (std::isfinite(result[i])) continue;
    reject(i, Reason::kNotFinite,
           fmt::format("{} is not finite at {}", in_quotes(factor.name), values[i]));
  }
  return result;
}

Records::FactorValues Records::cycle(const Plan& plan, const Factor& factor, const Input& input,
                                     const Batch::Column& column) {
  const std::int64_t period = factor.period.count();
  period > 0 ? void(checked_times(input, column)) : void(numbers(input, column));
  const std::size_t size = lines.size();
  auto& waves = computed_.emplace_back(2 * factor.harmonics * size);
  // What should be zero must be, or round-off would pass for a predictor.
  const auto snapped = [](double value) { return std::abs(value) < 1e-13 ? 0 : value; };
  for (std::size_t i = 0; i < size; ++i) {
    const auto local = [&] {
      return plan.local_time(std::clamp(column.times[i], -kFarthestTime, kFarthestTime));
    };
    const double turn =
        period > 0 ? static_cast<double>(local() % period) / static_cast<double>(period)
                   : std::fmod(column.numbers[i], factor.numeric_period) / factor.numeric_period;
    const double first_sine = std::sin(2 * std::numbers::pi * turn);
    const double first_cosine = std::cos(2 * std::numbers::pi * turn);
    double sine = first_sine;
    double cosine = first_cosine;
    for (std::size_t k = 0; k < factor.harmonics; ++k) {
      waves[(2 * k * size) + i] = snapped(sine);
      waves[(((2 * k) + 1) * size) + i] = snapped(cosine);
      const double next_sine = (sine * first_cosine) + (cosine * first_sine);
      cosine = (cosine * first_cosine) - (sine * first_sine);
      sine = next_sine;
    }
  }
  FactorValues values;
  for (std::size_t part = 0; part < 2 * factor.harmonics; ++part) {
    values.parts.emplace_back(waves.data() + (part * size), size);
  }
  return values;
}

}  // namespace tauline
