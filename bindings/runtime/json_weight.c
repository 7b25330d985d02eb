#include "runtime/json_weight.h"

#include "core/error.h"

enum { TABLE_BYTES = 56, SLOT_BYTES = 16 };

/* The least that the values in `text` would take in Lua. */
static size_t least_bytes(const char *text, size_t length)
{
    size_t bytes = 0;
    bool quoted = false;
    for (size_t i = 0; i < length; i += text[i] == '\\' ? 2 : 1) {
        quoted ^= text[i] == '"';
        if (!quoted && (text[i] == '{' || text[i] == '['))
            bytes += TABLE_BYTES;
        else if (!quoted && (text[i] == ',' || text[i] == ':'))
            bytes += SLOT_BYTES;
    }
    return bytes;
}

bool json_could_fit(lua_State *L, const char *text, size_t length, struct caucus_error *error)
{
    size_t allowed = script_of(L)->guard.allowed;
    return length <= allowed / TABLE_BYTES || least_bytes(text, length) <= allowed ||
           fail(error, CAUCUS_TOO_LARGE,
                "the JSON has more values than fit in memory (--memory-limit)");
}
