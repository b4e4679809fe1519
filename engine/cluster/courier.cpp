#include "cluster/courier.hpp"

#include "cluster/names.hpp"
#include "tauline/v1/cluster.pb.h"

namespace tauline::cluster {
namespace {

constexpr std::uint32_t kPiecesInFlight = 8;
constexpr std::chrono::seconds kAbandoned(30);

}  // namespace

void post(const Broker& broker, const std::string& subject,
          const google::protobuf::MessageLite& message, const std::string& reply) {
  const std::string bytes = message.SerializeAsString();
  const std::size_t most = broker.most_bytes();
  v1::Piece piece;
  if (bytes.size() > most) piece.set_message(unique_name());
  for (std::size_t first = 0; !piece.last(); first += most, piece.set_index(piece.index() + 1)) {
    piece.set_data(bytes.substr(first, most));
    piece.set_last(bytes.size() - first <= most);
    broker.publish(subject, piece.SerializeAsString(), reply);
    if ((piece.index() + 1) % kPiecesInFlight == 0) broker.flush();
  }
}

std::optional<std::string> Mailbox::receive(google::protobuf::MessageLite& message,
                                            milliseconds patience) {
  const auto now = SteadyClock::now();
  std::erase_if(partials_,
                [now](const auto& entry) { return now - entry.second.heard > kAbandoned; });
  const std::optional<Message> received = subscription_.next(patience);
  v1::Piece piece;
  if (!received ||
      !piece.ParseFromArray(received->data.data(), static_cast<int>(received->data.size())))
    return std::nullopt;
  Partial& partial = partials_[piece.message()];
  const bool in_order = partial.pieces++ == piece.index();
  partial.bytes += piece.data();
  partial.heard = now;
  if (in_order && !piece.last()) return std::nullopt;
  const bool whole = in_order && message.ParseFromString(partial.bytes);
  partials_.erase(piece.message());
  return whole ? std::optional(received->reply) : std::nullopt;
}

}  // namespace tauline::cluster
