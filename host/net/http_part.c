/* An HTTP client as a part of a worker. */
#include "core/worker.h"
#include "net/http.h"

void *http_part_new(void *worker)
{
    const struct worker *owner = worker;
    return http_client_new(owner->loop, owner->config);
}

void http_part_free(void *client)
{
    http_client_free(client);
}
