#include "backend/cluster/tls_server_name.hpp"

#include <openssl/ssl.h>

#include <stdexcept>

namespace tauline::cluster {
namespace {

void name_server_at_handshake(const SSL* connection, int event, int /*result*/) {
  if ((event & SSL_CB_HANDSHAKE_START) == 0 || SSL_is_server(connection) != 0 ||
      SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name) != nullptr)
    return;
  // Only the callback's signature is const; the ClientHello is written after it returns.
  SSL* const client = const_cast<SSL*>(connection);  // NOLINT(*-const-cast)
  // OpenSSL keeps an IP address apart from the host names.
  if (char* const host = X509_VERIFY_PARAM_get0_host(SSL_get0_param(client), 0))
    SSL_ctrl(client, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host);
}

void on_new_tls_context(void* context, void* /*data*/, CRYPTO_EX_DATA* /*all_data*/, int /*index*/,
                        long /*number*/, void* /*pointer*/) {
  SSL_CTX_set_info_callback(static_cast<SSL_CTX*>(context), name_server_at_handshake);
}

}  // namespace

void send_tls_server_names() {
  static const int index = CRYPTO_get_ex_new_index(CRYPTO_EX_INDEX_SSL_CTX, 0, nullptr,
                                                   on_new_tls_context, nullptr, nullptr);
  if (index < 0) throw std::runtime_error("cannot set up OpenSSL");
}

}  // namespace tauline::cluster
