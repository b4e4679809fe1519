#include "server/producer_session.hpp"

#include "formats/limits.hpp"
#include "formats/splitter.hpp"
#include "tauline/error.hpp"
#include "util/log.hpp"
#include "util/wire.hpp"

namespace tauline::server {
namespace {

constexpr std::size_t kMostQueuedBytes = 8 * formats::kReadBytes;
constexpr std::size_t kMostUnanswered = 1024;
constexpr std::size_t kMostUnsentBytes = 1U << 20U;
// While draining, a producer that is silent for this long has nothing more under way.
constexpr std::chrono::milliseconds kQuiet(100);
constexpr std::chrono::seconds kLinger(1);

class ProducerSession : public Session, public std::enable_shared_from_this<ProducerSession> {
 public:
  ProducerSession(Stream connection, backend::Backend& backend)
      : Session(std::move(connection)),
        executor_(socket().get_executor()),
        backend_(&backend),
        splitter_({backend.welcome().columns().begin(), backend.welcome().columns().end()},
                  backend.welcome().dialect()),
        changed_(executor_),
        timer_(executor_) {
    ErrorCode ignored;
    feed_->name = address_of(socket().remote_endpoint(ignored)).text();
    socket().non_blocking(true, ignored);
  }

  Task run() override {
    spawn(executor_, write_replies(shared_from_this()));
    std::string error;
    bool retry = false;
    try {
      co_await read_frames();
    } catch (const InputError& failure) {
      error = failure.what();
    } catch (const std::bad_alloc&) {
      error = "the server is out of memory";
      retry = true;
    }
    // An error comes after the replies to the frames before it.
    while (unanswered_ > 0) co_await changed_.wait();
    if (!error.empty()) {
      v1::Reply reply;
      reply.set_error(error);
      reply.set_retry(retry);
      answer(reply);
    }
    finished_ = true;
    changed_.notify();
    while (writing_) co_await changed_.wait();
    if (broken_) co_await linger();
  }

  void drain() override {
    draining_ = true;
    changed_.notify();
  }

  /// Only until its first byte: a producer of text cannot tell where to resume.
  [[nodiscard]] std::optional<SteadyTime> idle_since() const override { return silent_since_; }

 private:
  /// Sessions share one buffer, so an idle one holds no memory.
  std::string_view read_now(ErrorCode& error) {
    thread_local std::vector<char> buffer(formats::kReadBytes);
    return {buffer.data(), stream().read_some(asio::buffer(buffer), error)};
  }

  /// Returns false if nothing came within `limit`, or if something else happened first.
  asio::awaitable<bool> readable(std::optional<std::chrono::milliseconds> limit) {
    if (!std::exchange(awaiting_input_, true)) {
      socket().async_wait(Tcp::socket::wait_read, [self = shared_from_this()](ErrorCode) {
        self->awaiting_input_ = false;
        self->changed_.notify();
        self->timer_.cancel();
      });
    }
    if (limit) {
      timer_.expires_after(*limit);
      co_await timer_.async_wait(kNoThrow);
    } else {
      co_await changed_.wait();
    }
    co_return !awaiting_input_;
  }

  [[nodiscard]] bool backed_up() const {
    return (queued_bytes_ > kMostQueuedBytes && !backend_->wants_more()) ||
           unanswered_ > kMostUnanswered || outbox_.size() > kMostUnsentBytes;
  }

  Task read_frames() {
    for (bool open = true; open && !broken_;) {
      ErrorCode error;
      const std::string_view bytes = read_now(error);
      if (!bytes.empty()) silent_since_.reset();
      splitter_.push(bytes);
      if (error == asio::error::would_block) {
        if (!draining_) {
          co_await readable(std::nullopt);
        } else {
          open = co_await readable(kQuiet);
        }
        continue;
      }
      // A last line without a line break may be cut short, unless the stream ended cleanly.
      if (error == asio::error::eof) splitter_.close();
      open = !error;
      while (std::optional<v1::Frame> frame = next_frame()) {
        submit(*std::move(frame));
        while (backed_up() && !broken_) co_await changed_.wait();
      }
      co_await asio::post(executor_, asio::use_awaitable);  // Other connections get their turn.
    }
    if (!broken_ && !splitter_.binary() && splitter_.waiting() > 0) {
      log_line("{}: cut off; its last {} bytes were not read", feed_->name, splitter_.waiting());
    }
  }

  std::optional<v1::Frame> next_frame() {
    if (broken_) return std::nullopt;
    std::optional<v1::Frame> frame = splitter_.next();
    if (splitter_.binary() && !std::exchange(welcomed_, true)) {
      v1::Reply reply;
      *reply.mutable_welcome() = backend_->welcome();
      answer(reply);
    }
    return frame;
  }

  void submit(v1::Frame frame) {
    const std::size_t bytes = frame.ByteSizeLong();
    // The backend's threads hold no share of the session: run() waits for their answers instead.
    const auto applied = [this, bytes, executor = executor_] {
      asio::post(executor, [this, bytes] {
        queued_bytes_ -= bytes;
        changed_.notify();
      });
    };
    const auto answered = [this, executor = executor_](v1::Reply reply) {
      asio::post(executor, [this, reply = std::move(reply)]() mutable {
        --unanswered_;
        if (reply.error().empty()) ++frames_;
        reply.set_frames(frames_);
        answer(reply);
      });
    };
    backend_->submit({feed_, std::move(frame), applied, answered});
    queued_bytes_ += bytes;
    ++unanswered_;
  }

  void answer(const v1::Reply& reply) {
    changed_.notify();
    if (broken_) return;
    broken_ = !reply.error().empty();
    if (broken_) log_line("{}: closed: {}", feed_->name, reply.error());
    if (splitter_.binary()) {
      append_delimited(reply, outbox_);
    } else if (broken_) {
      outbox_ = "tauline: " + reply.error() + "\n";
    }
  }

  Task write_replies(std::shared_ptr<ProducerSession> /*keeps this alive*/) {
    while (!finished_ || !outbox_.empty()) {
      if (outbox_.empty()) {
        co_await changed_.wait();
        continue;
      }
      const std::string bytes = std::exchange(outbox_, {});
      co_await asio::async_write(stream(), asio::buffer(bytes), kNoThrow);
      changed_.notify();
    }
    writing_ = false;
    changed_.notify();
  }

  /// Closing with input unread would reset the connection, and the error might never be seen.
  Task linger() {
    ErrorCode error;
    socket().shutdown(Tcp::socket::shutdown_send, error);
    const auto deadline = std::chrono::steady_clock::now() + kLinger;
    while ((!error || error == asio::error::would_block) &&
           std::chrono::steady_clock::now() < deadline) {
      co_await readable(kQuiet);
      read_now(error);
    }
  }

  asio::any_io_executor executor_;
  backend::Backend* backend_;
  std::shared_ptr<backend::Feed> feed_ = std::make_shared<backend::Feed>();
  formats::Splitter splitter_;
  Event changed_;
  asio::steady_timer timer_;
  std::optional<SteadyTime> silent_since_ = std::chrono::steady_clock::now();
  std::string outbox_;
  std::size_t queued_bytes_ = 0;
  std::size_t unanswered_ = 0;
  std::uint64_t frames_ = 0;
  bool awaiting_input_ = false;
  bool welcomed_ = false;
  bool draining_ = false;
  bool broken_ = false;
  bool finished_ = false;
  bool writing_ = true;
};

}  // namespace

std::shared_ptr<Session> make_producer_session(Stream stream, backend::Backend& backend) {
  return std::make_shared<ProducerSession>(std::move(stream), backend);
}

}  // namespace tauline::server
