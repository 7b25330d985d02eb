#include "core/program.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "core/clock.h"
#include "core/embedded.h"
#include "core/error.h"
#include "core/folder_watch.h"
#include "core/path.h"
#include "core/source_file.h"

/* One save raises several events. So does a log beside the scripts, which gets at most this share
 * of a CPU. */
constexpr double EVENT_SECONDS = 0.02;
constexpr double EVENT_SHARE = 0.05;
/* Polling finds what raises no event, such as a folder made anew, and takes this share of a CPU. */
constexpr double POLL_SECONDS = 2;
constexpr double POLL_SHARE = 0.002;
constexpr double COMPLAINT_SECONDS = 10;
enum { MOST_COMPLAINTS = 1000 };

struct program {
    struct programs *programs;
    char *name, *folder;
    struct source_file *main; /* one of `files` */
    GHashTable *files;        /* by path */
    unsigned users;
    bool reload_wanted;
    atomic_uint revision, overruns;
    GHashTable *complaints; /* by text; nullptr until the first */
    double complaints_since;
};

struct complaint {
    unsigned count;
    char first_agent[];
};

struct programs {
    struct loop *loop;
    void (*changed)(void *context);
    void *context;
    struct folder_watch *watch;
    struct timer check;
    double check_cost; /* CPU seconds, of the last */
    bool reloading;

    pthread_mutex_t lock; /* guards what follows, and the programs and files in it */
    GHashTable *all;
    GHashTable *by_path; /* those that can be shared */
    bool aim_stale;
};

static void check_soon(void *context)
{
    struct programs *programs = context;
    double delay = fmax(EVENT_SECONDS, programs->check_cost / EVENT_SHARE);
    if (programs->watch && programs->check.due > loop_steady(programs->loop) + delay)
        timer_start(programs->loop, &programs->check, delay);
}

static struct source_file *add_file(struct program *program, const char *path, const char *text)
{
    struct programs *programs = program->programs;
    struct source_file *file = source_file_new(path, text);
    g_hash_table_insert(program->files, file->path, file);
    if (!programs->aim_stale)
        loop_post(programs->loop, check_soon, programs);
    programs->aim_stale = true;
    return file;
}

static void forget_faults(struct program *program)
{
    program->overruns = 0;
    g_clear_pointer(&program->complaints, g_hash_table_destroy);
}

/* A program changes only when all its files have settled, since one edit may span several. */
static enum file_state check_program(struct program *program)
{
    g_autoptr(GSList) changed = nullptr;
    bool settling = false;
    GHashTableIter files;
    g_hash_table_iter_init(&files, program->files);
    for (void *file; g_hash_table_iter_next(&files, nullptr, &file);) {
        enum file_state state = source_file_check(file, &program->programs->aim_stale);
        settling |= state == FILE_SETTLING;
        if (state == FILE_CHANGED)
            changed = g_slist_prepend(changed, file);
    }
    if (settling)
        return FILE_SETTLING;
    if (!changed && !program->reload_wanted)
        return FILE_SAME;
    for (GSList *each = changed; each; each = each->next)
        source_file_adopt(each->data);
    program->reload_wanted = false;
    forget_faults(program);
    program->revision++;
    return FILE_CHANGED;
}

static void aim(struct programs *programs)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    GHashTableIter all, files;
    g_hash_table_iter_init(&all, programs->by_path);
    for (void *program; g_hash_table_iter_next(&all, nullptr, &program);) {
        g_hash_table_iter_init(&files, ((struct program *)program)->files);
        for (void *path, *file; g_hash_table_iter_next(&files, &path, &file);)
            if (((struct source_file *)file)->on_disk)
                g_ptr_array_add(paths, path);
    }
    folder_watch_aim(programs->watch, paths);
    programs->aim_stale = false;
}

