// The arithmetic of QuantileNetwork, in single precision and for each instruction set.
#include "estimators/baseline/network_kernels.hpp"

#include <algorithm>
#include <array>
#include <boost/align/aligned_allocator.hpp>
#include <cmath>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "estimators/baseline/network_kernels.cpp"
#include <hwy/foreach_target.h>

#include "estimators/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {
namespace {

constexpr hn::CappedTag<float, kFloatWidth> kFloatTag;
constexpr std::size_t kFloatLanes = hn::MaxLanes(kFloatTag);
using FloatVector = hn::Vec<decltype(kFloatTag)>;
using Floats = std::vector<float, boost::alignment::aligned_allocator<float, 64>>;

constexpr std::size_t kBatch = 64;
constexpr std::size_t kBlockRows = 4;

constexpr float kWeightDecay = 0.05F;
// Rates relative to the hidden layer's and the shared location's.
constexpr float kEmbeddingRate = 2;
constexpr float kSpreadRate = 0.3F;
constexpr float kLevelRate = 0.2F;

HWY_INLINE FloatVector load_floats(const float* from) { return hn::LoadU(kFloatTag, from); }
HWY_INLINE FloatVector splat(float value) { return hn::Set(kFloatTag, value); }

/// Element (i, k) is at values[i * row_stride + k * column_stride].
struct Strided {
  const float* values;
  std::size_t row_stride;
  std::size_t column_stride;
};

/// out = a * b + bias, where b and out are row after row and `rows` is a multiple of kBlockRows.
/// `bias` is one row, or null.
template <std::size_t kVectors>
HWY_INLINE void multiply_blocks(Strided a, std::size_t rows, std::size_t depth, const float* b,
                                std::size_t columns, const float* bias, float* out) {
  for (std::size_t column = 0; column < columns; column += kVectors * kFloatLanes) {
    for (std::size_t row = 0; row < rows; row += kBlockRows) {
      std::array<FloatVector, kBlockRows * kVectors> sums;
      TAULINE_UNROLL for (std::size_t s = 0; s < sums.size(); ++s) {
        sums[s] =
            bias == nullptr ? splat(0) : load_floats(bias + column + (s % kVectors * kFloatLanes));
      }
      for (std::size_t k = 0; k < depth; ++k) {
        TAULINE_UNROLL for (std::size_t s = 0; s < sums.size(); ++s) {
          const float factor =
              a.values[((row + (s / kVectors)) * a.row_stride) + (k * a.column_stride)];
          sums[s] = hn::MulAdd(
              splat(factor), load_floats(b + (k * columns) + column + (s % kVectors * kFloatLanes)),
              sums[s]);
        }
      }
      TAULINE_UNROLL for (std::size_t s = 0; s < sums.size(); ++s) {
        hn::StoreU(
            sums[s], kFloatTag,
            out + ((row + (s / kVectors)) * columns) + column + (s % kVectors * kFloatLanes));
      }
    }
  }
}

HWY_NOINLINE void multiply(Strided a, std::size_t rows, std::size_t depth, const float* b,
                           std::size_t columns, const float* bias, float* out) {
  columns % (2 * kFloatLanes) == 0 ? multiply_blocks<2>(a, rows, depth, b, columns, bias, out)
                                   : multiply_blocks<1>(a, rows, depth, b, columns, bias, out);
}

/// A batch on its way through the layers.
struct Pass {
  explicit Pass(const NetworkShape& shape)
      : positions(kBatch * shape.knots.size()), outputs(kBatch * shape.outputs) {}

