/* SPDX-License-Identifier: GPL-2.0 */
/* What tasks can do. Only the I/O thread may call. */
#ifndef MIGRATION_ACTION_H
#define MIGRATION_ACTION_H

#include "migration/migration.h"

struct action;

/* One try at an action. The caller zeroes it and fills the first part. */
struct attempt {
	const struct action *action;
	struct catalog *catalog;
	u64 image; /* its id */
	struct error error;
	void (*done)(struct attempt *attempt, int err); /* may run at once */

	/* Private. */
	struct migration_run run;
	struct timer poll;
	u32 percent;
	bool cancelled;
};

/* NULL if there is none of that name. */
const struct action *action_find(const char *name);
/* Whether it must not wait for other work on its image. */
bool action_is_urgent(const struct action *action);

/* Finds what @spec means to @action. */
int action_target(const struct action *action, struct catalog *catalog,
		  const char *spec, const struct image_info **info,
		  struct error *error);
/* Refuses what cannot succeed, or sets *@message, to free(). */
int action_check(const struct action *action, const struct image_info *info,
		 char **message, struct error *error);

void attempt_start(struct attempt *attempt);
u32 attempt_percent(const struct attempt *attempt);
/* Hastens done(), if the work can be stopped. */
void attempt_cancel(struct attempt *attempt);

#endif
