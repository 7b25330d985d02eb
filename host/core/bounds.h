/* bounds.h: the fixed limits on input and pending work. docs/limits.md lists them for users. */
#pragma once

enum {
    MEBIBYTE = 1024 * 1024,

    MAX_ID_BYTES = 255,   /* of an agent or a task */
    MAX_KEY_BYTES = 1024, /* in the store */
    MAX_SCRIPT_BYTES = 16 * MEBIBYTE,
    MAX_MESSAGE_BYTES = 8 * MEBIBYTE, /* on a bus; also a ballot or a stored value */
    MAX_RESPONSE_BYTES = 64 * MEBIBYTE,
    MAX_JSON_BYTES = 64 * MEBIBYTE,
    MAX_JSON_DEPTH = 200,
    MAX_MAILBOX_LETTERS = 10000, /* events that wait for one agent, or tasks in one local queue */
    MAX_CHAIN_LENGTH = 256,      /* handlers in a row, each set off by the one before */
    MAX_OUTPUT_BYTES = 64 * MEBIBYTE, /* of each stream of a program that a script runs */
    MAX_OPERATIONS_AT_ONCE = 32,      /* an agent's of one kind, such as HTTP requests */
    MAX_OPEN_FILES = 64,              /* of a script */
};
