#include "core/extension.h"

#include <string.h>

#include "core/error.h"
#include "core/host.h"
#include "core/json.h"

/* Modules */

void extension_free(void *extension)
{
    struct extension *self = extension;
    for (struct caucus_function *function = self->functions; function->name; function++)
        g_free((char *)function->name);
    g_free(self->name);
    g_free(self);
}

const struct extension *extension_find(const struct caucus_host *host, const char *name)
{
    for (unsigned i = 0; i < host->extensions->len; i++)
        if (strcmp(((const struct extension *)host->extensions->pdata[i])->name, name) == 0)
            return host->extensions->pdata[i];
    return nullptr;
}

bool caucus_add_module(struct caucus_host *host, const char *name,
                       const struct caucus_function *functions, void *context,
                       struct caucus_error *error)
{
    if (host->launched)
        return fail(error, CAUCUS_INVALID, "add the module %s before the host runs", name);
    if (script_module_exists(name) || extension_find(host, name))
        return fail(error, CAUCUS_DUPLICATE, "there is already a module called %s", name);
    size_t count = 0;
    for (; functions[count].name; count++)
        if (!functions[count].run || !(functions[count].timeout >= 0))
            return fail(error, CAUCUS_INVALID, "%s.%s needs `run`, and a timeout of zero or more",
                        name, functions[count].name);

    struct extension *extension = g_malloc0(sizeof *extension + (count + 1) * sizeof *functions);
    extension->name = g_strdup(name);
    extension->context = context;
    for (size_t i = 0; i < count; i++) {
        extension->functions[i] = functions[i];
        extension->functions[i].name = g_strdup(functions[i].name);
    }
    g_ptr_array_add(host->extensions, extension);
    return true;
}

/* Calls. One may outlive its script and its host, so it points to neither once abandoned, and it is
 * always the answer that frees it. */

struct caucus_call {
    pthread_mutex_t lock; /* guards `loop` */
    struct loop *loop;    /* nullptr once abandoned */
    extension_done *done;
    void *context;
    json_t *value;
    struct caucus_error error;
};

struct caucus_call *extension_call(struct agent *agent, const struct extension *extension,
                                   const struct caucus_function *function, const char *arguments,
                                   extension_done *done, void *context)
{
    struct caucus_call *call = g_new(struct caucus_call, 1);
    *call = (struct caucus_call){.loop = agent->worker->loop, .done = done, .context = context};
    pthread_mutex_init(&call->lock, nullptr);
    function->run(extension->context, call, agent->id, arguments);
    return call;
}

void extension_abandon(struct caucus_call *call)
{
    pthread_mutex_lock(&call->lock);
    call->loop = nullptr;
    pthread_mutex_unlock(&call->lock);
}

static void finish(void *data)
{
    struct caucus_call *call = data;
    pthread_mutex_lock(&call->lock); /* also waits for the answering thread to let go */
    bool wanted = call->loop != nullptr;
    pthread_mutex_unlock(&call->lock);
    if (wanted)
        call->done(call->context, call->value, call->error.code ? &call->error : nullptr);
    json_decref(call->value);
    pthread_mutex_destroy(&call->lock);
    g_free(call);
}

static void answer(struct caucus_call *call)
{
    pthread_mutex_lock(&call->lock);
    struct loop *loop = call->loop;
    if (loop)
        loop_post(loop, finish, call);
    pthread_mutex_unlock(&call->lock);
    if (!loop)
        finish(call);
}

void caucus_return(struct caucus_call *call, const char *json)
{
    struct caucus_error why;
    if (json && !(call->value = json_parse(json, strlen(json), &why)))
        fail(&call->error, CAUCUS_BAD_REPLY, "the program answered with %s", why.message);
    answer(call);
}

void caucus_fail(struct caucus_call *call, enum caucus_code code, const char *message)
{
    fail(&call->error, code == CAUCUS_OK ? CAUCUS_FAILED : code, "%s", message);
    answer(call);
}
