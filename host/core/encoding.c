#include "core/encoding.h"

#include <string.h>

#include <openssl/rand.h>

static size_t span(const char *text, size_t most, const char signs[2])
{
    size_t i = 0;
    while (i < most && (g_ascii_isalnum(text[i]) || text[i] == signs[0] || text[i] == signs[1]))
        i++;
    return i;
}

size_t base64url_span(const char *text)
{
    return span(text, G_MAXSIZE, "-_");
}

bool base64_is_valid(const char *text, size_t length)
{
    size_t digits = length;
    while (digits > 0 && length - digits < 2 && text[digits - 1] == '=')
        digits--;
    return length % 4 == 0 && span(text, digits, "+/") == digits;
}

char *base64url_encode(const void *data, size_t length)
{
    char *text = g_strdelimit(g_strdelimit(g_base64_encode(data, length), "+", '-'), "/", '_');
    *strchrnul(text, '=') = '\0';
    return text;
}

GBytes *base64url_decode(const char *text, size_t length)
{
    if (length % 4 == 1 || span(text, length, "-_") < length)
        return nullptr;
    g_autofree char *padded =
        g_strdup_printf("%.*s%.*s", (int)length, text, (int)(-length % 4), "==");
    size_t size;
    void *data = g_base64_decode(g_strdelimit(g_strdelimit(padded, "-", '+'), "_", '/'), &size);
    return g_bytes_new_take(data, size);
}

void hex_encode(char *out, const void *data, size_t length)
{
    static const char digits[] = "0123456789abcdef";
    for (const unsigned char *byte = data; length > 0; byte++, length--) {
        *out++ = digits[*byte >> 4];
        *out++ = digits[*byte & 0xf];
    }
    *out = '\0';
}

struct random_id random_id()
{
    struct random_id id;
    unsigned char bytes[sizeof id.text / 2];
    if (RAND_bytes(bytes, sizeof bytes) != 1)
        g_error("the system gives no random numbers");
    hex_encode(id.text, bytes, sizeof bytes);
    return id;
}
