#include "status/roster.h"

#include <string.h>

#include "core/history.h"
#include "core/json.h"

static json_t *list_handlers(const struct agent *agent)
{
    json_t *names = json_array();
    for (const char *const *name = agent->handlers; *name; name++)
        if (script_has(agent->script, *name))
            json_array_append_new(names, json_string(*name));
    return names;
}

static json_t *describe_deed(const struct survey *survey, const struct deed *deed)
{
    return deed ? json_pack("{s:o, s:f, s:b}", "text", survey_text(survey, deed->text), "time",
                            deed->time, "stuck", deed->bad)
                : json_null();
}

static json_t *make_row(struct survey *survey, struct agent *agent, bool stuck)
{
    struct findings findings = {.work = json_array(), .remarks = json_array()};
    survey_agent(survey, agent, &findings);
    return json_pack("{s:s, s:b, s:b, s:o, s:I, s:o, s:o, s:o, s:o, s:o}", "id", agent->id, "stuck",
                     stuck, "stopping", agent_stopping(agent), "script",
                     json_lossy_string(program_name(agent->program)), "version",
                     (json_int_t)agent->version, "handlers", list_handlers(agent), "reload_error",
                     survey_text(survey, agent->rejection), "remarks", findings.remarks, "work",
                     findings.work, "last", describe_deed(survey, history_deed(agent)));
}

void roster_consider(struct roster *roster, struct survey *survey, struct agent *agent)
{
    if (agent->bare && !agent->rejection) /* such as a service's rule: news only when broken */
        return;
    const struct deed *deed = history_deed(agent);
    struct findings findings = {.stuck = agent->rejection || (deed && deed->bad)};
    survey_agent(survey, agent, &findings);
    roster->total++;
    roster->stuck += findings.stuck;
    if ((roster->only_stuck && !findings.stuck) ||
        (roster->search && !strcasestr(agent->id, roster->search)))
        return;
    unsigned place = roster->matching++;
    if (place < roster->offset || place - roster->offset >= roster->limit)
        return;
    if (!roster->rows)
        roster->rows = json_array();
    json_array_append_new(roster->rows, make_row(survey, agent, findings.stuck));
}

json_t *roster_to_json(const struct roster *roster)
{
    return json_pack("{s:i, s:i, s:i, s:i, s:i, s:o}", "total", (int)roster->total, "stuck",
                     (int)roster->stuck, "matching", (int)roster->matching, "offset",
                     (int)roster->offset, "limit", (int)roster->limit, "rows",
                     roster->rows ? json_incref(roster->rows) : json_array());
}

void roster_clear(struct roster *roster)
{
    json_decref(roster->rows);
    g_free(roster->search);
}
