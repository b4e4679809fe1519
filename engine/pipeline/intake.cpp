#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "formula/key.hpp"
#include "pipeline/pipeline.hpp"
#include "pipeline/prefetch.hpp"
#include "util/parallel.hpp"
#include "util/text.hpp"

namespace tauline {
namespace {

// The stream's clock only decides when to report, so two records may move it.
constexpr std::int64_t kConfirmations = 2;
constexpr std::size_t kRowsWorthThreads = 512;

constexpr std::size_t kSharesPerThread = 15;
constexpr std::size_t kKeysInCache = 256;
constexpr std::size_t kPrefetchDepth = 5;  // From a series to the page of its sample.

// Fetching a series from memory costs as much as learning some dozen records, so many keys are
// best served by large batches.
constexpr std::size_t kRowsPerKey = 64;
constexpr std::size_t kRowsPerThread = 8192;
constexpr std::size_t kValuesForTwoThreads = 150'000;
constexpr std::size_t kMostValues = 3'200'000;

std::string quoted_key(std::string_view key) {
  std::string text(key);
  std::ranges::replace(text, kKeySeparator, ',');
  return in_quotes(text);
}

void make_room(Forecasts& forecasts, std::size_t rows, std::size_t levels) {
  constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
  forecasts.quantiles.resize(rows * levels, kNone);
  forecasts.means.resize(rows, kNone);
  forecasts.sides.resize(rows);
}

void copy_forecast(const Forecasts& from, std::size_t row, Forecasts& to, std::size_t place,
                   std::size_t levels) {
  for (std::size_t l = 0; l < levels; ++l)
    to.quantiles[(place * levels) + l] = from.quantiles[(row * levels) + l];
  to.means[place] = from.means[row];
  to.sides[place] = from.sides[row];
}

}  // namespace

/// Takes some batches: finds each record's series, and hands every series its records together.
class Pipeline::Intake {
 public:
  Intake(Pipeline& pipeline, std::span<const Batch* const> batches, std::span<Outcome> outcomes)
      : pipeline_(&pipeline),
        plan_(pipeline.plan_.get()),
        pieces_(batches.size()),
        buffers_(std::max<std::size_t>(pipeline.options_.threads, 1)) {
    parallel_for(pieces_.size(), plan_->keys.empty() ? 1 : pipeline.options_.threads,
                 [&](std::size_t p) { prepare(pieces_[p], *batches[p], outcomes[p]); });
  }

  void run() {
    if (pipeline_->queues_pane_updates() && pieces_.size() > 1) pane_updates_.emplace();
    for (Piece& piece : pieces_) {
      reject_unfit(piece);
      if (!plan_->keys.empty() || plan_->needs_time()) {
        route(piece);
        if (plan_->keys.empty()) add_routed();
      } else if (!piece.records->good.empty()) {
        groups_.push_back({series_for(piece, 0), piece.records->good.size(), {}});
        add_piece(piece, piece.records->good);
      }
    }
    add_routed();
    if (pane_updates_) pane_updates_->drain();
    for (Piece& piece : pieces_) {
      if (wants_forecasts()) drop_rejected_forecasts(piece);
      std::ranges::stable_sort(piece.outcome->rejections, {}, &Rejection::line);
    }
  }

 private:
  struct Piece {
    const Batch* batch;
    Outcome* outcome;
    std::optional<Records> records;
    std::vector<Series*> known;  // By row: the series of its key, if that existed at the start.
    std::vector<Row> routed;     // Rows not yet added.
    std::vector<Row> places;     // Of those: first their groups, then their places once sorted.
    std::vector<Row> refused;    // Good rows that no series took.
  };
  struct Group {
    Series* series;
    std::size_t end;  // Of its rows, once they are sorted; until then their number.
    SeriesEvents events;
  };
  struct Origin {
    Piece* piece;
    Row row;
    auto operator<=>(const Origin&) const = default;
  };

  [[nodiscard]] bool wants_forecasts() const {
    return pipeline_->options_.forecasts && !pipeline_->options_.exact;
  }
  [[nodiscard]] std::size_t levels() const { return plan_->model.taus.size(); }
  [[nodiscard]] std::size_t threads_for(std::size_t rows) const {
    return rows < kRowsWorthThreads ? 1 : pipeline_->options_.threads;
  }

