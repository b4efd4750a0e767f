// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "remote/tether.h"

#define RETRY_DELAY SEC

enum tether_state {
	TETHER_CLOSED,
	TETHER_OPENING,
	TETHER_OPEN,
	TETHER_BROKEN, /* it is closed once its requests are back */
};

struct tether {
	struct tether_options options;
	struct sched *sched;
	enum tether_state state;
	struct remote *remote;
	struct remote_call opening;
	struct timer retry;
	struct list waiting;
	u32 in_flight;
	bool freed; /* while it was being opened */
	struct error error;
	struct error trouble;
};

struct errand {
	struct remote_io request;
	struct tether *tether;
	struct io *io;
	struct list link;
	bool repeated;
};

static void advance(struct tether *tether);

static void complain(struct tether *tether, const char *cause)
{
	const bool news = !*tether->trouble.text;

	fail(&tether->trouble, 0, "%s; %s", cause, tether->options.advice);
	if (news)
		report(REPORT_ERROR, "%s", tether->trouble.text);
}

static void end_errand(struct errand *errand, int err)
{
	struct io *io = errand->io;

	io->run = errand->request.io.run;
	free(errand);
	io->done(io, err);
}

/* A server may have been restarted, so a failure gets one new connection. */
static void returned(struct io *io, int err)
{
	struct errand *errand = container_of(io, struct errand, request.io);
	struct tether *tether = errand->tether;
	const bool broke = err && !tether->options.patient;
	const bool again = broke && !errand->repeated;

	tether->in_flight--;
	if (again) {
		errand->repeated = true;
		tether->state = TETHER_BROKEN;
		list_add_tail(&tether->waiting, &errand->link);
	} else if (broke) {
		fail(&tether->error, err, "cannot read '%s': %s",
		     tether->options.address, strerror(-err));
		complain(tether, tether->error.text);
	}
	advance(tether);
	if (!again)
		end_errand(errand, broke ? -EIO : err);
}

static void disconnect(struct tether *tether)
{
	remote_free(tether->remote);
	tether->remote = NULL;
	tether->state = TETHER_CLOSED;
}

static void refuse_waiting(struct tether *tether, int err)
{
	struct errand *errand;
	struct list refused;

	disconnect(tether);
	list_take(&refused, &tether->waiting);
	while ((errand = list_pop(&refused, struct errand, link)))
		end_errand(errand, err);
}

static void resized(struct remote *remote, u64 least)
{
	const struct tether *tether = remote->owner;

	if (tether->options.resized)
		tether->options.resized(tether->options.arg, remote->info.size);
}

static void watch_size(struct tether *tether)
{
	tether->remote->owner = tether;
	tether->remote->resized = resized;
}

static void open_ended(struct remote_call *call, int err)
{
	struct tether *tether = container_of(call, struct tether, opening);
	const struct tether_options *options = &tether->options;

	tether->state = TETHER_CLOSED;
	if (tether->freed) {
		tether_free(tether);
		return;
	}
	if (!err &&
	    strcmp(tether->remote->info.identity, options->identity) != 0)
		err = fail(&tether->error, -ESTALE,
			   "'%s' has been changed or replaced",
			   options->address);
	if (!err) {
		*tether->trouble.text = '\0';
		tether->state = TETHER_OPEN;
		watch_size(tether);
		resized(tether->remote, tether->remote->info.size);
		advance(tether);
		return;
	}
	if (err == -ESHUTDOWN && options->patient) {
		refuse_waiting(tether, err);
		return;
	}
	complain(tether, tether->error.text);
	if (options->patient && err != -ESTALE && err != -ENOENT)
		sched_timer(tether->sched, &tether->retry, RETRY_DELAY);
	else
		refuse_waiting(tether, -EIO);
}

static void begin_open(struct tether *tether)
{
	const struct remote_options options = {
		.address = tether->options.address,
		.connection = tether->options.connection,
		.identity = tether->options.identity,
		.read_only = tether->options.read_only,
	};

	if (!tether->remote)
		tether->remote = remote_new(tether->sched, &options);
	tether->state = TETHER_OPENING;
	tether->opening = (struct remote_call){ .verb = REMOTE_OPEN,
						.error = &tether->error,
						.done = open_ended };
	remote_call(tether->remote, &tether->opening);
}

static void advance(struct tether *tether)
{
	struct errand *errand;

	if (tether->state == TETHER_BROKEN && !tether->in_flight)
		disconnect(tether);
	if (tether->state == TETHER_CLOSED && !timer_is_set(&tether->retry) &&
	    !list_empty(&tether->waiting))
		begin_open(tether);
	while (tether->state == TETHER_OPEN &&
	       (errand = list_pop(&tether->waiting, struct errand, link))) {
		tether->in_flight++;
		remote_submit(tether->remote, &errand->request);
	}
}

static void retry(struct timer *timer)
{
	advance(container_of(timer, struct tether, retry));
}

void tether_submit(struct tether *tether, struct io *io, u64 at)
{
	struct errand *errand = xzalloc(sizeof(*errand));

	errand->request.io = *io;
	errand->request.io.done = returned;
	errand->request.at = at;
	errand->tether = tether;
	errand->io = io;
	list_add_tail(&tether->waiting, &errand->link);
	advance(tether);
}

struct tether *tether_new(struct sched *sched,
			  const struct tether_options *options,
			  struct remote *remote)
{
	struct tether *tether = xzalloc(sizeof(*tether));

	tether->options = *options;
	tether->options.address = xstrdup(options->address);
	tether->options.connection = copy_or_null(options->connection);
	tether->options.identity = xstrdup(options->identity);
	tether->options.advice = xstrdup(options->advice);
	tether->sched = sched;
	tether->remote = remote;
	tether->state = remote ? TETHER_OPEN : TETHER_CLOSED;
	tether->retry.fire = retry;
	list_init(&tether->waiting);
	if (remote)
		watch_size(tether);
	return tether;
}

void tether_free(struct tether *tether)
{
	if (!tether)
		return;
	assert(!tether->in_flight && list_empty(&tether->waiting));
	tether->freed = true;
	if (tether->state == TETHER_OPENING)
		return;
	timer_cancel(&tether->retry);
	remote_free(tether->remote);
	free((char *)tether->options.address);
	free((char *)tether->options.connection);
	free((char *)tether->options.identity);
	free((char *)tether->options.advice);
	free(tether);
}

bool tether_rest(struct tether *tether)
{
	if (tether->in_flight || !list_empty(&tether->waiting) ||
	    tether->state == TETHER_OPENING)
		return false;
	disconnect(tether);
	return true;
}

const char *tether_trouble(const struct tether *tether)
{
	return tether->trouble.text;
}
