#include "fabric/records.h"

#include "core/clock.h"

#define RECORDS_SUBJECT "TRACE.edges"

enum { BYTE_ORDER_MARK = 0xfeff, DELETE = 0x7f };

const char *const harness_names[] = {"claude", "openclaw", nullptr};

bool is_harness_thread_id(const char *text)
{
    if (!is_tool_call_id(text))
        return false;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar each = g_utf8_get_char(text);
        if (each <= ' ' || each == DELETE || each == BYTE_ORDER_MARK || g_unichar_isspace(each))
            return false;
    }
    return true;
}

/* Takes `fields`. */
static bool publish(struct fabric *fabric, const char *kind, double wall, json_t *fields)
{
    struct random_id id = random_id();
    json_auto_t *record = json_pack("{si ss ss sI ss}", "version", 1, "kind", kind, "record_id",
                                    id.text, "ts", (json_int_t)wall, "agent", fabric->identity->id);
    json_object_update_new(record, fields);
    return fabric_publish_signed(fabric, RECORDS_SUBJECT, record, clock_wall(), id.text);
}

static void count(struct fabric *fabric, bool published)
{
    if (published)
        fabric->records_published++;
    else if (fabric->records_dropped++ == 0 && !fabric->identity)
        log_write(fabric->log, CAUCUS_INFO, nullptr,
                  "no trace records are published, since there is no NATS_CREDS to sign them with");
}

void record_edge(struct fabric *fabric, const struct trace *child, const struct trace *parent,
                 const char *tool_call_id)
{
    count(fabric, fabric->identity &&
                      publish(fabric, "edge", clock_wall(),
                              json_pack("{ss ss? ss ss? sI}", "thread_id", child->thread.text,
                                        "parent_id", parent ? parent->thread.text : nullptr,
                                        "root_id", child->root.text, "tool_call_id", tool_call_id,
                                        "turn_count_hint", parent ? parent->turns : 0)));
}

void record_served(struct fabric *fabric, const struct trace *trace, struct harness harness,
                   double wall, const char *status)
{
    count(fabric, fabric->identity &&
                      publish(fabric, "served", wall,
                              json_pack("{ss ss ss ss ss ss*}", "thread_id", trace->thread.text,
                                        "root_id", trace->root.text, "harness", harness.name,
                                        "harness_thread_id", harness.thread_id, "phase",
                                        status ? "end" : "start", "status", status)));
}
