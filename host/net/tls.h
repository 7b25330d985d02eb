/* tls.h: whom to trust. */
#pragma once

#include <openssl/ssl.h>

/* The certificates in `ca_file`, or the system's if it is NULL. Slow, so keep the result, and end
 * it with X509_STORE_free. A file that holds no certificate gives a store that trusts nobody. */
X509_STORE *tls_load_trust(const char *ca_file);

/* For clients that check the server against tls_load_trust. End it with SSL_CTX_free. */
SSL_CTX *tls_client_context(const char *ca_file);
