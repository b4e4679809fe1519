#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "model/overview.hpp"
#include "model/reporter.hpp"
#include "tauline/engine.hpp"
#include "tauline/v1/ingest.pb.h"
#include "tauline/v1/prediction.pb.h"

namespace tauline::net {

/// Nanoseconds since 1970.
[[nodiscard]] std::int64_t wall_time();

struct StationOptions {
  Model model;
  EngineOptions engine;
  v1::Dialect dialect;
  std::filesystem::path state;      ///< Empty for none.
  std::uint64_t retention = 0;      ///< Bytes of record log.
  std::filesystem::path forecasts;  ///< Empty for none.
  std::filesystem::path save;       ///< Written by close(); empty for none.
};

/// One stream of frames. Once a frame has failed, those queued behind it are dropped.
struct Feed {
  std::string name;
  bool broken = false;  ///< The station's own.
};

/// A live engine with its threads: one applies frames, one waits for the disk, one solves
/// snapshots. Any thread may call it; callbacks come from those three, in order.
class Station {
 public:
  struct Delivery {
    std::shared_ptr<Feed> feed;
    v1::Frame frame;
    /// The frame no longer takes up memory.
    std::function<void()> applied;
    /// The frame is safe, or the reply has an error.
    std::function<void(v1::Reply)> answered;
  };
  using ReportHandler = std::function<void(std::optional<model::Report>)>;
  using DashboardHandler = std::function<void(std::optional<v1::Dashboard>)>;
  using PredictionHandler = std::function<void(std::optional<v1::Predictions>)>;

  /// Recovers the state, if any. `failed` is called once if the station cannot go on.
  Station(const StationOptions& options, std::function<void()> failed);
  Station(const Station&) = delete;
  Station(Station&&) = delete;
  Station& operator=(const Station&) = delete;
  Station& operator=(Station&&) = delete;
  ~Station();

  [[nodiscard]] const v1::Welcome& welcome() const;
  [[nodiscard]] const std::vector<std::string>& key_columns() const;
  [[nodiscard]] const std::vector<Input>& prediction_inputs() const;

  /// Decodes the frame on the caller's thread, and queues it.
  void deliver(Delivery delivery);
  /// Reports on everything delivered so far. The report is empty if the station has failed.
  void report(ReportHandler handler);
  /// Likewise. The frame must last until then. Throws InputError if it cannot be decoded.
  void predict(const v1::Frame& questions, PredictionHandler handler);

  /// Likewise.
  void dashboard(model::DashboardQuery query, DashboardHandler handler);

  /// Ends the threads once their work is done, and writes a checkpoint. Throws what made the
  /// station fail, if anything did.
  void close();

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace tauline::net
