/* path.h: questions about the names of files. */
#pragma once

/* Whether `real`, a path free of links, is `folder` or below it. False with no `folder`. */
bool path_lies_in(const char *real, const char *folder);
/* Without "./" and doubled slashes. Links and ".." stay as they are, because a link may be swapped
 * later. The caller frees it. */
char *path_absolute(const char *path);