  using Layer = std::array<float, kBatch * kHidden>;
  Floats positions;  // Row after row.
  alignas(64) Layer embedded{};
  alignas(64) Layer first{};   // The embedding, rectified.
  alignas(64) Layer summed{};  // What the hidden layer makes of that.
  alignas(
      64) Layer second{};  // That rectified, plus the embedding: an additive model needs no more.
  Floats outputs;
};

/// Calls `visit` with the offset of the knot below each predictor's value, and the way to the next.
HWY_INLINE void for_each_segment(const NetworkShape& shape, const float* positions, auto visit) {
  for (std::size_t j = 0; j < shape.knots.size(); ++j) {
    const auto knot = static_cast<std::int32_t>(positions[j]);
    visit((shape.first_knot[j] + static_cast<std::size_t>(knot)) * kHidden,
          positions[j] - static_cast<float>(knot));
  }
}

HWY_NOINLINE void forward(const NetworkShape& shape, const float* weights, std::size_t rows,
                          Pass& pass) {
  const float* const hidden = weights + shape.hidden_layer();
  const float* const output = weights + shape.output_layer();
  for (std::size_t i = 0; i < rows; ++i) {
    std::array<FloatVector, kHidden / kFloatLanes> sums;
    TAULINE_UNROLL for (std::size_t v = 0; v < sums.size(); ++v) sums[v] =
        load_floats(hidden - kHidden + (v * kFloatLanes));
    for_each_segment(
        shape, &pass.positions[i * shape.knots.size()], [&](std::size_t at, float share) HWY_ATTR {
          TAULINE_UNROLL for (std::size_t v = 0; v < sums.size(); ++v) {
            const FloatVector low = load_floats(weights + at + (v * kFloatLanes));
            sums[v] += hn::MulAdd(
                splat(share), load_floats(weights + at + kHidden + (v * kFloatLanes)) - low, low);
          }
        });
    TAULINE_UNROLL for (std::size_t v = 0; v < sums.size(); ++v) {
      hn::StoreU(sums[v], kFloatTag, &pass.embedded[(i * kHidden) + (v * kFloatLanes)]);
      hn::StoreU(hn::Max(sums[v], splat(0)), kFloatTag,
                 &pass.first[(i * kHidden) + (v * kFloatLanes)]);
    }
  }
  multiply({pass.first.data(), kHidden, 1}, rows, kHidden, hidden, kHidden,
           hidden + (kHidden * kHidden), pass.summed.data());
  for (std::size_t k = 0; k < rows * kHidden; ++k)
    pass.second[k] = std::max(pass.summed[k], 0.0F) + pass.embedded[k];
  multiply({pass.second.data(), kHidden, 1}, rows, kHidden, output, shape.outputs,
           output + (kHidden * shape.outputs), pass.outputs.data());
}

void evaluate_kernel(const NetworkShape& shape, std::span<const float> weights,
                     std::span<const float> positions, std::size_t count,
                     std::span<double> outputs) {
  const std::size_t size = outputs.size() / count;
  const std::size_t inputs = shape.knots.size();
  Pass pass(shape);
  for (std::size_t first = 0; first < size; first += kBatch) {
    const std::size_t rows = std::min(kBatch, size - first);
    for (std::size_t j = 0; j < inputs; ++j) {
      for (std::size_t i = 0; i < rows; ++i)
        pass.positions[(i * inputs) + j] = positions[(j * size) + first + i];
    }
    forward(shape, weights.data(), (rows + kBlockRows - 1) / kBlockRows * kBlockRows, pass);
    for (std::size_t i = 0; i < rows; ++i)
      std::copy_n(&pass.outputs[i * shape.outputs], count, &outputs[(first + i) * count]);
  }
}

std::vector<float> positions_kernel(const NetworkShape& shape, const Rows& rows) {
  std::vector<float> positions(shape.knots.size() * rows.size());
  std::vector<double> values(rows.size());
  std::vector<double> sums(rows.size());
  for (std::size_t j = 0; j < shape.knots.size(); ++j) {
    // Halves keep every difference finite.
    for (std::size_t i = 0; i < rows.size(); ++i) values[i] = rows.x(i, j) / 2;
    std::ranges::fill(sums, 0);
    const std::vector<double>& knots = shape.knots[j];
    for (std::size_t k = 1; k < knots.size(); ++k) {
      const double low = knots[k - 1] / 2;
      const double inverse_width = saturate(1 / ((knots[k] / 2) - low));
      for (std::size_t i = 0; i < rows.size(); ++i)
        sums[i] += clamp((values[i] - low) * inverse_width, 0.0, 1.0);
    }
    std::ranges::transform(sums, &positions[j * rows.size()],
                           [](double sum) { return static_cast<float>(sum); });
  }
  return positions;
}

/// Adam (Kingma and Ba) on mini-batches. Steps are taken in other coordinates than the weights,
/// which makes the network prefer simple functions: an embedding moves by the differences between
/// its knots, and the levels move mostly together, by a shared location and spread.
class Trainer {
 public:
  Trainer(const NetworkShape& shape, std::span<const float> weights)
      : shape_(&shape),
        weights_(weights.begin(), weights.end()),
        gradient_(weights.size()),
        mean_(weights.size()),
        square_(weights.size()),
        transposed_(std::max(shape.outputs, kHidden) * kHidden),
        taus_(shape.outputs),
        emphasis_(shape.outputs),
        scores_(shape.outputs),
        pass_(shape) {
    for (std::size_t l = 0; l < shape.levels.size(); ++l) {
      taus_[l] = shape.levels[l];
      emphasis_[l] = 1 / std::sqrt(std::max(4 * taus_[l] * (1 - taus_[l]), 1e-3F));
      scores_[l] = normal_score(taus_[l]);
    }
  }

