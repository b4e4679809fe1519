#pragma once

namespace tauline::cluster {

/// From now on, each TLS client in this process that has set no server name (SNI) sends the host
/// name that it verifies. An IP address is not sent, as RFC 6066 forbids that.
///
/// libnats 3.4 sets no name and does not expose its SSL objects, so this hooks into OpenSSL's
/// creation of contexts.
void send_tls_server_names();

}  // namespace tauline::cluster
