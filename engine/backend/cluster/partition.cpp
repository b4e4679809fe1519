#include "backend/cluster/partition.hpp"

#include <bit>

#include "backend/cluster/retry.hpp"
#include "formats/limits.hpp"
#include "formats/splitter.hpp"
#include "tauline/error.hpp"
#include "util/log.hpp"

namespace tauline::cluster {
namespace {

constexpr std::size_t kMostQueuedBytes = 8 * formats::kReadBytes;
constexpr std::size_t kFrameOverheadBytes = 1024;
constexpr std::chrono::seconds kCheckpointInterval(5);
// The pause after a checkpoint is at least this many times its duration, unless the backlog fills.
constexpr int kCheckpointCostRatio = 10;
constexpr std::chrono::seconds kStaleAfter(5);
constexpr std::chrono::seconds kLeavingTimeout(3);

}  // namespace

Partition::Partition(const Cluster& cluster, backend::BackendOptions options, Lease lease,
                     FailureHandler failed)
    : cluster_(&cluster),
      options_(std::move(options)),
      failed_(std::move(failed)),
      number_(lease.partition()),
      epoch_(lease.record().epoch()),
      worker_(lease.record().worker()),
      lease_(std::move(lease)),
      progress_(lease_.record().progress()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::shared_ptr<backend::LocalBackend> Partition::backend() const {
  const std::scoped_lock lock(mutex_);
  return backend_;
}

std::optional<v1::PartitionReport> Partition::report() const {
  v1::PartitionReport report;
  report.set_epoch(epoch_);
  v1::Partition& status = *report.mutable_status();
  status.set_number(number_);
  status.set_worker(worker_);
  const std::scoped_lock lock(mutex_);
  if (!last_contact_) return std::nullopt;
  status.set_stale(*last_contact_ < SteadyClock::now() - kStaleAfter);
  status.set_sequence(progress_.sequence());
  status.set_pending_messages(pending_);
  status.set_lost_messages(progress_.lost_messages());
  status.set_unreadable_messages(progress_.unreadable_messages());
  return report;
}

void Partition::run(const std::stop_token& stop) {
  try {
    repeat_until_stopped(stop, [this] { reader_ ? step() : start(); });
    retry_for(kLeavingTimeout, [this] {
      if (!abandoned_ && unsaved_) checkpoint();
      if (!abandoned_) lease_.update([](v1::Lease& lease) { lease.clear_worker(); });
    });
  } catch (const Fenced&) {
    abandoned_ = true;
  } catch (const BrokerError& error) {
    log_line("partition {} is left at its last checkpoint: {}", number_, error.what());
  } catch (...) {
    failed_(std::current_exception());
  }
  if (abandoned_) log_line("partition {} was taken by another worker", number_);
  // The backend's callbacks refer to this object.
  std::unique_lock lock(mutex_);
  drained_.wait(lock, [this] { return queued_bytes_ == 0; });
  ended_ = true;
}

void Partition::start() {
  if (!broker_) broker_ = cluster_->broker->new_connection();
  const std::string state = lease_.read_checkpoint(*broker_);
  std::optional<storage::StoredState> stored;
  if (!state.empty())
    stored = storage::state_from_bytes(
        state, fmt::format("the checkpoint of partition {}", number_), options_.engine);
  options_.is_partition = true;
  if (!cluster_->config.spread()) {
    options_.engine.owns_key = [own = number_, all = cluster_->config.partitions()](
                                   std::string_view key) { return partition_of(key, all) == own; };
  }
  std::shared_ptr<backend::LocalBackend> backend =
      backend::make_local_backend(options_, failed_, std::move(stored));
  const std::string stream = cluster_->names.records_stream(number_);
  const auto removed = [this, stream](std::uint64_t first, std::uint64_t last) {
    note_loss(
        last - first + 1,
        fmt::format("messages {} to {} were removed from the stream {} before they were applied",
                    first, last, stream));
  };
  const auto replaced = [this, stream] {
    note_loss(1, fmt::format("the stream {} was deleted or rolled back, with any messages that had "
                             "not been applied",
                             stream));
  };
  reader_.emplace(*cluster_, broker_, number_, lease_.record(),
                  StreamReader::LossHandlers{removed, replaced});
  checkpoint_due_ = SteadyClock::now() + kCheckpointInterval;
  const std::scoped_lock lock(mutex_);
  backend_ = std::move(backend);
}

void Partition::step() {
  if (const std::optional<Message> message = reader_->next()) submit(*message);
  {
    std::unique_lock lock(mutex_);
    const std::uint64_t before = progress_.sequence();
    reader_->store_in(progress_);
    unsaved_ = unsaved_ || progress_.sequence() != before;
    pending_ = reader_->pending();
    last_contact_ = reader_->last_contact();
    drained_.wait(lock,
                  [this] { return queued_bytes_ <= kMostQueuedBytes || backend_->wants_more(); });
  }
  if (unsaved_ &&
      (unsaved_bytes_ > cluster_->config.backlog() / 4 || SteadyClock::now() > checkpoint_due_))
    checkpoint();
}

void Partition::submit(const Message& message) {
  const Message::Metadata metadata = message.metadata.value_or(Message::Metadata{});
  const auto feed = std::make_shared<backend::Feed>(
      backend::Feed{fmt::format("partition {}, message {}", number_, metadata.sequence)});
  unsaved_bytes_ += message.data.size();
  const v1::Welcome& welcome = backend_->welcome();
  std::vector<v1::Frame> frames;
  try {
    frames = formats::frames_of(message.data, {welcome.columns().begin(), welcome.columns().end()},
                                cluster_->config.dialect());
  } catch (const InputError& error) {
    return note_unreadable(feed->name, error.what());
  }
  const auto counted = std::make_shared<bool>();
  for (v1::Frame& frame : frames) {
    if (frame.has_text() && !frame.text().has_default_time() && frame.producer().empty())
      frame.mutable_text()->set_default_time(metadata.time);
    const std::size_t bytes = frame.ByteSizeLong() + kFrameOverheadBytes;
    const auto answered = [this, bytes, feed, counted](const v1::Reply& reply) {
      if (!reply.error().empty() && !std::exchange(*counted, true))
        note_unreadable(feed->name, reply.error());
      const std::scoped_lock lock(mutex_);
      queued_bytes_ -= bytes;
      drained_.notify_one();
    };
    {
      const std::scoped_lock lock(mutex_);
      queued_bytes_ += bytes;
    }
    // The broker's clock gives every worker the same time for a record.
    backend_->submit({feed, std::move(frame), [] {}, answered, metadata.time});
  }
}

void Partition::note_unreadable(const std::string& name, const std::string& why) {
  const std::scoped_lock lock(mutex_);
  progress_.set_unreadable_messages(progress_.unreadable_messages() + 1);
  if (std::has_single_bit(progress_.unreadable_messages())) {
    log_line("{}: passed over as unreadable ({} so far): {}", name, progress_.unreadable_messages(),
             why);
  }
}

void Partition::note_loss(std::uint64_t messages, const std::string& what) {
  // Throws Fenced if this worker was paused, and the gap is only the next holder's purge.
  lease_.update([](v1::Lease&) {});
  log_line("RECORDS LOST: {}", what);
  unsaved_ = true;
  const std::scoped_lock lock(mutex_);
  progress_.set_lost_messages(progress_.lost_messages() + messages);
}

void Partition::checkpoint() {
  const auto start = SteadyClock::now();
  std::optional<storage::StoredState> copy = backend_->copy_state().get();
  if (!copy) throw std::runtime_error("the engine has failed");
  const std::string state = storage::state_to_bytes(copy->engine, std::move(copy->header));
  copy.reset();
  std::unique_lock lock(mutex_);
  reader_->store_in(progress_);
  const v1::Progress progress = progress_;
  lock.unlock();
  lease_.write_checkpoint(*broker_, state, progress);
  unsaved_ = false;
  unsaved_bytes_ = 0;
  const auto end = SteadyClock::now();
  checkpoint_due_ =
      end + std::max<Duration>(kCheckpointInterval, kCheckpointCostRatio * (end - start));
  reader_->purge_read_messages();
}

}  // namespace tauline::cluster
