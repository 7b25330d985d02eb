#include <string.h>

#include "net/nats_outbox.h"
#include "net/nats_parser.h"

static void only_literal_subjects_are_plain(void)
{
    const char *plain[] = {"a", "agent-1.votes", "é.ü", "a$", "_INBOXES.a"};
    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++)
        g_assert_true(nats_is_plain_subject(plain[i]));

    g_autofree char *lengthy = g_strnfill(1025, 'a');
    const char *other[] = {"",     "a b", "a\tb", "a\r\nPUB b 0", "a\x7f",    ".a",   "a.",
                           "a..b", "a.*", ">",    "$SYS.a",       "_INBOX.a", lengthy};
    for (size_t i = 0; i < G_N_ELEMENTS(other); i++)
        g_assert_false(nats_is_plain_subject(other[i]));
}

static void wildcards_are_whole_tokens(void)
{
    const char *patterns[] = {"a", "*", ">", "a.*.b", "$SRV.*.>"};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        g_assert_true(nats_is_pattern(patterns[i]));
    const char *other[] = {"", "a*", "*a", ">.a", "a.>b", "*.", "* a"};
    for (size_t i = 0; i < G_N_ELEMENTS(other); i++)
        g_assert_false(nats_is_pattern(other[i]));
}

static void a_header_stays_on_its_line(void)
{
    struct nats_outgoing message = {"a", .headers = (const char *const[]){"K", "v: w", NULL}};
    g_assert_true(nats_outgoing_check(&message, NULL));
    g_assert_cmpuint(nats_outgoing_size(&message), ==, sizeof "NATS/1.0\r\nK: v: w\r\n\r\n" - 1);
    message.headers = (const char *const[]){"K", "v\r\nL: w", NULL};
    g_assert_false(nats_outgoing_check(&message, NULL));
}

static bool describe(void *context, const struct nats_operation *operation,
                     struct caucus_error *error)
{
    (void)error;
    GString *out = context;
    const struct nats_message *message = &operation->message;
    if (operation->verb != NATS_MSG) {
        g_string_append_printf(out, "[%d %s]", operation->verb, operation->text);
        return true;
    }
    g_assert_cmpint(message->data[message->length], ==, 0);
    g_string_append_printf(out, "[%s %zu %s <%s> %d", message->subject, operation->subscription,
                           message->reply ? message->reply : "-", message->data,
                           nats_status(message));
    for (size_t at = 0; at < message->headers_length; at += strlen(message->headers + at) + 1)
        g_string_append_printf(out, " '%s'", message->headers + at);
    g_string_append_c(out, ']');
    return true;
}

static void operations_are_the_same_however_they_are_split(void)
{
    const char *wire = "INFO {\"a\":1} \r\nPING\r\nMSG a.b 7 6\r\nPONG\r\n\r\nMSG a 1 r 0\r\n\r\n"
                       "HMSG a 2 32 32\r\nNATS/1.0 408 Request Timeout\r\n\r\n\r\n"
                       "HMSG a 3 r 33 34\r\nNATS/1.0\r\nA:\r\njunk\r\nB:  c: d \r\n\r\nx\r\n"
                       "HMSG a 4 5 6\r\n\n:a:bx\r\n-ERR 'No'\r\n";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int longest = 1; longest < 300; longest++) {
        g_autoptr(GString) input = g_string_new(NULL), seen = g_string_new(NULL);
        for (const char *at = wire; *at;) {
            size_t length = strnlen(at, (size_t)g_rand_int_range(random, 1, longest + 1));
            g_string_append_len(input, at, (gssize)length);
            at += length;
            g_assert_true(nats_parse(input, describe, seen, NULL));
        }
        g_assert_cmpstr(seen->str, ==,
                        "[0 {\"a\":1}][2 ][a.b 7 - <PONG\r\n> 0][a 1 r <> 0]"
                        "[a 2 - <> 408 'Description' 'Request Timeout']"
                        "[a 3 r <x> 0 'A' '' 'B' 'c: d'][a 4 - <x> 0][4 'No']");
        g_assert_cmpuint(input->len, ==, 0);
    }
}

static void any_headers_leave_the_data_alone(void)
{
    const char *pieces[] = {"NATS/1.0", " ", "503", "\r\n", "\n", ":", "a", "\t"};
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) head = g_string_new(round % 2 ? "NATS/1.0 503" : "");
        for (int left = g_rand_int_range(random, 0, 9); left > 0; left--)
            g_string_append(head, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_autoptr(GString) input = g_string_new(NULL), seen = g_string_new(NULL);
        g_string_printf(input, "HMSG a 1 %zu %zu\r\n%sdata\r\n", head->len, head->len + 4,
                        head->str);
        g_assert_true(nats_parse(input, describe, seen, NULL));
        g_assert_true(g_str_has_prefix(seen->str, "[a 1 - <data> 0"));
    }
}

