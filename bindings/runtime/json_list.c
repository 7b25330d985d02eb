/* A long list from JSON to Lua: an item at a time, so that it never exists as a tree, and in
 * slices, so that other calls go on meanwhile. */
#include <string.h>

#include "runtime/arguments.h"
#include "runtime/json_bridge.h"
#include "runtime/wait.h"

enum { TEXTS = 1, LIST };
enum { SLICE_KIB = 32, LUA_BYTES_PER_BYTE = 4 };

static int push_slice(lua_State *L, void *)
{
    const GPtrArray *texts = lua_touserdata(L, TEXTS);
    size_t bytes = 0;
    for (size_t i = lua_rawlen(L, LIST); i < texts->len; i++) {
        if (bytes > (size_t)SLICE_KIB * 1024) {
            lua_gc(L, LUA_GCSTEP, -SLICE_KIB * LUA_BYTES_PER_BYTE); /* none of it is garbage */
            wait_finish(wait_begin(L), (struct outcome){.push = push_slice});
            return wait_suspend(L, nullptr, nullptr, INFINITY);
        }
        json_t *item = json_loads(texts->pdata[i], JSON_ALLOW_NUL, nullptr);
        if (!item)
            raise_error(L, "item %I of a stored list is damaged", (lua_Integer)i + 1);
        json_push_owned(L, item);
        lua_rawseti(L, LIST, (lua_Integer)i + 1);
        bytes += strlen(texts->pdata[i]);
    }
    return 1;
}

int json_push_list(lua_State *L)
{
    const GPtrArray *texts = lua_touserdata(L, TEXTS);
    lua_createtable(L, (int)texts->len, 0);
    json_mark_array(L);
    return push_slice(L, nullptr);
}
