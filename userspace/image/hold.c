// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "image/hold.h"
#include "image/private.h"
#include "image/proxy.h"

struct hold {
	struct sched *sched;
	struct opener opener;
	struct task task;
	bool searching;
	int err;
	struct error error;
	store_done_fn *done; /* NULL once it is not wanted */
	void *arg;
};

void hold_free(struct hold *hold)
{
	if (!hold)
		return;
	hold->done = NULL;
	if (hold->searching)
		return;
	task_cancel(&hold->task);
	if (hold->opener.face)
		image_close(&hold->opener);
	free(hold);
}

static void answer(struct task *task)
{
	struct hold *hold = container_of(task, struct hold, task);

	hold->done(hold->arg, hold->err);
}

static void found(void *arg, int err, const struct image_info *info)
{
	struct hold *hold = arg;

	hold->searching = false;
	hold->err = err;
	if (!hold->done) {
		hold_free(hold);
		return;
	}
	if (!err)
		image_open_info(info, &hold->opener);
	sched_defer(hold->sched, &hold->task);
}

struct hold *hold_new(struct catalog *catalog, const char *spec,
		      const char *connection, store_done_fn *done, void *arg)
{
	struct hold *hold = xzalloc(sizeof(*hold));
	struct spec parsed;
	char *address;
	const int err = spec_parse(spec, NULL, &parsed, &hold->error);

	hold->sched = catalog->sched;
	hold->opener =
		(struct opener){ .kind = OPENER_DAEMON, .read_only = true };
	hold->task.run = answer;
	hold->done = done;
	hold->arg = arg;
	if (err) {
		hold->err = err;
		sched_defer(hold->sched, &hold->task);
		return hold;
	}
	hold->searching = true;
	hold->err = -EINPROGRESS;
	address = spec_text(&parsed);
	proxy_get(catalog, address, connection, &hold->error, found, hold);
	free(address);
	return hold;
}

int hold_outcome(const struct hold *hold, struct error *error)
{
	if (hold->err && hold->err != -EINPROGRESS)
		*error = hold->error;
	return hold->err;
}

const char *hold_spec(const struct hold *hold)
{
	return hold->opener.image->spec;
}

const struct image_info *hold_info(const struct hold *hold)
{
	return image_info(&hold->opener);
}
