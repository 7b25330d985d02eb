#include "deliberation/scratchpad.h"

#include "core/clock.h"

constexpr char SCOPE[] = "scratchpad";

enum { KEPT_SECONDS = 7 * DAY, SWEEP_SECONDS = HOUR };

bool scratchpad_read(struct agent *agent, const char *job, json_t **text,
                     struct caucus_error *error)
{
    json_auto_t *notes = nullptr;
    bool readable = store_get(agent, SCOPE, job, &notes, error);
    *text = json_incref(json_object_get(notes, "text"));
    return readable;
}

static void *create_sweep_time(void *)
{
    return g_new0(double, 1);
}

static void sweep(struct agent *agent, double now)
{
    static const struct part_type type = {create_sweep_time, g_free};
    double *due = agent_part(agent, &type);
    if (now < *due)
        return;
    *due = now + SWEEP_SECONDS;
    store_forget(agent, SCOPE, (int64_t)now - KEPT_SECONDS);
}

struct store_write *scratchpad_write(struct agent *agent, const char *job, const char *json,
                                     void (*saved)(void *context), void *context,
                                     struct caucus_error *error)
{
    double now = loop_wall(agent->worker->loop);
    sweep(agent, now);
    g_autofree char *notes =
        g_strdup_printf("{\"at\":%" G_GINT64_FORMAT ",\"text\":%s}", (int64_t)now, json);
    return store_set(agent, SCOPE, job, notes, saved, context, error);
}
