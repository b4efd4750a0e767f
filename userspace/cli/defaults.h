/* SPDX-License-Identifier: GPL-2.0 */
/* The options of `urbd config` that commands apply. */
#ifndef CLI_DEFAULTS_H
#define CLI_DEFAULTS_H

#include "cli/command.h"
#include "control/message.h"

/* Takes the flag --@name, a setting of rbd's. @text, or NULL, must last. */
int defaults_take_flag(struct args *args, const char *name, const char *text,
		       struct error *error);

/*
 * What is in effect for @spec, which need not exist: then for its pool, or else
 * globally, as with NULL. A flag such as --rbd-default-order stands between the
 * global level and the pool's, as in rbd. *@defaults is the caller's to put.
 */
int defaults_fetch(const struct args *args, const char *spec,
		   json_object **defaults, struct error *error);

const char *default_text(json_object *defaults, enum option_id id);
u64 default_number(json_object *defaults, enum option_id id);

/* For a command that needs just one. */
int defaults_number(const struct args *args, const char *spec,
		    enum option_id id, u64 *value, struct error *error);

#endif
