/* Runs a script as an agent inside this program, and gives it a module called "app". */
#include <stdio.h>
#include <unistd.h>

#include <caucus.h>

static struct caucus_host *host;

/* app.cores(). A slow function would hand `call` to another thread, and answer from there. */
static void cores(void *context, struct caucus_call *call, const char *agent, const char *arguments)
{
    (void)context, (void)agent, (void)arguments;
    char json[32];
    snprintf(json, sizeof json, "%ld", sysconf(_SC_NPROCESSORS_ONLN));
    caucus_return(call, json);
}

static void quit(void *context, struct caucus_call *call, const char *agent, const char *arguments)
{
    (void)context, (void)agent, (void)arguments;
    caucus_return(call, NULL);
    caucus_stop(host);
}

static void on_log(void *context, const struct caucus_log_record *record)
{
    (void)context;
    puts(record->message);
}

int main(int argc, char **argv)
{
    static const struct caucus_function app[] = {{"cores", cores, 0}, {"quit", quit, 0}, {0}};
    struct caucus_agent agent = {.id = "embedded", .path = argc > 1 ? argv[1] : "hello.lua"};
    struct caucus_error error;
    struct caucus_config *config = caucus_config_new();
    caucus_config_set(config, "throwaway-state", "true", NULL);
    if (caucus_config_read_environment(config, &error))
        host = caucus_new(config, &(struct caucus_callbacks){.log = on_log}, &error);
    else
        caucus_config_free(config);

    bool ready = host && caucus_add_module(host, "app", app, NULL, &error) &&
                 caucus_add_agent(host, &agent, &error);
    if (ready)
        caucus_run(host);
    else
        fprintf(stderr, "%s\n", error.message);
    caucus_free(host);
    return !ready;
}
