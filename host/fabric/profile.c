#include "fabric/profile.h"

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "net/nats_message.h"

/* The settings as they are given. */
struct settings {
    char *kind, *owner, *name, *description;
    unsigned trust;
    bool attachments;
    double heartbeat;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
    {"fabric_kind", OPTION_TEXT, FIELD(kind), .initial = "caucus"},
    {"fabric_owner", OPTION_TEXT, FIELD(owner), .initial = "local"},
    {"fabric_name", OPTION_TEXT, FIELD(name), .initial = nullptr},
    {"fabric_description", OPTION_TEXT, FIELD(description), .initial = nullptr},
    {"fabric_trust", OPTION_CHOICE, FIELD(trust), .initial = "any",
     .choices = (const char *const[]){"any", "signed", nullptr}},
    {"fabric_attachments", OPTION_SWITCH, FIELD(attachments), .initial = "true"},
    {"fabric_heartbeat", OPTION_PERIOD, FIELD(heartbeat), .initial = "30"},
    {},
};

/* A misspelt fabric_trust must not leave the door open, so a near miss is refused. */
static bool apply(struct settings *settings, const char *key, const char *value,
                  struct caucus_error *error)
{
    const struct option *option = options_find(options, key);
    if (option)
        return option_set(option, settings, value, key, error);
    for (option = options; option->name; option++)
        if (text_closest(key, (const char *const[]){option->name, nullptr}))
            return fail(error, CAUCUS_INVALID, "unknown setting %s; did you mean %s?", key,
                        option->name);
    return true;
}

static bool read_settings(struct settings *settings, const struct agent *agent,
                          struct caucus_error *error)
{
    const GPtrArray *pairs = agent->worker->config->settings;
    for (unsigned i = 0; i < pairs->len; i++) {
        g_auto(GStrv) pair = g_strsplit(pairs->pdata[i], "=", 2);
        if (!apply(settings, pair[0], pair[1], error))
            return false;
    }
    json_t *own = agent->settings;
    for (void *at = json_object_iter(own); at; at = json_object_iter_next(own, at)) {
        const json_t *value = json_object_iter_value(at);
        g_autofree char *text =
            json_is_string(value) ? g_strdup(json_string_value(value)) : json_to_text(value);
        if (!apply(settings, json_object_iter_key(at), text, error))
            return false;
    }
    return true;
}

static bool check_token(const char *text, const char *setting, struct caucus_error *error)
{
    return (text_is_id(text) && nats_is_token(text) && *text != '$') ||
           fail(error, CAUCUS_INVALID,
                "'%s' cannot be part of an address, since it must be one word with no '.', '*', "
                "'>' or leading '$'; set %s",
                text, setting);
}

static char *subject_for(const struct profile *profile, const char *verb)
{
    return g_strjoin(".", "agents", verb, profile->kind, profile->owner, profile->name, nullptr);
}

bool profile_read(struct profile *profile, const struct agent *agent, struct caucus_error *error)
{
    struct settings settings = {};
    options_init(options, &settings);
    bool good = read_settings(&settings, agent, error);
    *profile = (struct profile){
        .kind = g_steal_pointer(&settings.kind),
        .owner = g_steal_pointer(&settings.owner),
        .name = g_strdup(settings.name ? settings.name : agent->id),
        .description = g_utf8_make_valid(settings.description ? settings.description : "", -1),
        .wants_signatures = settings.trust != 0,
        .takes_attachments = settings.attachments,
        .heartbeat = settings.heartbeat,
    };
    options_clear(options, &settings);
    profile->address = subject_for(profile, "prompt");
    profile->status_subject = subject_for(profile, "status");
    profile->heartbeat_subject = subject_for(profile, "hb");
    return good && check_token(profile->kind, "fabric_kind", error) &&
           check_token(profile->owner, "fabric_owner", error) &&
           check_token(profile->name, "fabric_name", error);
}

void profile_clear(struct profile *profile)
{
    g_free(profile->kind);
    g_free(profile->owner);
    g_free(profile->name);
    g_free(profile->description);
    g_free(profile->address);
    g_free(profile->status_subject);
    g_free(profile->heartbeat_subject);
    *profile = (struct profile){};
}