static void check_all(struct timer *timer)
{
    struct programs *programs = OWNER(timer, struct programs, check);
    double began = clock_thread_cpu();
    bool changed = false, settling = false;

    pthread_mutex_lock(&programs->lock);
    GHashTableIter all;
    g_hash_table_iter_init(&all, programs->all);
    for (void *program; g_hash_table_iter_next(&all, &program, nullptr);) {
        enum file_state state = check_program(program);
        changed |= state == FILE_CHANGED;
        settling |= state == FILE_SETTLING;
    }
    changed |= programs->reloading && !settling;
    programs->reloading &= settling;
    /* Look once more after aiming: a save just before it raised no event. */
    settling |= programs->aim_stale;
    if (programs->aim_stale)
        aim(programs);
    pthread_mutex_unlock(&programs->lock);

    programs->check_cost = clock_thread_cpu() - began;
    double poll = fmax(POLL_SECONDS, programs->check_cost / POLL_SHARE);
    timer_start(programs->loop, timer, settling ? SETTLE_SECONDS : fmin(poll, MINUTE));
    if (changed)
        programs->changed(programs->context);
}

struct programs *programs_new(struct loop *loop, void (*changed)(void *context), void *context)
{
    struct programs *programs = g_new(struct programs, 1);
    *programs = (struct programs){
        .loop = loop,
        .changed = changed,
        .context = context,
        .watch = changed ? folder_watch_new(loop, check_soon, programs) : nullptr,
        .check.fire = check_all,
        .all = g_hash_table_new(nullptr, nullptr),
        .by_path = g_hash_table_new(g_str_hash, g_str_equal),
    };
    pthread_mutex_init(&programs->lock, nullptr);
    if (programs->watch)
        timer_start(loop, &programs->check, POLL_SECONDS);
    return programs;
}

void programs_free(struct programs *programs)
{
    g_clear_pointer(&programs->watch, folder_watch_free);
    loop_run_posts(programs->loop); /* one may point here */
    timer_stop(programs->loop, &programs->check);
    g_hash_table_destroy(programs->by_path);
    g_hash_table_destroy(programs->all);
    pthread_mutex_destroy(&programs->lock);
    g_free(programs);
}

bool programs_reloading(const struct programs *programs)
{
    return programs->reloading;
}

bool programs_reload(struct programs *programs)
{
    if (!programs->watch)
        return false;
    programs->reloading = true;
    pthread_mutex_lock(&programs->lock);
    GHashTableIter all;
    g_hash_table_iter_init(&all, programs->all);
    for (void *program; g_hash_table_iter_next(&all, &program, nullptr);)
        ((struct program *)program)->reload_wanted = true;
    pthread_mutex_unlock(&programs->lock);
    timer_start(programs->loop, &programs->check, 0);
    return true;
}

struct program *program_open(struct programs *programs, const char *path, const char *source)
{
    g_autofree char *whole = path_absolute(path);
    pthread_mutex_lock(&programs->lock);
    struct program *program = source ? nullptr : g_hash_table_lookup(programs->by_path, whole);
    if (!program) {
        program = g_new0(struct program, 1);
        program->programs = programs;
        program->name = g_strdup(path);
        program->folder = source ? nullptr : g_path_get_dirname(whole);
        program->files = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, source_file_free);
        program->main = add_file(program, whole, source);
        g_hash_table_add(programs->all, program);
        if (!source)
            g_hash_table_insert(programs->by_path, program->main->path, program);
    }
    program->users++;
    pthread_mutex_unlock(&programs->lock);
    return program;
}

struct program *program_ref(struct program *program)
{
    pthread_mutex_lock(&program->programs->lock);
    program->users++;
    pthread_mutex_unlock(&program->programs->lock);
    return program;
}

void program_unref(struct program *program)
{
    if (!program)
        return;
    struct programs *programs = program->programs;
    pthread_mutex_lock(&programs->lock);
    if (--program->users == 0) {
        g_hash_table_remove(programs->all, program);
        if (program->folder)
            g_hash_table_remove(programs->by_path, program->main->path);
        g_hash_table_destroy(program->files);
        forget_faults(program);
        g_free(program->folder);
        g_free(program->name);
        g_free(program);
    }
    pthread_mutex_unlock(&programs->lock);
}

