#include "status/events.h"

#include <pthread.h>
#include <string.h>

#include "core/bounds.h"
#include "core/clock.h"
#include "core/json.h"

enum { KEPT = 50, MESSAGE_BYTES = 600 };

struct event {
    double time;
    enum caucus_level level;
    char agent[MAX_ID_BYTES + 1];
    char message[MESSAGE_BYTES];
};

struct ring {
    struct event events[KEPT];
    uint64_t written;
};

struct events {
    pthread_mutex_t lock;
    struct ring all, problems;
    uint64_t by_level[CAUCUS_ERROR + 1];
};

static void keep(struct ring *ring, const struct caucus_log_record *record)
{
    struct event *event = &ring->events[ring->written++ % KEPT];
    event->time = clock_wall();
    event->level = record->level;
    g_strlcpy(event->agent, record->agent ? record->agent : "", sizeof event->agent);
    g_strlcpy(event->message, record->message, sizeof event->message);
}

static void on_record(void *context, const struct caucus_log_record *record)
{
    struct events *events = context;
    pthread_mutex_lock(&events->lock);
    events->by_level[record->level]++;
    keep(&events->all, record);
    if (record->level >= CAUCUS_WARN)
        keep(&events->problems, record);
    pthread_mutex_unlock(&events->lock);
}

static void release(void *events)
{
    pthread_mutex_destroy(&((struct events *)events)->lock);
    g_free(events);
}

struct events *events_new(struct log *log)
{
    struct events *events = g_new0(struct events, 1);
    pthread_mutex_init(&events->lock, nullptr);
    log_set_tap(log, (struct log_tap){on_record, release, events});
    return events;
}

static json_t *list_ring(const struct ring *ring, const char *search)
{
    json_t *list = json_array();
    for (uint64_t back = 1; back <= MIN(ring->written, KEPT); back++) {
        const struct event *event = &ring->events[(ring->written - back) % KEPT];
        if (!search || strcasestr(event->agent, search) || strcasestr(event->message, search))
            json_array_append_new(list, json_pack("{s:f, s:s, s:s?, s:o}", "time", event->time,
                                                  "level", log_level_names[event->level], "agent",
                                                  *event->agent ? event->agent : nullptr, "message",
                                                  json_lossy_string(event->message)));
    }
    return list;
}

json_t *events_list(struct events *events, const char *search)
{
    pthread_mutex_lock(&events->lock);
    json_t *lists = json_pack("{s:o, s:o}", "all", list_ring(&events->all, search), "problems",
                              list_ring(&events->problems, search));
    pthread_mutex_unlock(&events->lock);
    return lists;
}

void events_describe(struct events *events, struct survey *survey)
{
    static const struct metric records = {"caucus_log_records_total", "Lines logged", "level"};
    pthread_mutex_lock(&events->lock);
    for (int level = CAUCUS_DEBUG; level <= CAUCUS_ERROR; level++)
        survey_counter(survey, &records, log_level_names[level], events->by_level[level]);
    pthread_mutex_unlock(&events->lock);
}
