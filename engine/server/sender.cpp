#include "server/sender.hpp"

#include <thread>

#include "formats/limits.hpp"
#include "tauline/error.hpp"
#include "util/log.hpp"
#include "util/text.hpp"
#include "util/unique_name.hpp"
#include "util/wire.hpp"

namespace tauline::server {
namespace {

constexpr std::size_t kMostUnansweredBytes = 3 * formats::kMostGatheredBytes;
constexpr std::size_t kMostUnansweredFrames = 1000;
// Enough for a server that was started a moment before.
constexpr std::chrono::seconds kFirstTimeout(2);
constexpr std::chrono::seconds kLeastSilence(2);

}  // namespace

Sender::Sender(Address address, Security security, Duration timeout, ReplyHandler handler,
               const std::atomic<bool>* stop)
    : address_(std::move(address)),
      security_(std::move(security)),
      timeout_(timeout),
      handler_(std::move(handler)),
      stop_(stop),
      producer_(unique_name()) {
  connect(std::chrono::steady_clock::now() + std::min<Duration>(timeout, kFirstTimeout));
}

void Sender::connect(std::chrono::steady_clock::time_point deadline) {
  for (std::chrono::milliseconds pause(5);;
       pause = std::min(2 * pause, std::chrono::milliseconds(250))) {
    try {
      connection_.emplace(
          address_, security_,
          Connection::Limits{
              std::max<Duration>(deadline - std::chrono::steady_clock::now(), kLeastSilence),
              stop_});
      connection_->write(formats::kMagic);
      v1::Reply reply;
      connection_->read(reply);
      if (!reply.has_welcome()) throw InputError("no welcome");
      welcome_ = reply.welcome();
      written_ = 0;
      connection_->allow_silence(std::max<Duration>(timeout_, kLeastSilence));
      return;
    } catch (const InputError&) {
      throw InputError(address_.text() +
                       " is not the ingest address of a tauline server, or that has no token");
    } catch (const ConnectionLost&) {
      if (std::chrono::steady_clock::now() >= deadline || (stop_ != nullptr && *stop_)) throw;
    }
    std::this_thread::sleep_for(pause);
  }
}

void Sender::send(v1::Frame frame, const std::string& source) {
  frame.set_producer(producer_);
  frame.set_sequence(++sequence_);
  queue(frame, source);
  settle(kMostUnansweredBytes);
}

std::optional<v1::FilePosition> Sender::position_of(const std::string& file) {
  v1::Frame query;
  query.mutable_position()->set_file(file);
  queue(query, {});
  flush();
  return last_reply_.has_position() ? std::optional(last_reply_.position()) : std::nullopt;
}

void Sender::queue(const v1::Frame& frame, const std::string& source) {
  Unanswered& entry = unanswered_.emplace_back(Unanswered{{}, source});
  append_delimited(frame, entry.bytes);
  unanswered_bytes_ += entry.bytes.size();
}

void Sender::settle(std::size_t most_bytes) {
  while (true) {
    Duration silent{};
    try {
      while (written_ < unanswered_.size() || unanswered_bytes_ > most_bytes ||
             unanswered_.size() > kMostUnansweredFrames) {
        if (written_ == unanswered_.size() || connection_->has_input()) {
          take_reply();
        } else {
          connection_->write(unanswered_[written_++].bytes);
        }
      }
      return;
    } catch (const ConnectionLost& lost) {
      log_line("{}; connecting again", lost.what());
      silent = lost.silence();
    }
    try {
      connect(std::chrono::steady_clock::now() + timeout_ - silent);
    } catch (const ConnectionLost& lost) {
      throw ConnectionLost(fmt::format("{}; the last {} of {} frames were not acknowledged",
                                       lost.what(), unanswered_.size(), sequence_));
    }
  }
}

void Sender::take_reply() {
  v1::Reply& reply = last_reply_;
  connection_->read(reply);
  if (reply.retry()) throw ConnectionLost(printable(reply.error()));
  if (!reply.error().empty()) throw InputError(printable(reply.error()));
  if (written_ == 0) throw InputError("the server answered a frame that was not sent");
  handler_(unanswered_.front().source, reply);
  unanswered_bytes_ -= unanswered_.front().bytes.size();
  unanswered_.pop_front();
  --written_;
}

}  // namespace tauline::server
