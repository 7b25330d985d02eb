/* Turns a script's text into bytecode, once for all the agents that share it. */
#include <string.h>

#include "core/error.h"
#include "core/text.h"
#include "runtime/runtime.h"

static int append(lua_State *, const void *bytes, size_t size, void *chunk)
{
    g_byte_array_append(chunk, bytes, (guint)size);
    return 0;
}

/* Skips a byte order mark and a "#!" line, but not its end, so that lines keep their numbers. */
static size_t code_offset(const char *text, size_t length)
{
    size_t offset = text_mark_length(text, length);
    if (offset < length && text[offset] == '#')
        while (offset < length && text[offset] != '\n' && text[offset] != '\r')
            offset++;
    return offset;
}

GBytes *script_compile(const char *name, GBytes *text, struct caucus_error *error)
{
    size_t length;
    const char *code = g_bytes_get_data(text, &length);
    if (length >= 2 && (memcmp(code, "\xFF\xFE", 2) == 0 || memcmp(code, "\xFE\xFF", 2) == 0)) {
        fail(error, CAUCUS_SCRIPT, "%s is saved as UTF-16; save it as UTF-8", name);
        return nullptr;
    }
    if (length > 0 && *code == *LUA_SIGNATURE) {
        fail(error, CAUCUS_SCRIPT,
             "%s starts with an escape character: it is bytecode, or has a terminal's colour codes",
             name);
        return nullptr;
    }
    lua_State *L = luaL_newstate();
    if (!L)
        g_error("out of memory");

    size_t offset = code_offset(code, length);
    g_autofree char *label = g_strconcat("@", name, nullptr);
    GByteArray *chunk = nullptr;
    if (luaL_loadbufferx(L, length ? code + offset : "", length - offset, label, "t") == LUA_OK) {
        chunk = g_byte_array_new();
        lua_dump(L, append, chunk, false);
    } else {
        const char *why = lua_tostring(L, -1);
        bool placed = strchr(why, ':');
        bool unprintable = strstr(why, "near '<\\");
        fail(error, CAUCUS_SCRIPT, "%s%s%s%s", placed ? "" : name, placed ? "" : ": ", why,
             unprintable ? ": outside strings and comments Lua takes only plain ASCII, so look for "
                           "a no-break space, a curly quote or a colour code"
                         : "");
    }
    lua_close(L);
    return chunk ? g_byte_array_free_to_bytes(chunk) : nullptr;
}
