/* The protocol of sd_notify(3) is one datagram. Linking libsystemd for it would load several more
 * libraries at every start. */
#include "cli/systemd.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <glib.h>

static char *message_for(enum caucus_state state)
{
    switch (state) {
    case CAUCUS_RUNNING: return g_strdup("READY=1");
    case CAUCUS_RELOADING:
        return g_strdup_printf("RELOADING=1\nMONOTONIC_USEC=%" G_GINT64_FORMAT,
                               g_get_monotonic_time());
    case CAUCUS_STOPPING: break;
    }
    return g_strdup("STOPPING=1");
}

/* A failure goes unreported: the manager notices the silence, and says so. */
void systemd_notify(enum caucus_state state)
{
    const char *path = g_getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;
    if (length == 0 || length > sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, length);
    if (*path == '@') /* an abstract name */
        address.sun_path[0] = '\0';

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    g_autofree char *message = message_for(state);
    sendto(fd, message, strlen(message), MSG_NOSIGNAL, (const struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
    close(fd);
}
