/* tls.h: setting up OpenSSL, and whom it trusts. */
#pragma once

#include <openssl/ssl.h>

/* Call before a library first uses OpenSSL. A thread that a silent server holds up may outlive its
 * host, so OpenSSL is asked not to free its tables when the process exits. */
void tls_init();

/* The certificates in `ca_file`, or the system's if it is nullptr. Slow, so keep the result, and
 * end it with X509_STORE_free. A file that holds no certificate trusts nobody. */
X509_STORE *tls_load_trust(const char *ca_file);

/* For clients that check the server against tls_load_trust. End it with SSL_CTX_free. */
SSL_CTX *tls_client_context(const char *ca_file);