  /// All that changes nothing in the pipeline.
  void prepare(Piece& piece, const Batch& batch, Outcome& outcome) const {
    piece.batch = &batch;
    piece.outcome = &outcome;
    piece.records.emplace(*plan_, pipeline_->layout_->categories, batch);
    if (wants_forecasts()) make_room(outcome.forecasts, batch.size(), levels());
    if (plan_->keys.empty()) return;
    piece.known.resize(batch.size());
    std::string room;
    for (const Row row : piece.records->good)
      piece.known[row] = pipeline_->find(key_of(*plan_, batch, row, room));
  }

  void reject(Piece& piece, Rejection rejection) {
    ++pipeline_->counts_.rejected.at(std::to_underlying(rejection.reason));
    piece.outcome->rejections.push_back(std::move(rejection));
  }

  void reject_unfit(Piece& piece) {
    Records& records = *piece.records;
    std::vector<Rejection> bad = piece.batch->rejections;
    std::ranges::move(records.rejections, std::back_inserter(bad));
    if (pipeline_->options_.strict && !bad.empty()) {
      bad = {std::ranges::min(bad, {}, &Rejection::line)};
      std::erase_if(records.good, [&](Row row) { return records.lines[row] > bad[0].line; });
    }
    for (Rejection& rejection : bad) reject(piece, std::move(rejection));
  }

  /// Null if the key is new and there is no room for it.
  Series* series_for(Piece& piece, Row row) {
    if (plan_->keys.empty()) {
      if (!group_sizes_.empty()) return group_sizes_[0].series;
    } else if (piece.known[row] != nullptr &&
               pipeline_->counts_.expired_keys == expired_at_start_) {
      return piece.known[row];
    }
    const std::string_view key = key_of(*plan_, *piece.batch, row, key_);
    if (Series* const found = pipeline_->find(key)) return found;
    if (pipeline_->options_.owns_key && !pipeline_->options_.owns_key(key)) {
      return refuse_key(piece, row, Reason::kWrongPartition, "belongs to another partition");
    }
    if (pipeline_->series_.size() >= plan_->model.max_keys) {
      return refuse_key(piece, row, Reason::kTooManyKeys,
                        fmt::format("is past the limit of {} (--max-keys)", plan_->model.max_keys));
    }
    if (pipeline_->series_.size() >= piece.batch->key_limit && !plan_->keys.empty()) {
      return refuse_key(piece, row, Reason::kTooManyKeys,
                        "is new, and the server's memory is used up (--memory)");
    }
    if (pipeline_->spellings_.add(key)) warn_of_spelling(piece, key);
    const std::string owned(key);
    return &pipeline_->series_.try_emplace(owned, *plan_, *pipeline_->layout_, owned).first->second;
  }

  void warn_of_spelling(Piece& piece, std::string_view key) const {
    const std::string canonical = KeySpellings::canonical(key);
    for (const std::string& known : std::views::keys(pipeline_->series_)) {
      if (KeySpellings::canonical(known) != canonical) continue;
      piece.outcome->notice =
          fmt::format("{} and {} differ only in letter case or Unicode form, but they are two keys",
                      quoted_key(known), quoted_key(key));
    }
  }

  std::nullptr_t refuse_key(Piece& piece, Row row, Reason reason, std::string_view why) {
    const std::string key = quoted_key(key_of(*plan_, *piece.batch, row, key_));
    piece.refused.push_back(row);
    reject(piece, {piece.records->lines[row], reason, fmt::format("the key {} {}", key, why)});
    return nullptr;
  }

  /// Reports and sweeps between the records at which time passes, wherever batches were cut.
  void follow_time(Piece& piece, Row row) {
    Pipeline& pipeline = *pipeline_;
    const std::int64_t before = pipeline.clock_.now();
    const Model& model = plan_->model;
    pipeline.newest_ = piece.records->times[row];
    pipeline.clock_.observe(pipeline.newest_,
                            (plan_->windowed() ? model.every : model.expire / 4).count(),
                            plan_->time ? kConfirmations : 1);
    if (pipeline.clock_.now() == before || !pipeline.time_has_passed()) return;
    add_routed();
    if (pane_updates_) pane_updates_->drain();
    std::ranges::move(pipeline.pass_time(), std::back_inserter(piece.outcome->closed_windows));
  }