  [[nodiscard]] const Floats& weights() const { return weights_; }

  void step(const TrainingSet& set, std::span<const std::size_t, kBatch> rows, float rate) {
    const std::size_t inputs = shape_->knots.size();
    for (std::size_t i = 0; i < kBatch; ++i)
      std::copy_n(&set.positions[rows[i] * inputs], inputs, &pass_.positions[i * inputs]);
    forward(*shape_, weights_.data(), kBatch, pass_);
    for (std::size_t i = 0; i < kBatch; ++i) {
      float* const outputs = &pass_.outputs[i * shape_->outputs];
      const float response = set.responses[rows[i]];
      const float weight = set.weights[rows[i]];
      for (std::size_t l = 0; l < shape_->outputs; ++l)
        outputs[l] = (static_cast<float>(response < outputs[l]) - taus_[l]) * emphasis_[l] * weight;
    }
    backward();
    to_step_coordinates();
    normalise_gradient();
    from_step_coordinates();
    const float kept = 1 - (rate * kWeightDecay);
    for (std::size_t w = 0; w < weights_.size(); ++w)
      weights_[w] = (kept * weights_[w]) - (rate * gradient_[w]);
  }

 private:
  /// Sets a dense layer's gradient from that of its outputs, and gives that of its inputs.
  void back_through(std::size_t layer, std::size_t columns, const float* inputs,
                    const float* of_outputs, float* of_inputs) {
    float* const gradient = &gradient_[layer];
    multiply({inputs, 1, kHidden}, kHidden, kBatch, of_outputs, columns, nullptr, gradient);
    sum_rows(of_outputs, columns, gradient + (kHidden * columns));
    const std::size_t used = layer == shape_->output_layer() ? shape_->levels.size() : columns;
    for (std::size_t h = 0; h < kHidden; ++h) {
      for (std::size_t c = 0; c < used; ++c)
        transposed_[(c * kHidden) + h] = weights_[layer + (h * columns) + c];
    }
    multiply({of_outputs, columns, 1}, kBatch, used, transposed_.data(), kHidden, nullptr,
             of_inputs);
  }

  static void sum_rows(const float* rows, std::size_t columns, float* sums) {
    for (std::size_t c = 0; c < columns; c += kFloatLanes) {
      FloatVector sum = splat(0);
      for (std::size_t i = 0; i < kBatch; ++i) sum += load_floats(rows + (i * columns) + c);
      hn::StoreU(sum, kFloatTag, sums + c);
    }
  }

