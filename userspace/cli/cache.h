/* SPDX-License-Identifier: GPL-2.0 */
/* The commands for persistent caches of Ceph images. */
#ifndef CLI_CACHE_H
#define CLI_CACHE_H

#include "cli/command.h"
#include "control/message.h"

extern const struct command cache_commands[];

/* The part of `urbd status` about @cache, which may be NULL. */
void print_cache(json_object *cache);

#endif