static bool has_module(const struct program *program, bool (*is_it)(const char *, void *),
                       void *context)
{
    GHashTableIter files;
    g_hash_table_iter_init(&files, program->files);
    for (void *each; g_hash_table_iter_next(&files, nullptr, &each);) {
        const struct source_file *file = each;
        if (file != program->main && file->on_disk && is_it(file->path, context))
            return true;
    }
    return false;
}

bool program_others_require(struct program *program, bool (*is_it)(const char *path, void *context),
                            void *context)
{
    bool found = false;
    pthread_mutex_lock(&program->programs->lock);
    GHashTableIter all;
    g_hash_table_iter_init(&all, program->programs->by_path);
    for (void *other; !found && g_hash_table_iter_next(&all, nullptr, &other);)
        found = other != program && has_module(other, is_it, context);
    pthread_mutex_unlock(&program->programs->lock);
    return found;
}

const char *program_name(const struct program *program)
{
    return program->name;
}

const char *program_path(const struct program *program)
{
    return program->main->path;
}

const char *program_folder(const struct program *program)
{
    return program->folder;
}

unsigned program_revision(const struct program *program)
{
    return program->revision;
}

static GBytes *chunk_at(struct program *program, const char *path, const char *text,
                        const char *module, struct caucus_error *error)
{
    struct source_file *file = g_hash_table_lookup(program->files, path);
    return source_file_chunk(file ? file : add_file(program, path, text), module, error);
}

unsigned program_overruns(struct program *program, unsigned more)
{
    return atomic_fetch_add(&program->overruns, more) + more;
}

void program_forget_faults(struct program *program)
{
    pthread_mutex_lock(&program->programs->lock);
    forget_faults(program);
    pthread_mutex_unlock(&program->programs->lock);
}

static struct complaint *find_complaint(struct program *program, const char *agent,
                                        const char *text)
{
    if (program->complaints && (clock_steady() > program->complaints_since + COMPLAINT_SECONDS ||
                                g_hash_table_size(program->complaints) > MOST_COMPLAINTS))
        g_clear_pointer(&program->complaints, g_hash_table_destroy);
    if (!program->complaints) {
        program->complaints = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
        program->complaints_since = clock_steady();
    }
    struct complaint *complaint = g_hash_table_lookup(program->complaints, text);
    if (!complaint) {
        complaint = g_malloc(sizeof *complaint + strlen(agent) + 1);
        complaint->count = 1;
        g_stpcpy(complaint->first_agent, agent);
        g_hash_table_insert(program->complaints, g_strdup(text), complaint);
    }
    return complaint;
}

unsigned program_count_complaint(struct program *program, const char *agent, const char *text)
{
    pthread_mutex_lock(&program->programs->lock);
    struct complaint *complaint = find_complaint(program, agent, text);
    unsigned count = g_str_equal(complaint->first_agent, agent) ? 1 : ++complaint->count;
    pthread_mutex_unlock(&program->programs->lock);
    return count;
}

static GBytes *module_chunk(struct program *program, const char *module, struct caucus_error *error)
{
    struct caucus_error why = {CAUCUS_NOT_FOUND, "a script given as text has no folder"};
    GBytes *chunk = nullptr;
    if (program->folder) {
        g_autofree char *path = g_build_filename(program->folder, module, nullptr);
        chunk = chunk_at(program, path, nullptr, module, &why);
    }
    if (!chunk && why.code == CAUCUS_NOT_FOUND && embedded_text(module))
        chunk = chunk_at(program, module, embedded_text(module), module, &why);
    if (!chunk)
        fail(error, why.code, "%s", why.message);
    return chunk;
}

bool program_lend_chunk(struct program *program, const char *module,
                        void (*use)(void *context, GBytes *chunk), void *context,
                        struct caucus_error *error)
{
    pthread_mutex_lock(&program->programs->lock);
    GBytes *chunk = module ? module_chunk(program, module, error)
                           : source_file_chunk(program->main, program->name, error);
    if (chunk)
        use(context, chunk);
    pthread_mutex_unlock(&program->programs->lock);
    return chunk != nullptr;
}
