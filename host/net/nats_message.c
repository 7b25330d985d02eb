#include "net/nats_message.h"

#include <stdlib.h>
#include <string.h>

#include <nats/nats.h>

#include "core/error.h"

enum { LONGEST_SUBJECT = 1024 }; /* the server hangs up on a command line of 4 KiB */

const char *nats_header(const struct nats_message *message, const char *name)
{
    const char *value = nullptr;
    natsMsgHeader_Get(message->native, name, &value);
    return value;
}

int nats_header_count(const struct nats_message *message, const char *name)
{
    const char **values = nullptr;
    int count = 0;
    natsMsgHeader_Values(message->native, name, &values, &count);
    free((void *)values);
    return count;
}

bool nats_has_headers(const struct nats_message *message)
{
    const char **names = nullptr;
    int count = 0;
    natsStatus status = natsMsgHeader_Keys(message->native, &names, &count);
    free((void *)names);
    return status != NATS_NOT_FOUND;
}

int nats_status(const struct nats_message *message)
{
    const char *text = message->length ? nullptr : nats_header(message, "Status");
    gint64 status = 0;
    if (text)
        g_ascii_string_to_signed(text, 10, 100, 999, &status, nullptr);
    return (int)status;
}

static size_t token_length(const char *text)
{
    const unsigned char *end = (const unsigned char *)text;
    while (*end > ' ' && *end != 0x7f && *end != '.' && *end != '*' && *end != '>')
        end++;
    return (size_t)((const char *)end - text);
}

static bool is_name(const char *text, bool wildcards)
{
    for (const char *at = text;; at++) {
        bool wild = wildcards && (*at == '*' || (*at == '>' && !at[1]));
        size_t length = wild ? 1 : token_length(at);
        at += length;
        if (length == 0 || *at != '.')
            return length > 0 && !*at && at - text <= LONGEST_SUBJECT;
    }
}

bool nats_is_subject(const char *text)
{
    return is_name(text, false);
}

bool nats_is_pattern(const char *text)
{
    return is_name(text, true);
}

bool nats_is_token(const char *text)
{
    return nats_is_subject(text) && !strchr(text, '.');
}

bool nats_is_plain_subject(const char *text)
{
    return *text != '$' && !g_str_has_prefix(text, "_INBOX.") && nats_is_subject(text);
}

bool nats_is_inbox(const char *text)
{
    return text && (g_str_has_prefix(text, "_INBOX.") || g_str_has_prefix(text, "_R_.")) &&
           nats_is_subject(text);
}

bool nats_outgoing_check(const struct nats_outgoing *message, struct caucus_error *error)
{
    if (!nats_is_subject(message->subject))
        return fail(error, CAUCUS_INVALID, "'%s' is not a NATS subject", message->subject);
    if (message->reply && !nats_is_subject(message->reply))
        return fail(error, CAUCUS_INVALID, "'%s' is not a NATS subject", message->reply);
    for (const char *const *header = message->headers; header && *header; header += 2)
        if (!*header[0] || strpbrk(header[0], ": \t\r\n") || strpbrk(header[1], "\r\n"))
            return fail(error, CAUCUS_INVALID, "the header '%s' does not fit on a line", *header);
    return true;
}

size_t nats_outgoing_size(const struct nats_outgoing *message)
{
    size_t headers = 0;
    for (const char *const *header = message->headers; header && *header; header += 2)
        headers += strlen(header[0]) + strlen(header[1]) + strlen(": \r\n");
    return message->length + (headers ? headers + strlen("NATS/1.0\r\n\r\n") : 0);
}
