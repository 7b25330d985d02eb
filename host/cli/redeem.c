/* caucus redeem: an invite code into files of credentials. An invite works once, so all that can be
 * checked is checked before it is sent. */
#include "deliberation/redeem.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/io.h"
#include "cli/secret_file.h"
#include "core/error.h"
#include "core/text.h"
#include "net/nkey.h"

enum file { CREDS, SEED, TOKEN, FILES };
enum { MAX_SECRET_BYTES = 16384 };

struct redeem_options {
    char *url, *seed_in, *paths[FILES];
    unsigned retries;
    bool force;
};

#define FIELD(name) offsetof(struct redeem_options, name)

static const struct option options[] = {
    {"url", OPTION_TEXT, FIELD(url), "URL", "The orchestrator that issued the invite",
     .variable = "ORCH_URL"},
    {"creds-out", OPTION_TEXT, FIELD(paths[CREDS]), "FILE",
     .help = "For the NATS credentials (~/.nsed/agent.creds)"},
    {"seed-out", OPTION_TEXT, FIELD(paths[SEED]), "FILE",
     .help = "For a new key's seed (~/.nsed/agent.seed)"},
    {"token-out", OPTION_TEXT, FIELD(paths[TOKEN]), "FILE",
     .help = "For an operator's token (~/.nsed/operator.token)"},
    {"seed-in", OPTION_TEXT, FIELD(seed_in), "FILE", .help = "Use this key instead of a new one"},
    {"force", OPTION_SWITCH, FIELD(force), nullptr, .help = "Replace files that exist"},
    {"retries", OPTION_NUMBER, FIELD(retries), "N",
     "After a fault that may pass, try up to N more times", .initial = "4"},
    {},
};

/* All of it is owned. */
struct plan {
    char *code, *seed;
    char *paths[FILES]; /* nullptr for a file that this invite will not fill */
};

/* What is in a small file, less a byte order mark and the white space around it. */
static char *read_secret(FILE *file, const char *name, struct caucus_error *error)
{
    char *text = g_malloc0(MAX_SECRET_BYTES + 2);
    char *secret = nullptr;
    if (!file || fread(text, 1, MAX_SECRET_BYTES + 1, file) > MAX_SECRET_BYTES || ferror(file))
        fail(error, CAUCUS_INVALID, "cannot read %s: %s", name,
             file && !ferror(file) ? "it is too large" : g_strerror(errno));
    else
        secret = g_strdup(g_strstrip(text + text_mark_length(text, strlen(text))));
    secret_free(text);
    return secret;
}

static bool read_inputs(struct plan *plan, const char *code, const char *seed_path,
                        struct caucus_error *error)
{
    plan->code = g_str_equal(code, "-") ? read_secret(stdin, "stdin", error) : g_strdup(code);
    if (!plan->code || !seed_path)
        return plan->code != nullptr;
    FILE *file = fopen(seed_path, "rbe");
    plan->seed = read_secret(file, seed_path, error);
    if (file)
        fclose(file);
    return plan->seed != nullptr;
}

static bool reserve(struct plan *plan, enum file file, const struct redeem_options *chosen,
                    struct caucus_error *error)
{
    static const char *const names[FILES] = {"agent.creds", "agent.seed", "operator.token"};
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".nsed", names[file], nullptr);
    plan->paths[file] = secret_file_reserve(chosen->paths[file] ? chosen->paths[file] : usual,
                                            chosen->force, error);
    for (enum file other = CREDS; plan->paths[file] && other < file; other++) {
        if (g_strcmp0(plan->paths[other], plan->paths[file]) == 0)
            return fail(error, CAUCUS_INVALID, "two of the files would both be %s",
                        plan->paths[file]);
        if (plan->paths[other] && g_file_test(plan->paths[other], G_FILE_TEST_IS_DIR))
            return fail(error, CAUCUS_INVALID, "%s cannot be both a file and the folder of %s",
                        plan->paths[other], plan->paths[file]);
    }
    return plan->paths[file] != nullptr;
}

static bool make_plan(struct plan *plan, const char *code, const struct redeem_options *chosen,
                      struct caucus_error *error)
{
    enum invite_kind kind;
    bool saves_seed = !chosen->seed_in || chosen->paths[SEED];
    return read_inputs(plan, code, chosen->seed_in, error) &&
           invite_classify(plan->code, &kind, error) && reserve(plan, CREDS, chosen, error) &&
           (!saves_seed || reserve(plan, SEED, chosen, error)) &&
           (kind == INVITE_AGENT || reserve(plan, TOKEN, chosen, error));
}

static void append_variable(GString *out, const char *name, const char *value)
{
    if (!value)
        return;
    g_autoptr(GString) printable = g_string_new(nullptr);
    text_append_printable(printable, value);
    g_autofree char *quoted = g_shell_quote(printable->str);
    g_string_append_printf(out, "%s=%s\n", name, quoted);
}

/* One file's failure does not cost the others. */
static enum exit_code save(const struct plan *plan, const struct caucus_credentials *credentials)
{
    const char *const texts[FILES] = {credentials->creds, credentials->seed, credentials->token};
    enum exit_code code = EXIT_DONE;
    for (enum file file = CREDS; file < FILES; file++) {
        struct caucus_error error;
        if (!plan->paths[file] || !texts[file])
            continue;
        if (secret_file_write(plan->paths[file], texts[file], &error))
            fprintf(stderr, "Wrote %s\n", plan->paths[file]);
        else
            code = cli_failure(&error);
    }
    g_autoptr(GString) variables = g_string_new(nullptr);
    append_variable(variables, "SUBJECT_ID", credentials->agent_id);
    append_variable(variables, "NATS_URL", credentials->nats_url);
    append_variable(variables, "NATS_CREDS", credentials->creds ? plan->paths[CREDS] : nullptr);
    if (cli_print(variables) == EXIT_DONE)
        return code;
    fputs(variables->str, stderr); /* nothing else has the URL */
    return EXIT_FAILED;
}

static enum exit_code redeem(struct invocation *invocation)
{
    const struct redeem_options *chosen = invocation->options;
    const char *url = chosen->url ? chosen->url : invite_local_url(g_getenv("NSED_ENV"));
    if (invocation->arguments->len != 1)
        return cli_usage_error(invocation, "give one invite code, or - to read it from stdin");
    if (!url)
        return cli_usage_error(
            invocation, "say which orchestrator issued the invite: pass --url, set ORCH_URL, "
                        "or set NSED_ENV=local for one on this machine");
    struct plan plan = {};
    struct caucus_credentials credentials = {};
    struct caucus_error error;
    bool redeemed =
        make_plan(&plan, invocation->arguments->pdata[0], chosen, &error) &&
        caucus_redeem(invocation->config,
                      &(struct caucus_invite){plan.code, url, plan.seed, chosen->retries + 1},
                      &credentials, &error) == CAUCUS_REDEEMED;
    enum exit_code code = redeemed ? save(&plan, &credentials) : cli_failure(&error);
    caucus_credentials_clear(&credentials);
    for (enum file file = CREDS; file < FILES; file++)
        g_free(plan.paths[file]);
    secret_free(plan.seed);
    secret_free(plan.code);
    return code;
}

const struct command redeem_command = {
    .name = "redeem",
    .usage = "CODE --url URL",
    .summary = "Turn a quorum-rs invite code (- for stdin) into NATS credentials",
    .groups = CONFIG_NETWORK,
    .options = options,
    .options_size = sizeof(struct redeem_options),
    .run = redeem,
};
