/* Any JSON that is accepted must come back the same from our writer, and from Lua. */
#include "core/json.h"
#include "runtime/json_bridge.h"
#include "script.h"

static int cross(lua_State *L)
{
    const struct input *input = lua_touserdata(L, 1);
    json_t *value = json_parse(input->text, input->length, nullptr);
    if (!value)
        return 0;
    char *text = json_to_text(value);
    json_t *written = json_parse(text, strlen(text), nullptr);
    json_push(L, value);
    json_t *crossed = json_take(L, lua_gettop(L));
    g_assert_true(json_equal(value, written) && json_equal(value, crossed));
    json_decref(crossed);
    json_decref(written);
    json_decref(value);
    g_free(text);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    run_in_script(cross, &(struct input){(const char *)data, size});
    return 0;
}
