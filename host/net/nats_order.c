#include "net/nats_order.h"

#include <string.h>

#include "core/json.h"

static void append_word(GString *out, const char *word)
{
    if (word)
        g_string_append(g_string_append_c(out, ' '), word);
}

static void append_number(GString *out, size_t number)
{
    json_write_integer(g_string_append_c(out, ' '), (json_int_t)number);
}

static void write_message(GString *out, const char *subject, const struct nats_outgoing *message)
{
    size_t size = nats_outgoing_size(message);
    bool has_headers = size > message->length;
    g_string_append(g_string_append(out, has_headers ? "HPUB " : "PUB "), subject);
    append_word(out, message->reply);
    if (has_headers)
        append_number(out, size - message->length);
    append_number(out, size);
    if (has_headers) {
        g_string_append(out, "\r\nNATS/1.0\r\n");
        for (const char *const *header = message->headers; *header; header += 2)
            g_string_append_printf(out, "%s: %s\r\n", header[0], header[1]);
    }
    g_string_append_len(g_string_append(out, "\r\n"), message->data, (gssize)message->length);
}

void nats_order_write_next(struct nats_order *order, GString *out)
{
    const char *subject = *order->subjects++;
    switch (order->action) {
    case NATS_PUBLISH: write_message(out, subject, &order->message); break;
    case NATS_SUBSCRIBE:
        append_word(g_string_append(out, "SUB"), subject);
        append_word(out, order->queue);
        append_number(out, order->id);
        break;
    case NATS_UNSUBSCRIBE: append_number(g_string_append(out, "UNSUB"), order->id);
    }
    g_string_append(out, "\r\n");
}

struct nats_order *nats_order_copy(const struct nats_order *order)
{
    const struct nats_outgoing *message = &order->message;
    char **subjects = g_strdupv((char **)order->subjects);
    GBytes *data =
        order->shared ? g_bytes_ref(order->shared) : g_bytes_new(message->data, message->length);
    struct nats_order *copy = g_new(struct nats_order, 1);
    *copy = (struct nats_order){
        order->action,
        order->id,
        (const char *const *)subjects,
        g_strdup(order->queue),
        {.reply = g_strdup(message->reply),
         .headers = (const char *const *)g_strdupv((char **)message->headers),
         .data = g_bytes_get_data(data, NULL),
         .length = message->length},
        .shared = data,
        .own_subjects = subjects,
    };
    return copy;
}

void nats_order_free(struct nats_order *copy)
{
    g_strfreev(copy->own_subjects);
    g_free((char *)copy->queue);
    g_free((char *)copy->message.reply);
    g_strfreev((char **)copy->message.headers);
    g_bytes_unref(copy->shared);
    g_free(copy);
}