  void route(Piece& piece) {
    const bool timed = plan_->windowed() || plan_->model.expire.count() > 0;
    const Clock& clock = pipeline_->clock_;
    piece.routed.reserve(piece.records->good.size());
    piece.places.reserve(piece.records->good.size());
    for (const Row row : piece.records->good) {
      if (timed) follow_time(piece, row);
      Series* const series = series_for(piece, row);
      if (series == nullptr) continue;
      if (timed) series->seen_at = clock.started() ? clock.now() : piece.records->times[row];
      if (series->group >= group_sizes_.size() || group_sizes_[series->group].series != series) {
        series->group = static_cast<std::uint32_t>(group_sizes_.size());
        group_sizes_.push_back({series, 0});
      }
      ++group_sizes_[series->group].rows;
      if (piece.routed.empty()) waiting_.push_back(&piece);
      piece.routed.push_back(row);
      piece.places.push_back(series->group);
    }
  }

  void add_routed() {
    if (waiting_.empty()) return;
    Row size = 0;
    for (auto& [series, rows] : group_sizes_) {
      size += std::exchange(rows, size);
      groups_.push_back({series, size, {}});
    }
    for (Piece* piece : waiting_) {
      for (Row& place : piece->places) place = group_sizes_[place].rows++;
    }
    group_sizes_.clear();
    std::vector<Row> sorted(size);
    if (Piece& first = *waiting_.front(); waiting_.size() == 1) {
      for (std::size_t i = 0; i < size; ++i) sorted[first.places[i]] = first.routed[i];
      add_piece(first, sorted);
    } else {
      std::ranges::iota(sorted, 0);
      add_pieces(sorted);
    }
    for (Piece* piece : std::exchange(waiting_, {})) {
      piece->routed.clear();
      piece->places.clear();
    }
  }

  void add_piece(Piece& piece, std::span<const Row> sorted) {
    add_groups(*piece.records, sorted, piece.outcome->forecasts, *piece.batch);
    piece.outcome->accepted += sorted.size();
    collect_events(sorted.size(), piece, [&piece](Row row) { return Origin{&piece, row}; });
  }

  void add_pieces(std::span<const Row> places) {
    std::vector<Records::Part> parts;
    parts.reserve(waiting_.size());
    for (const Piece* piece : waiting_)
      parts.push_back({&*piece->records, piece->routed, piece->places});
    Forecasts forecasts;
    if (wants_forecasts()) make_room(forecasts, places.size(), levels());
    add_groups(Records(parts, threads_for(places.size())), places, forecasts,
               *waiting_.back()->batch);
    for (Piece* piece : waiting_) {
      piece->outcome->accepted += piece->routed.size();
      for (std::size_t i = 0; wants_forecasts() && i < piece->routed.size(); ++i) {
        copy_forecast(forecasts, piece->places[i], piece->outcome->forecasts, piece->routed[i],
                      levels());
      }
    }
    std::vector<Origin> origins;  // Seldom needed.
    collect_events(places.size(), *waiting_.back(), [&](Row place) {
      if (!origins.empty()) return origins[place];
      origins.resize(places.size());
      for (Piece* piece : waiting_) {
        for (std::size_t i = 0; i < piece->routed.size(); ++i)
          origins[piece->places[i]] = {piece, piece->routed[i]};
      }
      return origins[place];
    });
  }

  void add_groups(const Records& records, std::span<const Row> sorted, Forecasts& forecasts,
                  const Batch& newest) {
    const std::size_t threads = threads_for(sorted.size());
    const std::size_t at_once = 1 + (groups_.size() / (kSharesPerThread * threads));
    parallel_for((groups_.size() + at_once - 1) / at_once, threads,
                 [&](std::size_t share, std::size_t thread) {
                   const BatchContext context{plan_,
                                              pipeline_->layout_.get(),
                                              &pipeline_->options_,
                                              &records,
                                              &buffers_[thread],
                                              wants_forecasts() ? &forecasts : nullptr,
                                              newest.arrival.value_or(Batch::kNoTime),
                                              pane_updates_ ? &*pane_updates_ : nullptr};
                   // Only this thread may look at the series of its share.
                   const std::size_t end = std::min((share + 1) * at_once, groups_.size());
                   for (std::size_t g = share * at_once; g < end; ++g) {
                     const std::size_t horizon =
                         groups_.size() > kKeysInCache ? std::min(kPrefetchDepth, end - g - 1) : 0;
                     for (std::size_t ahead = 1; ahead <= horizon; ++ahead)
                       prefetch(*groups_[g + ahead].series, kPrefetchDepth - ahead);
                     const std::size_t start = g == 0 ? 0 : groups_[g - 1].end;
                     groups_[g].series->add(context, sorted.subspan(start, groups_[g].end - start),
                                            groups_[g].events);
                   }
                 });
  }