  /// From the gradient of the outputs, which has taken their place.
  void backward() {
    alignas(64) Pass::Layer of_second;
    alignas(64) Pass::Layer of_summed;
    alignas(64) Pass::Layer of_embedded;
    back_through(shape_->output_layer(), shape_->outputs, pass_.second.data(), pass_.outputs.data(),
                 of_second.data());
    for (std::size_t k = 0; k < of_summed.size(); ++k)
      of_summed[k] = static_cast<float>(pass_.summed[k] > 0) * of_second[k];
    back_through(shape_->hidden_layer(), kHidden, pass_.first.data(), of_summed.data(),
                 of_embedded.data());
    for (std::size_t k = 0; k < of_embedded.size(); ++k)
      of_embedded[k] = (static_cast<float>(pass_.embedded[k] > 0) * of_embedded[k]) + of_second[k];

    std::fill_n(gradient_.begin(), shape_->hidden_layer(), 0);
    for (std::size_t i = 0; i < kBatch; ++i) {
      for_each_segment(*shape_, &pass_.positions[i * shape_->knots.size()],
                       [&](std::size_t at, float share) HWY_ATTR {
                         TAULINE_UNROLL for (std::size_t h = 0; h < kHidden; h += kFloatLanes) {
                           const FloatVector own = load_floats(&of_embedded[(i * kHidden) + h]);
                           float* const low = &gradient_[at + h];
                           hn::StoreU(hn::MulAdd(splat(1 - share), own, load_floats(low)),
                                      kFloatTag, low);
                           hn::StoreU(hn::MulAdd(splat(share), own, load_floats(low + kHidden)),
                                      kFloatTag, low + kHidden);
                         }
                       });
    }
    sum_rows(of_embedded.data(), kHidden, &gradient_[shape_->hidden_layer() - kHidden]);
  }

  /// Row `to` of the gradient becomes `factor` times itself, plus row `from`.
  HWY_INLINE void add_row(std::size_t from, float factor, std::size_t to) {
    TAULINE_UNROLL for (std::size_t h = 0; h < kHidden; h += kFloatLanes) {
      float* const own = &gradient_[(to * kHidden) + h];
      hn::StoreU(hn::MulAdd(splat(factor), load_floats(own),
                            load_floats(&gradient_[(from * kHidden) + h])),
                 kFloatTag, own);
    }
  }

  // A knot's coordinate is its difference from its neighbour towards the middle one, which is
  // fixed.
  void to_step_coordinates() {
    for (std::size_t j = 0; j < shape_->knots.size(); ++j) {
      const std::size_t first = shape_->first_knot[j];
      const std::size_t last = shape_->first_knot[j + 1] - 1;
      const std::size_t middle = (first + last) / 2;
      for (std::size_t k = first + 1; k < middle; ++k) add_row(k - 1, 1, k);
      for (std::size_t k = last; k > middle + 1; --k) add_row(k, 1, k - 1);
      std::fill_n(&gradient_[middle * kHidden], kHidden, 0);
    }
    for (std::size_t h = 0; h <= kHidden; ++h) {
      float* const row = &gradient_[shape_->output_layer() + (h * shape_->outputs)];
      FloatVector location = splat(0);
      FloatVector spread = splat(0);
      for (std::size_t l = 0; l < shape_->outputs; l += kFloatLanes) {
        location += load_floats(row + l);
        spread = hn::MulAdd(load_floats(row + l), load_floats(&scores_[l]), spread);
      }
      row[shape_->outputs - 2] = hn::GetLane(hn::SumOfLanes(kFloatTag, location));
      row[shape_->outputs - 1] = hn::GetLane(hn::SumOfLanes(kFloatTag, spread));
    }
  }

  void normalise_gradient() {
    constexpr float kMeanKept = 0.9F;
    constexpr float kSquareKept = 0.995F;
    mean_share_ += (1 - kMeanKept) * (1 - mean_share_);
    square_share_ += (1 - kSquareKept) * (1 - square_share_);
    const FloatVector correction = splat(std::sqrt(square_share_) / mean_share_);
    // The floor keeps rarely seen knots from taking full steps. The offset keeps values normal.
    const FloatVector floor = splat(1e-4F * square_share_);
    for (std::size_t w = 0; w < gradient_.size(); w += kFloatLanes) {
      const FloatVector gradient = load_floats(&gradient_[w]) + splat(1e-12F);
      const FloatVector mean =
          hn::MulAdd(splat(kMeanKept), load_floats(&mean_[w]) - gradient, gradient);
      const FloatVector square =
          hn::MulAdd(splat(kSquareKept), load_floats(&square_[w]) - (gradient * gradient),
                     gradient * gradient);
      hn::StoreU(mean, kFloatTag, &mean_[w]);
      hn::StoreU(square, kFloatTag, &square_[w]);
      hn::StoreU(mean * correction * hn::ApproximateReciprocalSqrt(square + floor), kFloatTag,
                 &gradient_[w]);
    }
  }

