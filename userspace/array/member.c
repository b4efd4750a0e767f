// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "array/member.h"

#define CLOSE_POLL MSEC

static void trip_arrive(struct task *task)
{
	struct trip *trip = container_of(task, struct trip, task);

	trip->work(trip);
}

static void trip_return(struct task *task)
{
	struct trip *trip = container_of(task, struct trip, task);
	struct member *member = trip->member;

	if (member->berth)
		member->stats = trip->stats;
	member->busy--;
	trip->done(trip);
}

void trip_send(struct trip *trip, struct member *member, trip_fn *work,
	       trip_fn *done)
{
	trip->member = member;
	trip->work = work;
	trip->done = done;
	trip->task.run = trip_arrive;
	member->busy++;
	if (member->berth) {
		member->berth->send(member->berth, &trip->task);
		return;
	}
	trip->sending = true;
	work(trip);
	trip->sending = false;
}

void trip_end(void *arg, int err)
{
	struct trip *trip = arg;
	struct member *member = trip->member;

	trip->err = err;
	trip->task.run = trip_return;
	if (member->berth && member->store)
		store_stats(member->store, &trip->stats);
	if (member->berth)
		member->berth->reply(member->berth, &trip->task);
	else if (trip->sending)
		sched_defer(member->sched, &trip->task);
	else
		trip_return(&trip->task);
}

void trip_free(struct trip *trip)
{
	free(trip);
}

void trip_nothing(struct trip *trip)
{
	trip_end(trip, 0);
}

void trip_settle(struct trip *trip)
{
	store_settle(trip->member->store, false, trip_end, trip);
}

void trip_scan(struct trip *trip)
{
	store_scan(trip->member->store, trip->data, trip_end, trip);
}

void trip_commit(struct trip *trip)
{
	const struct txn *original = trip->data;
	const struct txn_step *step;
	struct txn *txn = txn_begin();

	list_for_each_entry(step, &original->steps, link)
		txn_add(txn, step);
	store_commit(trip->member->store, txn, trip_end, trip);
}

const struct store_stats *member_stats(struct member *member)
{
	if (!member->berth)
		store_stats(member->store, &member->stats);
	return &member->stats;
}

static void refreshed(struct trip *trip)
{
	trip->member = NULL;
}

void member_refresh(struct member *member)
{
	if (member->berth && !member->refresh.member)
		trip_send(&member->refresh, member, trip_nothing, refreshed);
}

struct closing {
	struct trip trip;
	struct member *member;
	struct timer timer; /* on one thread, then on the other */
	store_done_fn *done;
	void *arg;
};

static void close_when_stopped(struct timer *timer)
{
	struct closing *closing = container_of(timer, struct closing, timer);
	struct member *member = closing->member;
	int err = 0;

	if (member->store && !store_stop(member->store)) {
		sched_timer(member->sched, timer, CLOSE_POLL);
		return;
	}
	if (member->store)
		err = store_close(member->store);
	member->store = NULL;
	if (member->dev)
		member->host->close(member->dev);
	trip_end(&closing->trip, err);
}

static void stop_store(struct trip *trip)
{
	struct closing *closing = container_of(trip, struct closing, trip);

	closing->timer.fire = close_when_stopped;
	close_when_stopped(&closing->timer);
}

static void closed(struct trip *trip)
{
	struct closing *closing = container_of(trip, struct closing, trip);
	struct member *member = closing->member;

	if (member->berth)
		member->host->dismiss(member->berth);
	roll_clear(&member->roll);
	free(member->path);
	free(member);
	closing->done(closing->arg, trip->err);
	free(closing);
}

static void stop_when_idle(struct timer *timer)
{
	struct closing *closing = container_of(timer, struct closing, timer);
	struct member *member = closing->member;

	if (member->busy)
		sched_timer(member->host->sched, timer, CLOSE_POLL);
	else
		trip_send(&closing->trip, member, stop_store, closed);
}

void member_close(struct member *member, store_done_fn *done, void *arg)
{
	struct closing *closing = xzalloc(sizeof(*closing));

	closing->member = member;
	closing->timer.fire = stop_when_idle;
	closing->done = done;
	closing->arg = arg;
	/* The caller may be one of the store's own callbacks. */
	sched_timer(member->host->sched, &closing->timer, 0);
}

struct opening {
	struct trip trip;
	struct error *error;
	bool explained;
	member_opened_fn *opened;
	void *arg;
};

static int note_record(void *arg, struct slice key, struct slice value)
{
	struct opening *opening = arg;
	struct member *member = opening->trip.member;
	struct array_record record;
	struct error why;
	int err;

	if (!is_array_key(key))
		return ++member->nr_records == 2;
	err = array_record_decode(key, value, &record, &why);
	opening->explained = err;
	if (err)
		return fail(opening->error, err, "%s: %s", member->path,
			    why.text);
	if (record.kind == ARRAY_ROLL)
		member->roll = record.roll;
	return 0;
}

static int survey(struct opening *opening)
{
	struct member *member = opening->trip.member;
	const int err = store_read_catalog(member->store, note_record, opening);

	member->last_layer = store_new_layer(member->store);
	if (err < 0 && !opening->explained)
		fail(opening->error, err, "%s: cannot read the catalog: %s",
		     member->path, strerror(-err));
	return MIN(err, 0);
}

static void open_store(struct trip *trip)
{
	struct opening *opening = container_of(trip, struct opening, trip);
	struct member *member = trip->member;
	struct array_host *host = member->host;
	int err = host->open(host, member->berth, member->path, &member->dev,
			     opening->error);

	err = err   ?:
		      store_open(member->dev, member->sched, &host->config,
				 &member->store, opening->error);
	trip_end(trip, err ?: survey(opening));
}

static void opening_failed(void *arg, int err)
{
	struct opening *opening = arg;

	opening->opened(opening->arg, opening->trip.err, NULL);
	free(opening);
}

static void store_opened(struct trip *trip)
{
	struct opening *opening = container_of(trip, struct opening, trip);

	if (trip->err) {
		member_close(trip->member, opening_failed, opening);
		return;
	}
	member_stats(trip->member);
	opening->opened(opening->arg, 0, trip->member);
	free(opening);
}

static void refuse_opening(struct trip *trip)
{
	trip_end(trip, trip->err);
}

void member_open(struct array_host *host, const char *path, bool own_thread,
		 struct error *error, member_opened_fn *opened, void *arg)
{
	struct opening *opening = xzalloc(sizeof(*opening));
	struct member *member = xzalloc(sizeof(*member));
	const int err =
		own_thread ? host->hire(host, &member->berth, error) : 0;

	member->host = host;
	member->sched = member->berth ? member->berth->sched : host->sched;
	member->path = xstrdup(path);
	opening->trip.err = err;
	opening->error = error;
	opening->opened = opened;
	opening->arg = arg;
	trip_send(&opening->trip, member, err ? refuse_opening : open_store,
		  store_opened);
}
