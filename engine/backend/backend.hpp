#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "report/dashboard.hpp"
#include "report/reporter.hpp"
#include "tauline/engine.hpp"
#include "tauline/v1/ingest.pb.h"
#include "tauline/v1/prediction.pb.h"
#include "util/durations.hpp"

namespace tauline::backend {

inline constexpr std::size_t kRejectionsInReply = 10;

using FailureHandler = std::function<void(const std::exception_ptr&)>;

struct BackendOptions {
  Model model;
  EngineOptions engine;
  v1::Dialect dialect;
  std::filesystem::path state;      ///< Empty for none.
  std::uint64_t retention = 0;      ///< Bytes of record log.
  std::filesystem::path forecasts;  ///< Empty for none.
  std::filesystem::path save;       ///< Read at the start and written by close(); may be empty.
  std::uint64_t memory = 0;         ///< The budget of the process, in bytes; 0 for the default.
  bool is_partition = false;        ///< Of a cluster: it gets only some of each producer's frames.
};

/// One stream of frames. Once a frame has failed, those queued behind it are dropped.
struct Feed {
  std::string name;
  bool broken = false;  ///< Only the backend reads or sets it.
};

/// Where a server's frames go and its answers come from. Any thread may call it. Callbacks come
/// from the backend's own threads; those of each kind come in order.
class Backend {
 public:
  struct Submission {
    std::shared_ptr<Feed> feed;
    v1::Frame frame;
    /// The frame no longer takes up memory.
    std::function<void()> applied;
    /// The frame is safe, or the reply has an error.
    std::function<void(v1::Reply)> answered;
    /// When the frame arrived, if that was not here and now.
    std::optional<std::int64_t> arrival;
  };
  using ReportHandler = std::function<void(std::optional<report::Report>)>;
  using DashboardHandler = std::function<void(std::optional<v1::Dashboard>)>;
  using PredictionHandler = std::function<void(std::optional<v1::Predictions>)>;

  explicit Backend(const BackendOptions& options);
  Backend(const Backend&) = delete;
  Backend(Backend&&) = delete;
  Backend& operator=(const Backend&) = delete;
  Backend& operator=(Backend&&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] const v1::Welcome& welcome() const { return welcome_; }
  [[nodiscard]] const std::vector<std::string>& key_columns() const { return key_columns_; }
  [[nodiscard]] const std::vector<Input>& inputs() const { return empty_.inputs(); }
  /// Throws InputError if the options do not fit the model.
  [[nodiscard]] QuestionInputs question_inputs(const PredictOptions& options) const;

  /// Call once before submit(), when nothing else can keep the server from starting. Only this may
  /// empty an output file.
  virtual void start() {}
  /// Queues the frame.
  virtual void submit(Submission submission) = 0;
  /// Whether a longer queue would be learned faster.
  [[nodiscard]] virtual bool wants_more() const { return false; }
  /// Why a frame would not be applied soon; empty if it would.
  [[nodiscard]] virtual std::string obstacle() const { return {}; }

  /// Reports on everything submitted so far, but for frames that wait for a stalled output. The
  /// report is empty if the backend has failed, or lacks the memory.
  virtual void report(ReportHandler handler) = 0;
  /// Likewise. The frame must last until then. Throws InputError if it cannot be decoded.
  virtual void predict(const v1::Frame& questions, const PredictOptions& options,
                       PredictionHandler handler) = 0;
  /// Likewise.
  virtual void dashboard(report::DashboardQuery query, DashboardHandler handler) = 0;

  /// The server is stopping: a frame that cannot be taken at once is refused, to be sent again.
  virtual void stop_waiting() {}
  /// Ends the threads once their work is done, and writes a checkpoint. Throws what made the
  /// backend fail, if anything did.
  virtual void close() = 0;

 protected:
  /// Throws InputError.
  [[nodiscard]] Batch decode_questions(const v1::Frame& frame, const PredictOptions& options) const;

 private:
  v1::Welcome welcome_;
  std::vector<std::string> key_columns_;
  Engine empty_;
};

[[nodiscard]] v1::Welcome welcome_to(const Model& model, const v1::Dialect& dialect);
/// Whether the frame only asks how far a file has got.
[[nodiscard]] bool is_position_query(const v1::Frame& frame);
/// What a producer is told about its frame.
[[nodiscard]] v1::Reply reply_to(const Outcome& outcome);

}  // namespace tauline::backend
