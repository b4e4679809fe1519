#pragma once

#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <memory>

#include "server/asio.hpp"

namespace tauline::server {

/// A TCP connection, with or without TLS. It is a stream in Asio's sense.
class Stream {
 public:
  using executor_type = asio::any_io_executor;
  using Tls = asio::ssl::stream<Tcp::socket>;

  /// Plain if `context` is null. With TLS, the caller makes the handshake.
  Stream(Tcp::socket socket, asio::ssl::context* context) : plain_(std::move(socket)) {
    if (context != nullptr) tls_ = std::make_unique<Tls>(std::move(plain_), *context);
  }

  [[nodiscard]] Tcp::socket& socket() { return tls_ ? tls_->next_layer() : plain_; }
  [[nodiscard]] Tls* tls() { return tls_.get(); }
  [[nodiscard]] executor_type get_executor() { return socket().get_executor(); }

  std::size_t read_some(const auto& buffers, ErrorCode& error) {
    return tls_ ? tls_->read_some(buffers, error) : plain_.read_some(buffers, error);
  }
  std::size_t write_some(const auto& buffers, ErrorCode& error) {
    return tls_ ? tls_->write_some(buffers, error) : plain_.write_some(buffers, error);
  }

  template <class Token>
  auto async_read_some(const auto& buffers, Token&& token) {
    return tls_ ? tls_->async_read_some(buffers, std::forward<Token>(token))
                : plain_.async_read_some(buffers, std::forward<Token>(token));
  }
  template <class Token>
  auto async_write_some(const auto& buffers, Token&& token) {
    return tls_ ? tls_->async_write_some(buffers, std::forward<Token>(token))
                : plain_.async_write_some(buffers, std::forward<Token>(token));
  }

 private:
  Tcp::socket plain_;
  std::unique_ptr<Tls> tls_;
};

}  // namespace tauline::server
