// The connection, and messages that are not stored.
#include <absl/strings/str_replace.h>
#include <fcntl.h>

#include "backend/cluster/nats.hpp"
#include "util/file.hpp"
#include "util/log.hpp"
#include "util/text.hpp"

namespace tauline::cluster {
namespace {

constexpr std::size_t kRoomForHeaders = 1024;
constexpr std::size_t kLongestCredentials = 16U << 10U;

/// The library's last words on this thread, without the place in its source.
std::string last_error(natsStatus status) {
  natsStatus last = NATS_OK;
  const char* const text = nats_GetLastError(&last);
  std::string_view words = text != nullptr && last == status ? text : "";
  if (const std::size_t end = words.find("): "); words.starts_with('(') && end != words.npos)
    words.remove_prefix(end + 3);
  return printable(words.empty() ? natsStatus_GetText(status) : words);
}

std::string without_secrets(std::string text, const BrokerOptions& options) {
  for (const std::string& url : options.urls) {
    const std::size_t end = url.rfind('@');
    const std::size_t start = url.find("://") < end ? url.find("://") + 3 : 0;
    if (end != url.npos) absl::StrReplaceAll({{url.substr(start, end + 1 - start), ""}}, &text);
  }
  return text;
}

void require(natsStatus status, std::string_view flag, const BrokerOptions& options) {
  if (status != NATS_OK)
    throw std::invalid_argument(
        without_secrets(fmt::format("{}: {}", flag, last_error(status)), options));
}

natsStatus set_credentials(natsOptions* settings, const std::string& path) {
  std::string content(kLongestCredentials, '\0');
  content.resize(File(path, O_RDONLY).read(content));
  const std::string secret(trimmed(content));
  if (secret.find("BEGIN NATS USER JWT") != secret.npos)
    return natsOptions_SetUserCredentialsFromFiles(settings, path.c_str(), nullptr);
  const std::size_t colon = secret.find(':');
  if (colon == secret.npos) return natsOptions_SetToken(settings, secret.c_str());
  return natsOptions_SetUserInfo(settings, secret.substr(0, colon).c_str(),
                                 secret.substr(colon + 1).c_str());
}

void set_security(natsOptions* settings, const BrokerOptions& options) {
  const auto asks_for_tls = [](const std::string& url) { return url.starts_with("tls://"); };
  if (!options.authority.empty() || !options.certificate.empty() ||
      std::ranges::any_of(options.urls, asks_for_tls)) {
    require(natsOptions_SetSecure(settings, true), "--nats", options);
  }
  if (!options.authority.empty()) {
    require(natsOptions_LoadCATrustedCertificates(settings, options.authority.c_str()), "--nats-ca",
            options);
  }
  if (!options.certificate.empty()) {
    require(natsOptions_LoadCertificatesChain(settings, options.certificate.c_str(),
                                              options.private_key.c_str()),
            "--nats-cert", options);
  }
  if (!options.credentials.empty())
    require(set_credentials(settings, options.credentials), "--nats-credentials", options);
}

void on_error(natsConnection* connection, natsSubscription* /*subscription*/, natsStatus status,
              void* /*closure*/) {
  const char* text = nullptr;
  natsConnection_GetLastError(connection, &text);
  log_line("NATS: {}",
           printable(text != nullptr && *text != 0 ? text : natsStatus_GetText(status)));
}

}  // namespace

void check(natsStatus status, std::string_view action, jsErrCode code) {
  if (status == NATS_OK) return;
  std::string words = last_error(status);
  BrokerError::Cause cause = BrokerError::Cause::kOther;
  if (code == JSStreamReplicasNotSupportedErr) cause = BrokerError::Cause::kNotClustered;
  if (code == JSStreamStoreFailedErr && words.find("maximum bytes") != words.npos)
    cause = BrokerError::Cause::kFull;
  if (code == JSClusterNotAvailErr) words = "JetStream has no leader yet";
  if (status == NATS_NO_RESPONDERS) words = "JetStream is off, or has no leader for it";
  throw BrokerError(fmt::format("NATS: cannot {}: {}", action, words), cause);
}

Message message_of(const std::shared_ptr<OwnedMessage>& message) {
  const char* const reply = natsMsg_GetReply(message->get());
  Message found{message,
                {natsMsg_GetData(message->get()),
                 static_cast<std::size_t>(natsMsg_GetDataLength(message->get()))},
                reply == nullptr ? "" : reply,
                {}};
  Owned<jsMsgMetaData, jsMsgMetaData_Destroy> about;
  if (found.reply.starts_with("$JS.ACK.") &&
      natsMsg_GetMetaData(about.out(), message->get()) == NATS_OK) {
    found.place = {about->Sequence.Stream, about->Sequence.Consumer, about->NumPending,
                   about->Timestamp};
  }
  return found;
}

std::optional<Message> Subscription::next(milliseconds timeout) const {
  const auto message = std::make_shared<OwnedMessage>();
  const natsStatus status = natsSubscription_NextMsg(
      message->out(), static_cast<natsSubscription*>(handle_.get()), timeout.count());
  if (status == NATS_TIMEOUT) return std::nullopt;
  check(status, "receive");
  return message_of(message);
}

Broker::Broker(const BrokerOptions& options) : handles_(std::make_shared<Handles>()) {
  Owned<natsOptions, natsOptions_Destroy> settings;
  check(natsOptions_Create(settings.out()), "start");
  std::vector<const char*> urls(options.urls.size());
  std::ranges::transform(options.urls, urls.begin(), &std::string::c_str);
  require(natsOptions_SetServers(settings.get(), urls.data(), static_cast<int>(urls.size())),
          "--nats", options);
  set_security(settings.get(), options);
  natsOptions_SetName(settings.get(), "tauline");
  natsOptions_SetMaxReconnect(settings.get(), -1);
  natsOptions_SetReconnectWait(settings.get(), 250);
  // A server that hangs must be noticed about as soon as one that dies.
  natsOptions_SetPingInterval(settings.get(), kRequestTimeout.count());
  natsOptions_SetWriteDeadline(settings.get(), 5 * kRequestTimeout.count());
  natsOptions_SetSendAsap(settings.get(), true);
  natsOptions_SetErrorHandler(settings.get(), on_error, nullptr);

  if (const natsStatus status = natsConnection_Connect(handles_->connection.out(), settings.get());
      status != NATS_OK) {
    const std::string text =
        without_secrets(fmt::format("NATS: cannot connect to {}: {}", fmt::join(options.urls, ","),
                                    last_error(status)),
                        options);
    const bool refused = status == NATS_CONNECTION_AUTH_FAILED || status == NATS_SSL_ERROR ||
                         status == NATS_SECURE_CONNECTION_WANTED ||
                         status == NATS_SECURE_CONNECTION_REQUIRED || status == NATS_INVALID_ARG;
    if (refused) throw std::runtime_error(text);
    throw BrokerError(text);
  }
  jsOptions jet_stream;
  jsOptions_Init(&jet_stream);
  jet_stream.Wait = kRequestTimeout.count();
  check(
      natsConnection_JetStream(handles_->jet_stream.out(), handles_->connection.get(), &jet_stream),
      "use JetStream");
}

std::size_t Broker::most_bytes() const {
  return std::max(
             static_cast<std::size_t>(natsConnection_GetMaxPayload(handles_->connection.get())),
             2 * kRoomForHeaders) -
         kRoomForHeaders;
}

void Broker::publish(const std::string& subject, std::string_view data,
                     const std::string& reply) const {
  natsConnection* const connection = handles_->connection.get();
  // The library would keep it for later, when it is out of date.
  if (natsConnection_Status(connection) != NATS_CONN_STATUS_CONNECTED)
    throw BrokerError("NATS: the connection is lost");
  const void* const bytes = data.data();
  const int size = static_cast<int>(data.size());
  check(reply.empty() ? natsConnection_Publish(connection, subject.c_str(), bytes, size)
                      : natsConnection_PublishRequest(connection, subject.c_str(), reply.c_str(),
                                                      bytes, size),
        "publish to " + subject);
}

void Broker::flush() const {
  check(natsConnection_FlushTimeout(handles_->connection.get(), kRequestTimeout.count()),
        "reach the server");
}

Subscription Broker::subscribe(const std::string& subject) const {
  natsSubscription* made = nullptr;
  check(natsConnection_SubscribeSync(&made, handles_->connection.get(), subject.c_str()),
        "subscribe to " + subject);
  natsSubscription_SetPendingLimits(made, -1, 1 << 30);
  return Subscription(std::shared_ptr<natsSubscription>(made, natsSubscription_Destroy));
}

}  // namespace tauline::cluster
