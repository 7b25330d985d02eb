/* folder_watch.h: tells when something may have happened to some files. It watches folders, since a
 * watch on a file goes deaf once the file is replaced, and never trusts the name in an event. */
#pragma once

#include "core/loop.h"

struct folder_watch;

struct folder_watch *folder_watch_new(struct loop *loop, void (*stirred)(void *context),
                                      void *context);
void folder_watch_free(struct folder_watch *watch);

/* Watches, in place of what it did before, the folder of each of these absolute paths and of every
 * symbolic link on the way there. What cannot be watched is left to the caller's polling. */
void folder_watch_aim(struct folder_watch *watch, const GPtrArray *paths);
