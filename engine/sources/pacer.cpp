#include <chrono>
#include <deque>
#include <thread>

#include "formats/decode.hpp"
#include "sources/source.hpp"
#include "tauline/error.hpp"
#include "util/durations.hpp"

namespace tauline::sources {
namespace {

using Steady = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Seconds kGrain(0.005);  // Records due within this of each other leave together.
// The longest wait for a record whose time no later one confirms.
constexpr Seconds kLongestUnconfirmedWait(10);

/// Hands on text record by record, and binary batches whole, as their times come.
class Pacer : public Source {
 public:
  Pacer(std::unique_ptr<Source> source, const ReadOptions& options, const Control& control)
      : source_(std::move(source)), speed_(options.speed), control_(&control) {
    if (!options.time.empty()) inputs_.push_back({options.time, Input::Kind::kTime});
  }

  std::optional<v1::Frame> next() override {
    if (pieces_.empty()) {
      std::optional<v1::Frame> frame = source_->next();
      if (!frame) return std::nullopt;
      cut(*std::move(frame));
    }
    Piece piece = std::move(pieces_.front());
    pieces_.pop_front();
    while (!control_->stop && Steady::now() - start_ < piece.due) {
      std::this_thread::sleep_for(
          std::min<Seconds>(piece.due - (Steady::now() - start_), Seconds(0.05)));
    }
    return control_->stop ? std::nullopt : std::optional(std::move(piece.frame));
  }

 private:
  struct Piece {
    v1::Frame frame;
    Seconds due;
  };
  struct Stamp {
    std::uint64_t line;
    std::int64_t time;
  };

  [[nodiscard]] std::vector<Stamp> stamps_of(const v1::Frame& frame) const {
    if (inputs_.empty()) {
      if (!frame.has_arrival()) throw InputError("--speed needs --time, or a record log");
      return {{0, std::clamp<std::int64_t>(frame.arrival(), 0, kFarthestTime)}};
    }
    const Batch batch = formats::decode(frame, inputs_);
    std::vector<Stamp> stamps;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const std::int64_t time = batch.columns[0].times[i];
      if (time != Batch::kNoTime) stamps.push_back({batch.lines[i], time});
    }
    return stamps;
  }

  /// The first record's, unless the next two show it to be a stray.
  [[nodiscard]] std::int64_t starting_time(std::span<const Stamp> stamps) const {
    if (stamps.size() < 3) return stamps[0].time;
    const auto [low, high] = std::minmax(stamps[1].time, stamps[2].time);
    const std::int64_t median = std::clamp(stamps[0].time, low, high);
    const Seconds apart = Seconds(Duration(std::abs(median - stamps[0].time))) / speed_;
    return apart < kLongestUnconfirmedWait ? stamps[0].time : median;
  }

  /// A record waits no longer than the one after it, so a stray time holds nothing up.
  Seconds due_of(std::span<const Stamp> stamps) {
    const bool confirmed = stamps.size() > 1 || inputs_.empty();
    const std::int64_t time = std::min(stamps[0].time, stamps[stamps.size() > 1 ? 1 : 0].time);
    if (!first_time_) {
      first_time_ = starting_time(stamps);
      start_ = Steady::now();
    }
    const Seconds due = Seconds(Duration(time - *first_time_)) / speed_;
    return confirmed || due - due_ < kLongestUnconfirmedWait ? std::max(due, due_) : due_;
  }

  void cut(v1::Frame frame) {
    const std::vector<Stamp> stamps = stamps_of(frame);
    const std::string data =
        frame.has_text() ? std::move(*frame.mutable_text()->mutable_data()) : "";
    std::size_t start = 0;
    std::size_t end = 0;
    std::uint64_t line = frame.text().first_line();
    const auto add_piece = [&](std::size_t until) {
      pieces_.push_back({frame, due_});
      if (!frame.has_text()) return;
      pieces_.back().frame.mutable_text()->set_data(data.substr(start, until - start));
      if (frame.has_position())
        pieces_.back().frame.mutable_position()->set_end(frame.position().end() -
                                                         (data.size() - until));
      frame.mutable_text()->set_first_line(line);
      frame.mutable_text()->clear_opens_file();
      frame.mutable_text()->clear_opens_json_file();
      start = until;
    };
    for (std::size_t i = 0; i < stamps.size(); ++i) {
      const Seconds due = due_of(std::span(stamps).subspan(i));
      if (due - due_ < kGrain) continue;
      for (; frame.has_text() && line < stamps[i].line; ++line) end = data.find('\n', end) + 1;
      if (end > start) add_piece(end);
      due_ = due;
    }
    add_piece(data.size());
  }

  std::unique_ptr<Source> source_;
  double speed_;
  const Control* control_;
  std::vector<Input> inputs_;
  std::deque<Piece> pieces_;
  std::optional<std::int64_t> first_time_;
  Steady::time_point start_;
  Seconds due_{};
};

}  // namespace

std::unique_ptr<Source> paced(std::unique_ptr<Source> source, const ReadOptions& options,
                              const Control& control) {
  return std::make_unique<Pacer>(std::move(source), options, control);
}

}  // namespace tauline::sources
