/* journal_schema.h: the tables of journal.db. */
#pragma once

#include "core/database.h"

extern const struct schema journal_schema;
