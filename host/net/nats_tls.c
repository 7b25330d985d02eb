#include "net/nats_tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "core/error.h"

static void send_records(SSL *tls)
{
    char *records;
    long length = BIO_get_mem_data(SSL_get_wbio(tls), &records);
    if (length > 0)
        stream_write(SSL_get_app_data(tls), g_string_new_len(records, length));
    (void)BIO_reset(SSL_get_wbio(tls));
}

SSL *nats_tls_start(SSL_CTX *context, const char *host, struct stream *stream)
{
    SSL *tls = SSL_new(context);
    SSL_set_app_data(tls, stream);
    SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    SSL_set1_host(tls, host); /* takes an address too */
    if (!g_hostname_is_ip_address(host))
        SSL_set_tlsext_host_name(tls, host);
    SSL_connect(tls);
    send_records(tls);
    return tls;
}

bool nats_tls_read(SSL *tls, const char *records, size_t length, GString *input,
                   struct caucus_error *error)
{
    BIO_write(SSL_get_rbio(tls), records, (int)length);
    ERR_clear_error();
    char clear[SSL3_RT_MAX_PLAIN_LENGTH];
    int result;
    while ((result = SSL_read(tls, clear, sizeof clear)) > 0)
        g_string_append_len(input, clear, result);
    int kind = SSL_get_error(tls, result);
    send_records(tls);
    if (kind == SSL_ERROR_WANT_READ ||
        kind == SSL_ERROR_ZERO_RETURN) /* the stream reports an end */
        return true;
    long verdict = SSL_get_verify_result(tls);
    const char *cause = verdict == X509_V_OK ? ERR_reason_error_string(ERR_peek_error())
                                             : X509_verify_cert_error_string(verdict);
    ERR_clear_error();
    return fail(error, CAUCUS_TLS, "TLS failed: %s", cause ? cause : "no reason given");
}

void nats_tls_write(SSL *tls, GString *data)
{
    SSL_write(tls, data->str, (int)data->len);
    g_string_free(data, TRUE);
    send_records(tls);
}
