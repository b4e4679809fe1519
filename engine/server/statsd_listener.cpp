#include "server/statsd_listener.hpp"

#include <absl/strings/numbers.h>

#include "formats/limits.hpp"
#include "util/log.hpp"
#include "util/text.hpp"

namespace tauline::server {
namespace {

using Udp = asio::ip::udp;
constexpr std::size_t kMostFramesInFlight = 64;
constexpr int kReceiveBytes = 8 << 20;  // The kernel grants what its own limit allows.

asio::ip::address_v6 as_v6(const asio::ip::address& address) {
  return address.is_v6() ? address.to_v6() : make_address_v6(asio::ip::v4_mapped, address.to_v4());
}

}  // namespace

StatsdListener::StatsdListener(const asio::any_io_executor& executor, const Address& address,
                               const std::vector<std::string>& allowed) try
    : socket_(executor), changed_(executor) {
  for (const std::string& entry : allowed) {
    const std::size_t slash = entry.find('/');
    ErrorCode error;
    const asio::ip::address start = asio::ip::make_address(entry.substr(0, slash), error);
    const std::size_t most = start.is_v6() ? 128 : 32;
    std::size_t bits = most;
    if (error ||
        (slash != std::string::npos && !absl::SimpleAtoi(entry.substr(slash + 1), &bits)) ||
        bits > most) {
      throw std::invalid_argument("--statsd-allow: " + in_quotes(entry) +
                                  " is not ADDRESS or ADDRESS/BITS");
    }
    allowed_.push_back({as_v6(start).to_bytes(), 128 - most + bits});
  }
  const Udp::endpoint endpoint =
      *Udp::resolver(executor).resolve(address.host, std::to_string(address.port)).begin();
  if (!endpoint.address().is_loopback() && allowed_.empty()) {
    throw std::invalid_argument("--statsd: listening beyond loopback needs --statsd-allow");
  }
  socket_ = Udp::socket(executor, endpoint);
  socket_.set_option(Udp::socket::receive_buffer_size(kReceiveBytes));
  socket_.non_blocking(true);
} catch (const boost::system::system_error& error) {
  throw std::system_error(error.code(), "--statsd: cannot listen on " + address.text());
}

void StatsdListener::start(backend::Backend& backend) {
  backend_ = &backend;
  spawn(socket_.get_executor(), run());
}

Address StatsdListener::address() const {
  return {socket_.local_endpoint().address().to_string(), socket_.local_endpoint().port()};
}

bool StatsdListener::allows(const asio::ip::address& sender) const {
  if (allowed_.empty()) return true;  // The socket is on loopback.
  const auto bytes = as_v6(sender).to_bytes();
  return std::ranges::any_of(allowed_, [&bytes](const Network& network) {
    for (std::size_t bit = 0; bit < network.bits; ++bit) {
      if (((bytes[bit / 8] ^ network.start[bit / 8]) & (0x80U >> (bit % 8))) != 0) return false;
    }
    return true;
  });
}

bool StatsdListener::submit_waiting() {
  v1::Frame frame;
  v1::Text& text = *frame.mutable_text();
  std::string& data = *text.mutable_data();
  std::size_t received = 0;
  for (; data.size() < formats::kReadBytes && received < formats::kReadBytes / 16; ++received) {
    Udp::endpoint sender;
    ErrorCode error;
    const std::size_t size = socket_.receive_from(asio::buffer(datagram_), sender, 0, error);
    if (error) break;
    if (allows(sender.address())) {
      data.append(datagram_.data(), size) += '\n';
    } else if (!std::exchange(warned_, true)) {
      log_line("StatsD from {} is not in --statsd-allow; such datagrams are dropped",
               sender.address().to_string());
    }
  }
  if (data.empty()) return received > 0;
  text.mutable_dialect()->set_format(v1::Dialect::STATSD);
  text.mutable_dialect()->set_measurement(backend_->welcome().dialect().measurement());
  text.set_first_line(1);
  text.set_default_time(wall_time());
  ++unanswered_;
  const auto answered = [this, executor = socket_.get_executor()](const v1::Reply&) {
    asio::post(executor, [this] {
      --unanswered_;
      changed_.notify();
    });
  };
  backend_->submit({std::make_shared<backend::Feed>(backend::Feed{"StatsD"}), std::move(frame),
                    [] {}, answered});
  return true;
}

Task StatsdListener::run() {
  while (socket_.is_open()) {
    if (unanswered_ >= kMostFramesInFlight) {
      co_await changed_.wait();
    } else if (submit_waiting()) {
      co_await asio::post(socket_.get_executor(), asio::use_awaitable);
    } else {
      co_await socket_.async_wait(Udp::socket::wait_read, kNoThrow);
    }
  }
}

Task StatsdListener::stop() {
  for (std::size_t frames = 0; frames < kMostFramesInFlight && submit_waiting();) ++frames;
  socket_.close();
  changed_.notify();
  while (unanswered_ > 0) co_await changed_.wait();
}

}  // namespace tauline::server
