/* embedded.h: text files from scripts/ that are built into the program. CMakeLists.txt picks them.
 */
#pragma once

struct embedded_file {
    const char *path; /* below scripts/, such as "rules/plurality-count.lua" */
    const char *text;
};

/* Sorted by path; ends with a zeroed entry. */
extern const struct embedded_file embedded_files[];

/* nullptr if there is no such file. */
const char *embedded_text(const char *path);
