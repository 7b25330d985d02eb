/* Runs a script as an agent inside this program, and gives it a module called "app". */
#include <stdio.h>

#include <caucus.h>

/* app.quit(). A slow function would hand `call` to another thread, and answer from there. */
static void quit(void *host, struct caucus_call *call, const char *agent, const char *arguments)
{
    printf("%s quits with %s\n", agent, arguments);
    caucus_return(call, "true");
    caucus_stop(host);
}

int main(int argc, char **argv)
{
    const struct caucus_function app[] = {{.name = "quit", .run = quit}, {}};
    struct caucus_agent agent = {.id = "embedded", .path = argc > 1 ? argv[1] : "hello.lua"};
    struct caucus_error error;
    struct caucus_config *config = caucus_config_new();
    caucus_config_set(config, "throwaway-state", "true", nullptr);

    bool ready = caucus_config_read_environment(config, &error);
    struct caucus_host *host = caucus_new(config, nullptr, &error);
    ready = ready && host && caucus_add_module(host, "app", app, host, &error) &&
            caucus_add_agent(host, &agent, &error);
    if (ready)
        caucus_run(host);
    else
        fprintf(stderr, "%s\n", error.message);
    caucus_free(host);
    return !ready;
}
