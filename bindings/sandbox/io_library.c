/* An io library that only reads files. Its two output streams lead to the embedder. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "core/bounds.h"
#include "core/error.h"
#include "runtime/arguments.h"
#include "sandbox/libraries.h"
#include "sandbox/readable.h"

#define OUTPUT_TYPE "caucus.output"

/* Files. They are Lua's own handles, so they have its methods. */

static int close_file(lua_State *L)
{
    const luaL_Stream *stream = lua_touserdata(L, 1);
    script_of(L)->open_files--;
    return luaL_fileresult(L, fclose(stream->f) == 0, nullptr);
}

/* Descriptors are the whole host's, and a script may have dropped files without closing them. */
static bool make_room(lua_State *L, const char *path, struct caucus_error *error)
{
    if (script_of(L)->open_files >= MAX_OPEN_FILES)
        lua_gc(L, LUA_GCCOLLECT);
    if (script_of(L)->open_files < MAX_OPEN_FILES)
        return true;
    fail(error, CAUCUS_OVERLOADED, "%s: the script has %d files open; more need --trusted", path,
         MAX_OPEN_FILES);
    errno = EMFILE;
    return false;
}

/* Pushes a handle, which is closed if this fails. Sets errno then. */
static bool push_file(lua_State *L, const char *path, struct caucus_error *error)
{
    luaL_Stream *stream = lua_newuserdatauv(L, sizeof *stream, 0);
    *stream = (luaL_Stream){};
    luaL_setmetatable(L, LUA_FILEHANDLE);
    char real[PATH_MAX];
    if (!make_room(L, path, error) || !readable_resolve(script_of(L), path, real, error))
        return false;
    /* The flags matter only if the file has just been swapped for something else. */
    int descriptor = open(real, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return fail(error, CAUCUS_STORAGE, "%s: %s", path, g_strerror(errno));
    stream->f = fdopen(descriptor, "r");
    if (!stream->f)
        g_error("out of memory");
    stream->closef = close_file;
    script_of(L)->open_files++;
    return true;
}

static int io_open(lua_State *L)
{
    const char *path = check_text(L, 1), *mode = luaL_optstring(L, 2, "r");
    if (strpbrk(mode, "wa+"))
        raise_untrusted(L, "writing a file");
    luaL_argcheck(L, g_str_equal(mode, "r") || g_str_equal(mode, "rb"), 2, "invalid mode");
    struct caucus_error error;
    if (push_file(L, path, &error))
        return 1;
    int number = errno;
    luaL_pushfail(L);
    lua_pushstring(L, error.message);
    lua_pushinteger(L, number);
    return 3;
}

/* The upvalues are the iterator of file:lines, and the file, which is closed at its end. */
static int next_line(lua_State *L)
{
    lua_settop(L, 0);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_call(L, 0, LUA_MULTRET);
    if (lua_gettop(L) == 0)
        luaL_callmeta(L, lua_upvalueindex(2), "__close");
    return lua_toboolean(L, 1) ? lua_gettop(L) : 0;
}

static int io_lines(lua_State *L)
{
    if (lua_isnoneornil(L, 1))
        raise_untrusted(L, "reading standard input");
    struct caucus_error error;
    if (!push_file(L, check_text(L, 1), &error))
        raise_error(L, "%s", error.message);
    lua_copy(L, -1, 1);
    lua_getfield(L, 1, "lines");
    lua_rotate(L, 1, 2); /* file, lines, file, formats... */
    lua_call(L, lua_gettop(L) - 2, 1);
    lua_pushvalue(L, 1);
    lua_pushcclosure(L, next_line, 2);
    lua_pushnil(L);
    lua_pushnil(L);
    lua_pushvalue(L, 1); /* so that a `for` that is left early closes it */
    return 4;
}

/* Output */

struct output {
    bool to_log;
};

static void send_to_log(lua_State *L)
{
    size_t length;
    const char *text = lua_tolstring(L, -1, &length);
    while (length > 0 && text[length - 1] == '\n')
        length--;
    const struct agent *agent = agent_of(L);
    if (length > 0)
        log_emit(agent->worker->log,
                 (struct caucus_log_record){CAUCUS_WARN, agent->id,
                                            lua_pushlstring(L, text, length), nullptr});
}

/* Writes the arguments from `first` on to the stream at `index`, and returns the stream. */
static int write_to(lua_State *L, int index, int first)
{
    const struct output *output = luaL_checkudata(L, index, OUTPUT_TYPE);
    for (int i = first; i <= lua_gettop(L); i++)
        luaL_checkstring(L, i);
    lua_concat(L, lua_gettop(L) - first + 1);
    if (output->to_log)
        send_to_log(L);
    else
        send_output(L);
    lua_pushvalue(L, index);
    return 1;
}

static int output_write(lua_State *L)
{
    return write_to(L, 1, 2);
}

/* Nothing is ever held back. */
static int output_flush(lua_State *L)
{
    lua_settop(L, 1);
    return 1;
}

/* The upvalue of these three is io.stdout. */

static int io_write(lua_State *L)
{
    return write_to(L, lua_upvalueindex(1), 1);
}

static int io_flush(lua_State *L)
{
    lua_pushvalue(L, lua_upvalueindex(1));
    return 1;
}

static int io_output(lua_State *L)
{
    if (!lua_isnoneornil(L, 1))
        raise_untrusted(L, "redirecting io.output");
    return io_flush(L);
}

static void push_output(lua_State *L, bool to_log)
{
    static const luaL_Reg methods[] = {{"write", output_write},
                                       {"flush", output_flush},
                                       {"setvbuf", output_flush},
                                       {nullptr, nullptr}};
    struct output *output = new_object(L, sizeof *output, OUTPUT_TYPE, methods);
    output->to_log = to_log;
}

static int refuse_input(lua_State *L)
{
    raise_untrusted(L, "reading standard input");
}

void confine_io_library(lua_State *L)
{
    static const luaL_Reg readers[] = {{"open", io_open}, {"lines", io_lines}, {nullptr, nullptr}};
    static const luaL_Reg writers[] = {
        {"write", io_write}, {"flush", io_flush}, {"output", io_output}, {nullptr, nullptr}};
    static const luaL_Reg input[] = {
        {"read", refuse_input}, {"lines", refuse_input}, {nullptr, nullptr}};
    luaL_setfuncs(L, readers, 0);
    push_output(L, false);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, "stdout");
    luaL_setfuncs(L, writers, 1);
    push_output(L, true);
    lua_setfield(L, -2, "stderr");
    luaL_newlib(L, input);
    lua_setfield(L, -2, "stdin");

    /* A script that reached this metatable could give files a __gc of its own. */
    luaL_getmetatable(L, LUA_FILEHANDLE);
    lua_pushboolean(L, false);
    lua_setfield(L, -2, "__metatable");
    lua_pop(L, 1);
}
