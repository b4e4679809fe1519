#pragma once

#include <boost/asio/ip/udp.hpp>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "server/asio.hpp"

namespace tauline::server {

/// Takes StatsD datagrams, from the networks of an allow-list if there is one.
class StatsdListener {
 public:
  /// Binds at once. Throws std::invalid_argument if an entry is not an address or network, or if
  /// the address is beyond loopback and the list is empty.
  StatsdListener(const asio::any_io_executor& executor, const Address& address,
                 const std::vector<std::string>& allowed);

  [[nodiscard]] Address address() const;
  void start(backend::Backend& backend);
  /// Takes what has already come, and ends once that is applied.
  Task stop();

 private:
  struct Network {
    asio::ip::address_v6::bytes_type start;
    std::size_t bits;
  };

  Task run();
  [[nodiscard]] bool allows(const asio::ip::address& sender) const;
  /// Returns false if no datagram was waiting.
  bool submit_waiting();

  asio::ip::udp::socket socket_;
  std::vector<Network> allowed_;
  backend::Backend* backend_ = nullptr;
  Event changed_;
  std::vector<char> datagram_ = std::vector<char>(1U << 16U);
  std::size_t unanswered_ = 0;
  bool warned_ = false;
};

}  // namespace tauline::server
