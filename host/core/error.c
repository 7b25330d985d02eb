#include "core/error.h"

#include <stdarg.h>

bool fail(struct caucus_error *error, enum caucus_code code, const char *format, ...)
{
    if (!error)
        return false;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    error->code = code;
    g_strlcpy(error->message, message, sizeof error->message);
    return false;
}

const char *caucus_code_name(enum caucus_code code)
{
    switch (code) {
    case CAUCUS_OK: return "ok";
    case CAUCUS_INVALID: return "invalid";
    case CAUCUS_SCRIPT: return "script";
    case CAUCUS_LIMIT: return "limit";
    case CAUCUS_STORAGE: return "storage";
    case CAUCUS_TIMEOUT: return "timeout";
    case CAUCUS_REFUSED: return "refused";
    case CAUCUS_UNREACHABLE: return "unreachable";
    case CAUCUS_TLS: return "tls";
    case CAUCUS_BAD_REPLY: return "bad_reply";
    case CAUCUS_NOT_FOUND: return "not_found";
    case CAUCUS_DUPLICATE: return "duplicate";
    case CAUCUS_MAYBE_CREATED: return "maybe_created";
    case CAUCUS_TOO_LARGE: return "too_large";
    case CAUCUS_OVERLOADED: return "overloaded";
    case CAUCUS_DENIED: return "denied";
    case CAUCUS_CANCELLED: return "cancelled";
    case CAUCUS_CYCLE: return "cycle";
    case CAUCUS_CIRCUIT_OPEN: return "circuit_open";
    case CAUCUS_FAILED: break;
    }
    return "failed";
}
