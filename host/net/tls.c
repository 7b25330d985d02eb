#include "net/tls.h"

#include <openssl/err.h>

void tls_init()
{
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

X509_STORE *tls_load_trust(const char *ca_file)
{
    X509_STORE *store = X509_STORE_new();
    if (ca_file)
        X509_STORE_load_file(store, ca_file);
    else
        X509_STORE_set_default_paths(store);
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN); /* a private CA need not be a root */
    ERR_clear_error();
    return store;
}

SSL_CTX *tls_client_context(const char *ca_file)
{
    tls_init();
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_cert_store(context, tls_load_trust(ca_file));
    return context;
}
