/* caucus.run: another program, with no shell. */
#include <string.h>

#include "core/bounds.h"
#include "core/error.h"
#include "modules/launch.h"
#include "modules/modules.h"
#include "modules/turnstile.h"
#include "runtime/arguments.h"
#include "runtime/text_list.h"
#include "runtime/wait.h"

enum { ARGUMENTS = 1, OPTIONS };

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

/* The caller frees it. nullptr if there is no such program. */
static char *find_program(const char *name)
{
    g_autofree char *found = g_find_program_in_path(name);
    return found ? g_canonicalize_filename(found, nullptr) : nullptr;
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
    const char *path = found ? g_string_assign(script_scratch(L), found)->str : nullptr;
    g_free(found);
    if (!allowed)
        raise_error(L, "running '%s' is not allowed; it needs --allow-run %s", name, name);
    return lua_pushstring(L, path);
}

static const char **push_environment(lua_State *L)
{
    if (!push_option(L, OPTIONS, "env", LUA_TTABLE))
        return nullptr;
    const char **pairs = to_text_pairs(L, "option 'env'");
    for (const char **name = pairs; *name; name += 2)
        if (!**name || strchr(*name, '='))
            raise_error(L, "option 'env': '%s' cannot be the name of a variable", *name);
    return pairs;
}

/* caucus.run(arguments, [options]) -> result | nil, message, code. Yields. */
static int caucus_run_program(lua_State *L)
{
    static const char *const keys[] = {"stdin", "timeout", "env", "cwd", "max_output", nullptr};
    luaL_argcheck(L, lua_istable(L, ARGUMENTS), ARGUMENTS,
                  "expected a list such as {\"ls\", \"-l\"}; there is no shell");
    check_options(L, OPTIONS, keys);
    check_can_wait(L);
    double timeout = seconds_option(L, OPTIONS, "timeout", INFINITY);
    struct child_request request = {.output_limit =
                                        bytes_option(L, OPTIONS, "max_output", MAX_OUTPUT_BYTES)};
    lua_pushvalue(L, ARGUMENTS);
    request.arguments = to_text_list(L, "the command");
    luaL_argcheck(L, request.arguments[0], ARGUMENTS, "the list is empty");
    request.environment = push_environment(L);
    request.folder = lua_pushstring(L, text_option(L, OPTIONS, "cwd", nullptr));
    push_option(L, OPTIONS, "stdin", LUA_TSTRING);
    request.input = lua_tolstring(L, -1, &request.input_length);
    request.path = push_path(L, request.arguments[0]);
    if (!request.path) {
        struct caucus_error error;
        fail(&error, CAUCUS_NOT_FOUND, "cannot run %s: no such program", request.arguments[0]);
        return push_failure(L, &error);
    }

    return launch(
        L, &(struct launch){request, &turnstile_part, .inherits = true, timeout, push_result});
}

void add_run(lua_State *L)
{
    lua_pushcfunction(L, caucus_run_program);
    lua_setfield(L, -2, "run");
}
