#include "net/nats_message.h"
#include "net/nats_order.h"

static void only_literal_subjects_are_plain()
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

static void wildcards_are_whole_tokens()
{
    const char *patterns[] = {"a", "*", ">", "a.*.b", "$SRV.*.>"};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        g_assert_true(nats_is_pattern(patterns[i]));
    const char *other[] = {"", "a*", "*a", ">.a", "a.>b", "*.", "* a"};
    for (size_t i = 0; i < G_N_ELEMENTS(other); i++)
        g_assert_false(nats_is_pattern(other[i]));
}

static void a_header_stays_on_its_line()
{
    struct nats_outgoing message = {"a", .headers = (const char *const[]){"K", "v: w", nullptr}};
    g_assert_true(nats_outgoing_check(&message, nullptr));
    g_assert_cmpuint(nats_outgoing_size(&message), ==, sizeof "NATS/1.0\r\nK: v: w\r\n\r\n" - 1);
    message.headers = (const char *const[]){"K", "v\r\nL: w", nullptr};
    g_assert_false(nats_outgoing_check(&message, nullptr));
}

static struct nats_order *add(GQueue *orders, enum nats_verb verb, const char *subject)
{
    struct nats_order *order = nats_order_new(&(struct nats_order){
        verb, .confirm = true, .subjects = (const char *const[]){subject, nullptr}});
    list_append(orders, &order->link, order);
    return order;
}

static void a_refused_publication_puts_earlier_ones_in_doubt()
{
    GQueue orders = G_QUEUE_INIT;
    const struct nats_order *before = add(&orders, NATS_VERB_PUBLISH, "x");
    const struct nats_order *named = add(&orders, NATS_VERB_PUBLISH, "ab");
    const struct nats_order *after = add(&orders, NATS_VERB_PUBLISH, "a");
    g_assert_false(nats_orders_blame(&orders, "Permissions Violation for Publish to \"ab\""));
    g_assert_nonnull(before->refusal);
    g_assert_null(before->refused_subject);
    g_assert_cmpstr(named->refused_subject, ==, "ab");
    g_assert_null(after->refusal);
    nats_orders_clear(&orders);
}

static void a_refused_subscription_is_news_once()
{
    const char *complaint = "Permissions Violation for Subscription to \"b\"";
    GQueue orders = G_QUEUE_INIT;
    const struct nats_order *other = add(&orders, NATS_VERB_SUBSCRIBE, "a");
    const struct nats_order *named = add(&orders, NATS_VERB_SUBSCRIBE, "b");
    g_assert_true(nats_orders_blame(&orders, complaint));
    g_assert_false(nats_orders_blame(&orders, complaint));
    g_assert_null(other->refusal);
    g_assert_cmpstr(named->refusal, ==, complaint);
    nats_orders_clear(&orders);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/nats_order/subjects", only_literal_subjects_are_plain);
    g_test_add_func("/nats_order/patterns", wildcards_are_whole_tokens);
    g_test_add_func("/nats_order/headers", a_header_stays_on_its_line);
    g_test_add_func("/nats_order/publications", a_refused_publication_puts_earlier_ones_in_doubt);
    g_test_add_func("/nats_order/subscriptions", a_refused_subscription_is_news_once);
    return g_test_run();
}