  void from_step_coordinates() {
    for (std::size_t j = 0; j < shape_->knots.size(); ++j) {
      const std::size_t first = shape_->first_knot[j];
      const std::size_t last = shape_->first_knot[j + 1] - 1;
      const std::size_t middle = (first + last) / 2;
      const float factor =
          kEmbeddingRate / std::sqrt(static_cast<float>(std::max<std::size_t>(last - first, 1)));
      for (std::size_t k = middle; k > first; --k) add_row(k, factor, k - 1);
      for (std::size_t k = middle; k < last; ++k) add_row(k, factor, k + 1);
    }
    for (std::size_t h = 0; h <= kHidden; ++h) {
      float* const row = &gradient_[shape_->output_layer() + (h * shape_->outputs)];
      const float location = row[shape_->outputs - 2];
      const float spread = kSpreadRate * row[shape_->outputs - 1];
      const float own = h == kHidden ? 1 : kLevelRate;
      for (std::size_t l = 0; l < shape_->outputs; l += kFloatLanes)
        hn::StoreU(hn::MulAdd(splat(own), load_floats(row + l),
                              hn::MulAdd(splat(spread), load_floats(&scores_[l]), splat(location))),
                   kFloatTag, row + l);
    }
  }

  const NetworkShape* shape_;
  Floats weights_, gradient_, mean_, square_, transposed_;
  Floats taus_, emphasis_, scores_;  // By output; 0 for those that are no level.
  float mean_share_ = 0;             // This and the next correct the bias of Adam's averages.
  float square_share_ = 0;
  Pass pass_;
};

void train_kernel(const NetworkShape& shape, const TrainingSet& set, std::size_t records,
                  float rate, Random& random, std::span<float> weights) {
  const std::size_t size = set.responses.size();
  std::vector<std::size_t> order(size);
  std::ranges::iota(order, 0);
  Trainer trainer(shape, weights);
  const std::size_t steps = (records + kBatch - 1) / kBatch;
  for (std::size_t step = 0, next = 0; step < steps; ++step) {
    std::array<std::size_t, kBatch> rows{};
    for (std::size_t& row : rows) {  // Each pass over the rows shuffles them as it goes.
      std::swap(order[next], order[next + (((random.next() >> 32U) * (size - next)) >> 32U)]);
      row = order[next];
      next = next + 1 == size ? 0 : next + 1;
    }
    const auto done = static_cast<float>(step);
    constexpr float kWarmUpSteps = 10;
    trainer.step(
        set, rows,
        rate * std::min((done + 1) / kWarmUpSteps, 1 - (done / static_cast<float>(steps))));
  }
  std::ranges::copy(trainer.weights(), weights.begin());
}

}  // namespace
}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauline::detail {
namespace {

HWY_EXPORT(evaluate_kernel);
HWY_EXPORT(positions_kernel);
HWY_EXPORT(train_kernel);

}  // namespace

NetworkShape::NetworkShape(std::span<const std::vector<double>> all_knots,
                           std::span<const double> taus)
    : knots(all_knots), first_knot{0}, levels(taus.begin(), taus.end()) {
  for (const std::vector<double>& own : knots) first_knot.push_back(first_knot.back() + own.size());
  levels.insert(levels.end(), {0.25F, 0.5F, 0.75F});
  outputs = (levels.size() + 2 + kFloatWidth - 1) / kFloatWidth * kFloatWidth;
}

float normal_score(float tau) {
  const float level = std::clamp(tau, 1e-4F, 1 - 1e-4F);
  return 4.91F * (std::pow(level, 0.14F) - std::pow(1 - level, 0.14F));  // Tukey's lambda.
}

std::vector<float> knot_positions(const NetworkShape& shape, const Rows& rows) {
  return HWY_DYNAMIC_DISPATCH(positions_kernel)(shape, rows);
}

void evaluate_network(const NetworkShape& shape, std::span<const float> weights,
                      std::span<const float> positions, std::size_t count,
                      std::span<double> outputs) {
  HWY_DYNAMIC_DISPATCH(evaluate_kernel)(shape, weights, positions, count, outputs);
}

void train_network(const NetworkShape& shape, const TrainingSet& set, std::size_t records,
                   float rate, Random& random, std::span<float> weights) {
  HWY_DYNAMIC_DISPATCH(train_kernel)(shape, set, records, rate, random, weights);
}

}  // namespace tauline::detail
#endif
