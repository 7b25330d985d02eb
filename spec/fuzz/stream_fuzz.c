/* A request for the live stream, sent over a WebSocket to a service in this process. A '~' stands
 * for the id of a task that streams. The service must answer or hang up. */
#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

#include "core/bounds.h"
#include "core/host.h"
#include "core/json.h"
#include "fuzz.h"
#include "service/service.h"
#include "voting/documents.h"

static struct service *service;
static struct http_address address;
static char *task_id;

static void on_created(void *created, unsigned status, GString *body)
{
    json_auto_t *answer = json_parse(body->str, body->len, nullptr);
    task_id = g_strdup(json_text_at(answer, "social_task_id"));
    if (!task_id)
        g_error("status %u: %s", status, body->str);
    g_string_free(body, TRUE);
    sem_post(created);
}

static void create_task(void *created)
{
    json_auto_t *plan = json_pack("{s:[s]}", "peers", "a");
    json_auto_t *payload = task_for_peers(plan, "a", nullptr);
    json_object_set(json_object_get(payload, "social_task"), "enable_live_streaming", json_true());
    service_create_task(service, payload, nullptr, (struct asker){on_created, .context = created});
}

static void start_service()
{
    static struct service_settings settings = {
        .http = {.max_body = MEBIBYTE, .max_connections = 1024, .idle_seconds = 60}};
    GPtrArray *addresses = g_ptr_array_new();
    g_ptr_array_add(addresses, "127.0.0.1:0");
    settings.addresses = addresses;
    struct caucus_config *config = caucus_config_new();
    config->throwaway_state = true;
    struct caucus_error error;
    struct caucus_host *host = caucus_new(config, nullptr, &error);
    service = host ? service_new(host, &settings, &error) : nullptr;
    if (!service || !http_address_parse(service_url(service) + strlen("http://"), &address, &error))
        g_error("%s", error.message);

    static sem_t created;
    sem_init(&created, 0, 0);
    caucus_start(host);
    worker_call(host_first_worker(host), create_task, &created);
    TEMP_FAILURE_RETRY(sem_wait(&created)); /* libFuzzer's own timer interrupts such calls */
}

/* One text frame, masked with zeros. */
static void append_frame(GString *out, const GString *text)
{
    enum { FINAL_TEXT = 0x81, MASKED = 0x80, SHORT = 125, TWO_BYTES = 126 };
    g_string_append_c(out, (char)FINAL_TEXT);
    g_string_append_c(out, (char)(MASKED | (text->len <= SHORT ? text->len : TWO_BYTES)));
    if (text->len > SHORT)
        g_string_append_len(out, (const char *)&(uint16_t){GUINT16_TO_BE(text->len)}, 2);
    g_string_append_len(out, "\0\0\0\0", 4);
    g_string_append_len(out, text->str, (gssize)text->len);
}

/* Reads until something follows the handshake, or the service hangs up. */
static void await_reply(int peer)
{
    char reply[4096] = "";
    size_t length = 0;
    for (ssize_t count = 1;
         count > 0 && (!strstr(reply, "\r\n\r\n") || reply[length - 1] == '\n');) {
        count = TEMP_FAILURE_RETRY(recv(peer, reply + length, sizeof reply - 1 - length, 0));
        length += (size_t)MAX(count, 0);
    }
    g_assert_true(g_str_has_prefix(reply, "HTTP/1.1 101"));
}

static void exchange(const GString *request)
{
    int peer = socket(AF_INET, SOCK_STREAM, 0);
    g_assert_cmpint(peer, >=, 0);
    /* Closing with a reset leaves no port in TIME_WAIT. */
    setsockopt(peer, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    g_assert_no_errno((int)TEMP_FAILURE_RETRY(
        connect(peer, (struct sockaddr *)&address.socket, sizeof address.socket)));
    g_assert_no_errno(
        (int)TEMP_FAILURE_RETRY(send(peer, request->str, request->len, MSG_NOSIGNAL)));
    await_reply(peer);
    close(peer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!service)
        start_service();
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)MIN(size, 8192));
    g_string_replace(text, "~", task_id, 2);
    g_autoptr(GString) request = g_string_new(
        "GET / HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n");
    append_frame(request, text);
    exchange(request);
    return 0;
}
