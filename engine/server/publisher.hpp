#pragma once

#include <cstdint>
#include <list>
#include <memory>

#include "backend/backend.hpp"
#include "server/listener.hpp"

namespace tauline::server {

/// Takes snapshots while anyone is listening, one at a time, and keeps only the newest.
class Publisher {
 public:
  struct Publication {
    std::shared_ptr<const report::Report> report;
    std::string bytes;  ///< As on the snapshot socket, if a subscription wanted them.
    std::uint64_t number = 0;
    std::uint64_t solved = 0;  ///< Series solved for this snapshot and all before it.
  };

  /// What a connection keeps alive while it writes a snapshot.
  struct Hold {
    // Those of the publication.
    std::uint64_t number = 0;
    std::uint64_t solved = 0;
    std::size_t series = 0;
    std::size_t bytes = 0;  ///< Publication::bytes, if it writes them.

    static Hold of(const Publication& source, std::size_t series) {
      return {source.number, source.solved, series};
    }
  };

  /// A write to a connection that is under way. If those that have stalled keep too much of old
  /// snapshots in memory, the sessions of the oldest are aborted.
  class Delivery {
   public:
    Delivery(Publisher& publisher, Hold hold, Session& session)
        : publisher_(&publisher),
          place_(publisher.deliveries_.insert(publisher.deliveries_.end(), this)),
          hold_(hold),
          session_(&session) {}
    Delivery(const Delivery&) = delete;
    Delivery(Delivery&&) = delete;
    Delivery& operator=(const Delivery&) = delete;
    Delivery& operator=(Delivery&&) = delete;
    ~Delivery() { publisher_->deliveries_.erase(place_); }

   private:
    friend class Publisher;

    Publisher* publisher_;
    std::list<Delivery*>::iterator place_;
    Hold hold_;
    Session* session_;
    SteadyTime started_ = std::chrono::steady_clock::now();
  };

  /// Asks for a snapshot at once, and keeps them coming for as long as it lives.
  class Subscription {
   public:
    enum class Form : std::uint8_t { kReport, kBytes };
    explicit Subscription(Publisher& publisher, Form form = Form::kReport);
    Subscription(const Subscription&) = delete;
    Subscription(Subscription&&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    Subscription& operator=(Subscription&&) = delete;
    ~Subscription();

    /// The newest snapshot begun since the last call, skipping any between. Null after the last.
    asio::awaitable<std::shared_ptr<const Publication>> next();
    /// In place of next(), for one snapshot only: null if that could not be made.
    asio::awaitable<std::shared_ptr<const Publication>> first();
    /// Returns true once next() would not wait, or false after about 15 seconds.
    asio::awaitable<bool> wait();

   private:
    [[nodiscard]] bool ready() const;

    Publisher* publisher_;
    Form form_;
    std::uint64_t seen_;
  };

  Publisher(const asio::any_io_executor& executor, backend::Backend& backend, Duration interval);

  /// Publishes the last snapshot.
  Task finish();

 private:
  Task run();
  Task publish(bool last);
  void abort_stalled_deliveries();

  asio::any_io_executor executor_;
  backend::Backend* backend_;
  Duration interval_;
  asio::steady_timer timer_;
  Event changed_;
  std::size_t subscribers_ = 0;
  std::size_t wanting_bytes_ = 0;
  std::uint64_t started_ = 0;  // Snapshots begun; the newest finished one is `published_`.
  std::uint64_t published_ = 0;
  std::shared_ptr<const Publication> newest_;
  std::uint64_t solved_ = 0;
  std::list<Delivery*> deliveries_;
  bool wanted_now_ = false;
  bool stopping_ = false;
  bool finished_ = false;
};

}  // namespace tauline::server
