#include "net/http_multi.h"

#include <unistd.h>

#include "net/tls.h"

struct http_multi {
    struct loop *loop;
    CURLM *curl;
    void (*finished)(CURL *easy, CURLcode result);
    GHashTable *watches; /* by descriptor */
    struct job now;
    struct timer later;
};

/* libcurl loses interest in a connection after each transfer. Its watch stays armed regardless,
 * which saves two system calls a request. That is safe only if close_connection will see the socket
 * go, and libcurl closes two kinds by itself: the resolver's, and any that is still connecting. */
struct watch {
    uv_poll_t poll;
    struct http_multi *multi;
    curl_socket_t socket;
    int armed;      /* the events that libuv polls for */
    bool wanted;    /* by libcurl, at present */
    bool connected; /* to a server */
};

static void act(struct http_multi *multi, curl_socket_t socket, int events)
{
    int count;
    curl_multi_socket_action(multi->curl, socket, events, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(multi->curl, &count));)
        multi->finished(message->easy_handle, message->data.result);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct watch *watch = OWNER(poll, struct watch, poll);
    if (status < 0 || !watch->wanted) {
        uv_poll_stop(poll);
        watch->armed = 0;
    }
    if (status < 0) /* libcurl learns the cause by trying */
        events = UV_READABLE | UV_WRITABLE;
    if (watch->wanted)
        act(watch->multi, watch->socket,
            (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void free_watch(uv_handle_t *poll)
{
    g_free(OWNER(poll, struct watch, poll));
}

static void close_watch(void *data)
{
    struct watch *watch = data;
    uv_close((uv_handle_t *)&watch->poll, free_watch);
}

static struct watch *add_watch(struct http_multi *multi, curl_socket_t socket)
{
    struct watch *watch = g_new(struct watch, 1);
    *watch = (struct watch){.multi = multi, .socket = socket};
    if (uv_poll_init_socket(loop_uv(multi->loop), &watch->poll, socket) < 0) {
        g_free(watch);
        return nullptr;
    }
    g_hash_table_replace(multi->watches, &watch->socket, watch);
    return watch;
}

static curl_socket_t open_connection(void *, curlsocktype, struct curl_sockaddr *address)
{
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static int close_connection(void *context, curl_socket_t socket)
{
    struct http_multi *multi = context;
    g_hash_table_remove(multi->watches, &socket);
    return close(socket);
}

/* The resolver's sockets are a local pair. */
static bool is_remote(curl_socket_t socket)
{
    int family = AF_UNIX;
    getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    return family != AF_UNIX;
}

static int on_interest(CURL *, curl_socket_t socket, int what, void *context, void *)
{
    struct http_multi *multi = context;
    struct watch *watch = g_hash_table_lookup(multi->watches, &socket);
    if (what == CURL_POLL_REMOVE) {
        if (watch && watch->connected)
            watch->wanted = false;
        else
            g_hash_table_remove(multi->watches, &socket);
        return 0;
    }
    if (!watch)
        watch = add_watch(multi, socket);
    if (!watch)
        return 0; /* the transfer times out; an error here would end all the others too */
    int events = (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
    if (events != watch->armed)
        uv_poll_start(&watch->poll, events, on_ready);
    watch->armed = events;
    watch->wanted = true;
    if (!watch->connected && (events & UV_READABLE)) /* nobody reads while connecting */
        watch->connected = is_remote(socket);
    return 0;
}

static void act_now(struct job *job)
{
    act(OWNER(job, struct http_multi, now), CURL_SOCKET_TIMEOUT, 0);
}

static void act_later(struct timer *timer)
{
    act(OWNER(timer, struct http_multi, later), CURL_SOCKET_TIMEOUT, 0);
}

static int on_deadline(CURLM *, long milliseconds, void *context)
{
    struct http_multi *multi = context;
    if (milliseconds == 0)
        job_queue(multi->loop, &multi->now);
    else if (milliseconds > 0)
        timer_start(multi->loop, &multi->later, (double)milliseconds / 1000);
    else
        timer_stop(multi->loop, &multi->later);
    return 0;
}

struct http_multi *http_multi_new(struct loop *loop, long connections,
                                  void (*finished)(CURL *easy, CURLcode result))
{
    tls_init();
    curl_global_init(CURL_GLOBAL_DEFAULT); /* counted, and safe from any thread */
    struct http_multi *multi = g_new(struct http_multi, 1);
    *multi = (struct http_multi){
        .loop = loop,
        .curl = curl_multi_init(),
        .finished = finished,
        .watches = g_hash_table_new_full(g_int_hash, g_int_equal, nullptr, close_watch),
        .now.run = act_now,
        .later.fire = act_later,
    };
    curl_multi_setopt(multi->curl, CURLMOPT_MAXCONNECTS, connections);
    curl_multi_setopt(multi->curl, CURLMOPT_SOCKETFUNCTION, on_interest);
    curl_multi_setopt(multi->curl, CURLMOPT_SOCKETDATA, multi);
    curl_multi_setopt(multi->curl, CURLMOPT_TIMERFUNCTION, on_deadline);
    curl_multi_setopt(multi->curl, CURLMOPT_TIMERDATA, multi);
    return multi;
}

void http_multi_free(struct http_multi *multi)
{
    curl_multi_cleanup(multi->curl);
    g_hash_table_destroy(multi->watches);
    job_cancel(multi->loop, &multi->now);
    timer_stop(multi->loop, &multi->later);
    g_free(multi);
    curl_global_cleanup();
}

CURL *http_multi_new_easy(struct http_multi *multi)
{
    CURL *easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_connection);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_connection);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, multi);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* or removing it waits for a name lookup */
    return easy;
}

void http_multi_add(struct http_multi *multi, CURL *easy)
{
    curl_multi_add_handle(multi->curl, easy);
}

void http_multi_remove(struct http_multi *multi, CURL *easy)
{
    curl_multi_remove_handle(multi->curl, easy);
}
