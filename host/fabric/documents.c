/* What an instance tells discovery, and puts in its heartbeats. */
#include "fabric/instance.h"

static json_t *service(const struct instance *instance, const char *kind)
{
    const struct profile *profile = &instance->profile;
    json_t *metadata = json_pack("{ss ss ss}", "agent", profile->kind, "owner", profile->owner,
                                 "protocol_version", PROTOCOL_VERSION);
    if (instance->fabric->identity)
        identity_register(instance->fabric->identity, metadata, profile->address);
    return json_pack("{ss++ ss ss ss so}", "type", "io.nats.micro.v1.", kind, "_response", "name",
                     "agents", "id", instance->id.text, "version", CAUCUS_VERSION, "metadata",
                     metadata);
}

static json_t *endpoint(const char *name, const char *subject)
{
    return json_pack("{ss ss ss}", "name", name, "subject", subject, "queue_group", QUEUE_GROUP);
}

/* Takes both, and returns the first. */
static json_t *with(json_t *document, json_t *more)
{
    json_object_update_new(document, more);
    return document;
}

static json_t *size_text(size_t bytes)
{
    static const char *const units[] = {"B", "KB", "MB"};
    size_t unit = 0;
    for (; bytes % 1024 == 0 && unit + 1 < G_N_ELEMENTS(units); unit++)
        bytes /= 1024;
    return json_sprintf("%zu%s", bytes, units[unit]);
}

static json_t *prompt_metadata(const struct instance *instance)
{
    const struct profile *profile = &instance->profile;
    const char *least_trust = instance->fabric->identity ? "any" : nullptr;
    return json_pack("{so ss ss*}", "max_payload", size_text(instance_max_payload(instance)),
                     "attachments_ok", profile->takes_attachments ? "true" : "false",
                     "min_sender_trust", profile->wants_signatures ? "signed" : least_trust);
}

json_t *instance_ping(const struct instance *instance)
{
    return service(instance, "ping");
}

json_t *instance_info(const struct instance *instance)
{
    const struct profile *profile = &instance->profile;
    json_t *prompt = endpoint("prompt", profile->address);
    json_object_set_new(prompt, "metadata", prompt_metadata(instance));
    return with(service(instance, "info"),
                json_pack("{ss s[oo]}", "description", profile->description, "endpoints", prompt,
                          endpoint("status", profile->status_subject)));
}

static json_t *statistics(const struct endpoint_counts *counts)
{
    json_int_t nanoseconds = (json_int_t)(counts->seconds * 1e9);
    return json_pack("{sI sI sI sI}", "num_requests", counts->requests, "num_errors",
                     counts->errors, "processing_time", nanoseconds, "average_processing_time",
                     nanoseconds / MAX(counts->requests, 1));
}

json_t *instance_stats(const struct instance *instance)
{
    const struct profile *profile = &instance->profile;
    json_t *prompt = with(endpoint("prompt", profile->address), statistics(&instance->prompts));
    json_t *status =
        with(endpoint("status", profile->status_subject), statistics(&instance->statuses));
    return with(service(instance, "stats"),
                json_pack("{ss s[oo]}", "started", wire_time(instance->started_at).text,
                          "endpoints", prompt, status));
}

json_t *instance_status(const struct instance *instance, double wall)
{
    const struct profile *profile = &instance->profile;
    json_int_t whole = (json_int_t)profile->heartbeat;
    json_t *interval =
        (double)whole == profile->heartbeat ? json_integer(whole) : json_real(profile->heartbeat);
    return json_pack("{ss ss ss ss so ss s{s{ss so}} sI sI}", "agent", profile->kind, "owner",
                     profile->owner, "instance_id", instance->id.text, "ts", wire_time(wall).text,
                     "interval_s", interval, "protocol_version", PROTOCOL_VERSION, "endpoints",
                     "prompt", "subject", profile->address, "metadata", prompt_metadata(instance),
                     "records_published", instance->fabric->records_published, "records_dropped",
                     instance->fabric->records_dropped);
}