  void collect_events(std::size_t accepted, Piece& newest,
                      const std::function<Origin(Row)>& origin_of) {
    std::multimap<Origin, SeriesView> closed;
    for (Group& group : groups_) {
      if (!group.events.notice.empty()) newest.outcome->notice = std::move(group.events.notice);
      accepted -= group.events.rejections.size();
      for (auto& [place, rejection] : group.events.rejections) {
        const auto [piece, row] = origin_of(place);
        --piece->outcome->accepted;
        piece->refused.push_back(row);
        reject(*piece, std::move(rejection));
      }
      for (auto& [place, window] : group.events.closed) {
        closed.emplace(origin_of(place),
                       SeriesView{group.series->identity(), std::move(window), true});
      }
    }
    groups_.clear();
    pipeline_->counts_.accepted += accepted;
    if (accepted > 0) pipeline_->idle_until_ = kNoWindow;
    for (const auto& [origin, view] : closed) {
      origin.piece->outcome->closed_windows.push_back(pipeline_->moment_of({view}));
    }
  }

  void drop_rejected_forecasts(Piece& piece) const {
    Forecasts& forecasts = piece.outcome->forecasts;
    std::ranges::sort(piece.refused);
    std::ranges::set_difference(piece.records->good, piece.refused,
                                std::back_inserter(forecasts.rows));
    for (std::size_t i = 0; i < forecasts.rows.size(); ++i) {
      if (forecasts.rows[i] != i)
        copy_forecast(forecasts, forecasts.rows[i], forecasts, i, levels());
    }
    make_room(forecasts, forecasts.rows.size(), levels());
  }

  struct GroupSize {
    Series* series;
    Row rows;
  };

  Pipeline* pipeline_;
  const Plan* plan_;
  std::uint64_t expired_at_start_ = pipeline_->counts_.expired_keys;
  std::vector<Piece> pieces_;
  std::vector<RunBuffers> buffers_;  // By thread.
  std::vector<Piece*> waiting_;      // Those with routed rows.
  std::vector<GroupSize>
      group_sizes_;  // The groups while they are counted, small enough for the cache.
  std::vector<Group> groups_;
  std::string key_;
  std::optional<SerialQueue> pane_updates_;
};

bool Pipeline::queues_pane_updates() const {
  return plan_->keys.empty() && options_.threads > 1 && !options_.forecasts && !options_.history &&
         !options_.exact;
}

std::size_t Pipeline::preferred_values() const {
  // Under --strict a bad record must stop the batches after it.
  if (options_.strict) return 0;
  if (series_.size() < 2)
    return queues_pane_updates() || (options_.forecasts && options_.threads > 1)
               ? kValuesForTwoThreads
               : 0;
  const std::size_t rows =
      std::max(kRowsPerKey * series_.size(), kRowsPerThread * (options_.threads - 1));
  return std::min(rows * plan_->inputs.size(), kMostValues);
}

std::string Pipeline::observe_types(const Batch& batch) {
  const std::string* const column = types_.observe(*plan_, batch);
  update_layout();
  if (column == nullptr) return {};
  const std::uint64_t earlier = std::exchange(counts_.accepted, 0);
  counts_.rejected[std::to_underlying(Reason::kNotANumber)] += earlier;
  series_.clear();
  spellings_ = {};
  clock_ = {};
  reported_ = swept_ = kNoWindow;
  return fmt::format(
      "{} holds numbers after all; the {} earlier records, which had text there, now count as "
      "rejected",
      in_quotes(*column), earlier);
}

std::vector<Outcome> Pipeline::add(std::span<const Batch* const> batches) {
  for (const Batch* batch : batches) Records::check_shape(*plan_, *batch);
  std::vector<Outcome> outcomes(batches.size());
  for (std::size_t first = 0, count = 0; first < batches.size(); first += count) {
    std::string notice = types_.settled() ? "" : observe_types(*batches[first]);
    count = types_.settled() ? batches.size() - first : 1;
    Intake(*this, batches.subspan(first, count), std::span(outcomes).subspan(first)).run();
    if (!notice.empty()) outcomes[first].notice = std::move(notice);
  }
  return outcomes;
}

}  // namespace tauline