static void other_protocols_are_refused(void)
{
    g_autofree char *endless = g_strnfill(2 << 20, 'a');
    const char *wires[] = {"HTTP/1.1 400 Bad Request\r\n",
                           "MSG a 1\r\n",
                           "MSG a 1 b c 0\r\n\r\n",
                           "MSG a 1 -1\r\n",
                           "MSG a 1 18446744073709551617\r\n",
                           "MSG a 1 1\r\nabc\r\n",
                           "HMSG a 1 2 1\r\na\r\n",
                           endless};
    for (size_t i = 0; i < G_N_ELEMENTS(wires); i++) {
        g_autoptr(GString) input = g_string_new(wires[i]);
        struct caucus_error error;
        g_assert_false(nats_parse(input, describe, NULL, &error));
        g_assert_cmpint(error.code, ==, CAUCUS_BAD_REPLY);
    }
}

static void publish(struct nats_outbox *outbox, size_t id, const char *data)
{
    nats_outbox_add(outbox,
                    &(struct nats_order){NATS_PUBLISH, id, (const char *const[]){"a", NULL},
                                         .message = {.data = data, .length = strlen(data)}});
}

static void a_complaint_is_about_one_order(void)
{
    struct nats_outbox outbox = {.max_payload = 9};
    publish(&outbox, 0, "x");
    publish(&outbox, 5, "y");
    publish(&outbox, 0, "z");
    g_assert_cmpstr(outbox.output->str, ==,
                    "PUB a 1\r\nx\r\nPING\r\nPUB a 1\r\ny\r\nPING\r\nPUB a 1\r\nz\r\n");
    g_assert_cmpuint(nats_outbox_suspect(&outbox), ==, 0);
    g_assert_false(nats_outbox_pong(&outbox).complete);
    g_assert_cmpuint(nats_outbox_suspect(&outbox), ==, 5);
    g_assert_true(nats_outbox_pong(&outbox).complete);
    g_assert_cmpuint(nats_outbox_suspect(&outbox), ==, 0);
    nats_outbox_clear(&outbox);
}

static void an_early_order_that_proves_too_large_is_not_sent(void)
{
    struct nats_outbox outbox = {0};
    publish(&outbox, 1, "long");
    publish(&outbox, 0, "ok");
    g_assert_null(outbox.output);
    outbox.max_payload = 2;
    nats_outbox_pong(&outbox);
    g_assert_cmpstr(outbox.output->str, ==, "PING\r\nPUB a 2\r\nok\r\n");
    struct nats_receipt receipt = nats_outbox_pong(&outbox);
    g_assert_true(receipt.id == 1 && receipt.too_large);
    nats_outbox_clear(&outbox);
}

static void a_broadcast_is_spelt_as_the_server_takes_it(void)
{
    enum { SIZE = 100000, COUNT = 300 };
    g_autofree char *data = g_strnfill(SIZE, 'x');
    const char *subjects[COUNT + 1] = {0};
    for (int i = 0; i < COUNT; i++)
        subjects[i] = "b";
    struct nats_outbox outbox = {.max_payload = SIZE};
    nats_outbox_add(&outbox, &(struct nats_order){NATS_PUBLISH, 1, subjects,
                                                  .message = {.data = data, .length = SIZE}});
    publish(&outbox, 0, "last");
    g_assert_cmpuint(outbox.output->len, <, 5 << 20);
    do
        g_assert_cmpuint(nats_outbox_suspect(&outbox), ==, 1);
    while (!nats_outbox_pong(&outbox).complete);
    g_assert_cmpuint(outbox.output->len / SIZE, ==, COUNT);
    g_assert_true(g_str_has_suffix(outbox.output->str, "PING\r\nPUB a 4\r\nlast\r\n"));
    nats_outbox_clear(&outbox);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/nats/subjects", only_literal_subjects_are_plain);
    g_test_add_func("/nats/patterns", wildcards_are_whole_tokens);
    g_test_add_func("/nats/headers", a_header_stays_on_its_line);
    g_test_add_func("/nats/parser/splits", operations_are_the_same_however_they_are_split);
    g_test_add_func("/nats/parser/headers", any_headers_leave_the_data_alone);
    g_test_add_func("/nats/parser/others", other_protocols_are_refused);
    g_test_add_func("/nats/outbox/complaints", a_complaint_is_about_one_order);
    g_test_add_func("/nats/outbox/early", an_early_order_that_proves_too_large_is_not_sent);
    g_test_add_func("/nats/outbox/broadcast", a_broadcast_is_spelt_as_the_server_takes_it);
    return g_test_run();
}
