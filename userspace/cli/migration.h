/* SPDX-License-Identifier: GPL-2.0 */
/* What other commands show of migrations. */
#ifndef CLI_MIGRATION_H
#define CLI_MIGRATION_H

#include "base/json.h"

/* The section of `status`. NULL prints nothing. */
void print_migration(json_object *status);

#endif
