#include "cli/election_flags.h"

#include "core/json.h"

static json_t *id_list(const GPtrArray *ids)
{
    json_t *list = ids->len ? json_array() : nullptr;
    for (unsigned i = 0; i < ids->len; i++)
        json_array_append_new(list, json_lossy_string(ids->pdata[i]));
    return list;
}

static json_t *text_or_none(const char *text)
{
    return text ? json_lossy_string(text) : nullptr;
}

json_t *election_flags_plan(const struct election_flags *flags, const GPtrArray *peers)
{
    return json_pack("{s:o*, s:o*, s:o*, s:o*, s:o*, s:o*, s:o*, s:o*}", "peers", id_list(peers),
                     "options", id_list(flags->choices), "title", text_or_none(flags->title),
                     "rule", text_or_none(flags->rule), "tie_breaker",
                     text_or_none(flags->tie_breaker), "seats",
                     flags->seats ? json_integer(flags->seats) : nullptr, "quorum",
                     flags->quorum ? json_integer(flags->quorum) : nullptr, "deadline",
                     flags->deadline > 0 ? json_real(flags->deadline) : nullptr);
}
