#include "net/tls.h"

#include <openssl/err.h>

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
