#include "modules/modules.h"

#include <string.h>

static const luaL_Reg modules[] = {
    {"caucus", open_caucus},         {"caucus.delegation", open_delegation},
    {"caucus.events", open_events},  {"caucus.fabric", open_fabric},
    {"caucus.http", open_http},      {"caucus.json", open_json},
    {"caucus.llm", open_llm},        {"caucus.scratchpad", open_scratchpad},
    {"caucus.tools", open_tools},    {"cjson", open_cjson},
    {"cjson.safe", open_cjson_safe}, {"voting", open_voting},
};

static lua_CFunction find_opener(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++)
        if (strcmp(modules[i].name, name) == 0)
            return modules[i].func;
    return nullptr;
}

bool script_module_exists(const char *name)
{
    static const char *const standard[] = {"_G",      "coroutine", "debug", "io",   "math", "os",
                                           "package", "string",    "table", "utf8", nullptr};
    return find_opener(name) || g_strv_contains(standard, name);
}

bool module_push_opener(lua_State *L, const char *name)
{
    lua_CFunction opener = find_opener(name);
    if (opener)
        lua_pushcfunction(L, opener);
    return opener || extension_push_opener(L, name);
}

int module_push_arguments(lua_State *L, const char *handler, void *context)
{
    return strcmp(handler, "on_prompt") == 0 ? push_prompt_arguments(L, context) : 0;
}

const char *module_push_names(lua_State *L)
{
    luaL_Buffer names;
    luaL_buffinit(L, &names);
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++) {
        luaL_addstring(&names, i > 0 ? ", " : "");
        luaL_addstring(&names, modules[i].name);
    }
    luaL_pushresult(&names);
    return lua_tostring(L, -1);
}
