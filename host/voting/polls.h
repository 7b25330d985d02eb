/* polls.h: finds out when tasks complete. Everyone who follows a task shares one series of polls,
 * which start fast and slow down with its age. */
#pragma once

#include "voting/client.h"

struct polls;

enum finding { FOUND_OPEN, FOUND_MISSING, FOUND_COMPLETE };

/* Lives inside its owner. Set `told` and zero the rest. */
struct follower {
    /* After each poll that got an answer. With FOUND_COMPLETE the following has ended, and `report`
     * is borrowed. It may unfollow. */
    void (*told)(struct follower *follower, enum finding finding, json_t *report);
    struct watch *watch;
    GList link;
};

/* Borrows `client`, whose query URL must be set before anyone follows. */
struct polls *polls_new(const struct client *client, struct log *log);
/* Once no one follows. */
void polls_free(struct polls *polls);

/* `age` is how long the caller has known of the task, in seconds. Ignores a repeat. */
void polls_follow(struct polls *polls, const char *task_id, double age, struct follower *follower);
/* There is reason to think that the task has just completed: polls without waiting its turn. */
void polls_hurry(struct follower *follower);
/* Does nothing if it is not following. */
void polls_unfollow(struct follower *follower);
