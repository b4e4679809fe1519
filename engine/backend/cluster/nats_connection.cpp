// NatsBroker: the connection, and messages that are not stored.
#include <absl/strings/str_replace.h>
#include <fcntl.h>

#include "backend/cluster/nats_broker.hpp"
#include "backend/cluster/tls_server_name.hpp"
#include "util/file.hpp"
#include "util/log.hpp"
#include "util/text.hpp"

namespace tauline::cluster {
namespace {

constexpr milliseconds kRequestTimeout(2000);
constexpr std::size_t kHeaderBytes = 1024;
constexpr std::size_t kLongestCredentials = 16U << 10U;

/// The library's last error message on this thread, without its source location.
std::string last_error(natsStatus status) {
  natsStatus last = NATS_OK;
  const char* const message = nats_GetLastError(&last);
  std::string_view text = message != nullptr && last == status ? message : "";
  if (const std::size_t end = text.find("): "); text.starts_with('(') && end != text.npos)
    text.remove_prefix(end + 3);
  return printable(text.empty() ? natsStatus_GetText(status) : text);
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
  if (secret.contains("BEGIN NATS USER JWT"))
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

class NatsSubscription : public Subscription {
 public:
  NatsSubscription(natsConnection* connection, const std::string& subject) {
    check_nats(natsConnection_SubscribeSync(subscription_.out(), connection, subject.c_str()),
               "subscribe to " + subject);
    natsSubscription_SetPendingLimits(subscription_.get(), -1, 1 << 30);
  }

  std::optional<Message> next(milliseconds timeout) override {
    const auto message = std::make_shared<NatsMessage>();
    const natsStatus status =
        natsSubscription_NextMsg(message->out(), subscription_.get(), timeout.count());
    if (status == NATS_TIMEOUT) return std::nullopt;
    check_nats(status, "receive");
    return to_message(message);
  }

 private:
  NatsHandle<natsSubscription, natsSubscription_Destroy> subscription_;
};

}  // namespace

void check_nats(natsStatus status, std::string_view action, jsErrCode code) {
  if (status == NATS_OK) return;
  std::string text = last_error(status);
  BrokerError::Cause cause = BrokerError::Cause::kOther;
  if (code == JSStreamReplicasNotSupportedErr) cause = BrokerError::Cause::kNotClustered;
  // One code stands for every failure to store; only the text tells a full stream from a bad disk.
  if (code == JSStreamStoreFailedErr && text.contains("maximum bytes"))
    cause = BrokerError::Cause::kFull;
  if (code == JSClusterNotAvailErr) text = "JetStream has no leader yet";
  if (status == NATS_NO_RESPONDERS) text = "JetStream is off, or has no leader for it";
  throw BrokerError(fmt::format("NATS: cannot {}: {}", action, text), cause);
}

Message to_message(const std::shared_ptr<NatsMessage>& message) {
  const char* const reply = natsMsg_GetReply(message->get());
  Message found{message,
                {natsMsg_GetData(message->get()),
                 static_cast<std::size_t>(natsMsg_GetDataLength(message->get()))},
                reply == nullptr ? "" : reply,
                {}};
  NatsHandle<jsMsgMetaData, jsMsgMetaData_Destroy> metadata;
  if (found.reply.starts_with("$JS.ACK.") &&
      natsMsg_GetMetaData(metadata.out(), message->get()) == NATS_OK) {
    found.metadata = {metadata->Sequence.Stream, metadata->Sequence.Consumer, metadata->NumPending,
                      metadata->Timestamp};
  }
  return found;
}

NatsBroker::NatsBroker(const BrokerOptions& options) : options_(options) {
  send_tls_server_names();
  NatsHandle<natsOptions, natsOptions_Destroy> settings;
  check_nats(natsOptions_Create(settings.out()), "start");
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

  if (const natsStatus status = natsConnection_Connect(connection_.out(), settings.get());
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
  check_nats(natsConnection_JetStream(jet_stream_.out(), connection_.get(), &jet_stream),
             "use JetStream");
}

std::shared_ptr<Broker> NatsBroker::new_connection() {
  return std::make_shared<NatsBroker>(options_);
}

std::size_t NatsBroker::max_payload() const {
  return std::max(static_cast<std::size_t>(natsConnection_GetMaxPayload(connection_.get())),
                  2 * kHeaderBytes) -
         kHeaderBytes;
}

void NatsBroker::publish(const std::string& subject, std::string_view data,
                         const std::string& reply) {
  natsConnection* const connection = connection_.get();
  // The library would buffer the message, and send it when it is out of date.
  if (natsConnection_Status(connection) != NATS_CONN_STATUS_CONNECTED)
    throw BrokerError("NATS: the connection is lost");
  const void* const bytes = data.data();
  const int size = static_cast<int>(data.size());
  check_nats(reply.empty() ? natsConnection_Publish(connection, subject.c_str(), bytes, size)
                           : natsConnection_PublishRequest(connection, subject.c_str(),
                                                           reply.c_str(), bytes, size),
             "publish to " + subject);
}

void NatsBroker::flush() {
  check_nats(natsConnection_FlushTimeout(connection_.get(), kRequestTimeout.count()),
             "reach the server");
}

std::unique_ptr<Subscription> NatsBroker::subscribe(const std::string& subject) {
  return std::make_unique<NatsSubscription>(connection_.get(), subject);
}

}  // namespace tauline::cluster
