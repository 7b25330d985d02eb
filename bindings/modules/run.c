/* caucus.run: another program, with no shell. */
#include <string.h>

#include "core/bounds.h"
#include "core/error.h"
#include "core/secrets.h"
#include "modules/modules.h"
#include "modules/turnstile.h"
#include "net/child.h"
#include "runtime/arguments.h"
#include "runtime/text_list.h"
#include "runtime/wait.h"

enum { ARGUMENTS = 1, OPTIONS };

/* It lies on the stack of the waiting function, as does all that it points to. */
struct run {
    struct child_request request;
    struct agent *agent;
    struct wait *wait;
    struct ticket ticket;
    struct child *child; /* NULL until it starts */
};

static const struct part_type turnstile_part = {turnstile_new, turnstile_free};

static int push_result(lua_State *L, void *data)
{
    const struct child_result *result = data;
    lua_createtable(L, 0, 4);
    lua_pushboolean(L, result->status == 0);
    lua_setfield(L, -2, "ok");
    lua_pushinteger(L, result->signal ? result->signal : result->status);
    lua_setfield(L, -2, result->signal ? "signal" : "status");
    lua_pushlstring(L, result->out->str, result->out->len);
    lua_setfield(L, -2, "stdout");
    lua_pushlstring(L, result->err->str, result->err->len);
    lua_setfield(L, -2, "stderr");
    return 1;
}

static void on_done(void *context, struct child_result *result, const struct caucus_error *error)
{
    struct run *run = context;
    turnstile_leave(&run->ticket);
    if (error)
        wait_fail(run->wait, error);
    else
        wait_finish(run->wait, (struct outcome){push_result, child_result_free, result});
}

static void on_output(void *run, size_t bytes)
{
    wait_hold(((struct run *)run)->wait, bytes);
}

static void start(struct ticket *ticket)
{
    struct run *run = OWNER(ticket, struct run, ticket);
    struct caucus_error error;
    g_auto(GStrv) inherited = run->request.inherited = secrets_environment(run->agent);
    run->child = child_start(run->agent->worker->loop, &run->request, on_done, run, &error);
    if (run->child)
        wait_hold(run->wait, run->request.input_length);
    else
        on_done(run, NULL, &error);
}

static void cancel(void *operation)
{
    struct run *run = operation;
    child_cancel(run->child);
    turnstile_leave(&run->ticket);
}

/* The caller frees it. NULL if there is no such program. */
static char *find_program(const char *name)
{
    g_autofree char *found = g_find_program_in_path(name);
    return found ? g_canonicalize_filename(found, NULL) : NULL;
}

/* Two spellings of one path are one program, but a link is another: programs act on their name. */
static bool is_allowed(const struct caucus_config *config, const char *name, const char *path)
{
    for (unsigned i = 0; i < config->allow_run->len; i++) {
        const char *allowed = config->allow_run->pdata[i];
        g_autofree char *allowed_path = find_program(allowed);
        if (g_str_equal(allowed, name) || (path && g_strcmp0(allowed_path, path) == 0))
            return true;
    }
    return config->trusted;
}

/* Pushes where the program is, or nil. Raises if it is not allowed. */
static const char *push_path(lua_State *L, const char *name)
{
    char *found = find_program(name);
    bool allowed = is_allowed(agent_of(L)->worker->config, name, found);
    const char *path = found ? g_string_assign(script_scratch(L), found)->str : NULL;
    g_free(found);
    if (!allowed)
        raise_error(L, "running '%s' is not allowed; it needs --allow-run %s", name, name);
    return lua_pushstring(L, path);
}

static const char **push_environment(lua_State *L)
{
    if (!push_option(L, OPTIONS, "env", LUA_TTABLE))
        return NULL;
    const char **pairs = to_text_pairs(L, "option 'env'");
    for (const char **name = pairs; *name; name += 2)
        if (!**name || strchr(*name, '='))
            raise_error(L, "option 'env': '%s' cannot be the name of a variable", *name);
    return pairs;
}

/* caucus.run(arguments, [options]) -> result | nil, message, code. Yields. */
static int caucus_run_program(lua_State *L)
{
    static const char *const keys[] = {"stdin", "timeout", "env", "cwd", "max_output", NULL};
    luaL_argcheck(L, lua_istable(L, ARGUMENTS), ARGUMENTS,
                  "expected a list such as {\"ls\", \"-l\"}; there is no shell");
    check_options(L, OPTIONS, keys);
    check_can_wait(L);
    double timeout = seconds_option(L, OPTIONS, "timeout", INFINITY);
    struct child_request request = {.output_limit =
                                        bytes_option(L, OPTIONS, "max_output", MAX_OUTPUT_BYTES),
                                    .on_output = on_output};
    lua_pushvalue(L, ARGUMENTS);
    request.arguments = to_text_list(L, "the command");
    luaL_argcheck(L, request.arguments[0], ARGUMENTS, "the list is empty");
    request.environment = push_environment(L);
    request.folder = lua_pushstring(L, text_option(L, OPTIONS, "cwd", NULL));
    push_option(L, OPTIONS, "stdin", LUA_TSTRING);
    request.input = lua_tolstring(L, -1, &request.input_length);
    request.path = push_path(L, request.arguments[0]);
    if (!request.path) {
        struct caucus_error error;
        fail(&error, CAUCUS_NOT_FOUND, "cannot run %s: no such program", request.arguments[0]);
        return push_failure(L, &error);
    }

    struct run *run = lua_newuserdatauv(L, sizeof *run, 0);
    struct wait *wait = wait_begin(L);
    *run = (struct run){request, agent_of(L), wait, .ticket.start = start};
    turnstile_enter(agent_part(agent_of(L), &turnstile_part), &run->ticket);
    return wait_suspend(L, cancel, run, timeout);
}

void add_run(lua_State *L)
{
    lua_pushcfunction(L, caucus_run_program);
    lua_setfield(L, -2, "run");
}
