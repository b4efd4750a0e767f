// SPDX-License-Identifier: GPL-2.0
/* Copying the catalog to a store that is new, or that missed a commit. */
#include <stdlib.h>
#include <string.h>

#include "array/private.h"

struct transcript {
	struct trip trip;
	struct job job;
	struct member *to;
	struct txn *records, *changes;
	const struct txn_step *next; /* of the records, to compare */
	int err;
	store_done_fn *done;
	void *arg;
};

static int compare(struct slice one, struct slice other)
{
	const size_t len = MIN(one.len, other.len);

	return (len ? memcmp(one.data, other.data, len) : 0) ?:
		       (one.len > other.len) - (one.len < other.len);
}

static void pass_record(struct transcript *transcript, bool needed)
{
	if (needed)
		txn_add(transcript->changes, transcript->next);
	transcript->next = list_next((struct txn_step *)transcript->next,
				     &transcript->records->steps, link);
}

static int compare_record(void *arg, struct slice key, struct slice value)
{
	struct transcript *transcript = arg;

	while (transcript->next && compare(transcript->next->key, key) < 0)
		pass_record(transcript, true);
	if (transcript->next && !compare(transcript->next->key, key))
		pass_record(transcript,
			    compare(transcript->next->value, value));
	else
		txn_delete(transcript->changes, key);
	return 0;
}

static void find_changes(struct job *job)
{
	struct transcript *transcript =
		container_of(job, struct transcript, job);

	transcript->next =
		list_first(&transcript->records->steps, struct txn_step, link);
	transcript->err = store_read_catalog(transcript->to->store,
					     compare_record, transcript);
	while (transcript->next)
		pass_record(transcript, true);
}

static void save_changes(struct job *job)
{
	struct transcript *transcript =
		container_of(job, struct transcript, job);

	transcript->trip.data = transcript->changes;
	if (transcript->err)
		trip_end(&transcript->trip, transcript->err);
	else
		trip_commit(&transcript->trip);
}

static int collect(void *txn, struct slice key, struct slice value)
{
	txn_put(txn, key, value);
	return 0;
}

static void read_records(struct job *job)
{
	struct transcript *transcript =
		container_of(job, struct transcript, job);

	transcript->err = store_read_catalog(transcript->trip.member->store,
					     collect, transcript->records);
}

static void records_read(struct job *job)
{
	struct transcript *transcript =
		container_of(job, struct transcript, job);

	trip_end(&transcript->trip, transcript->err);
}

static void start_job(struct trip *trip)
{
	sched_job(trip->member->sched, LANE_CATALOG,
		  &container_of(trip, struct transcript, trip)->job);
}

static void returned(struct trip *trip)
{
	struct transcript *transcript =
		container_of(trip, struct transcript, trip);

	if (!trip->err && trip->member != transcript->to) {
		transcript->job = (struct job){ .work = find_changes,
						.done = save_changes };
		trip_send(trip, transcript->to, start_job, returned);
		return;
	}
	txn_free(transcript->records);
	txn_free(transcript->changes);
	transcript->done(transcript->arg, trip->err);
	free(transcript);
}

void transcribe(struct member *from, struct member *to, store_done_fn *done,
		void *arg)
{
	struct transcript *transcript = xzalloc(sizeof(*transcript));

	transcript->job.work = read_records;
	transcript->job.done = records_read;
	transcript->to = to;
	transcript->records = txn_begin();
	transcript->changes = txn_begin();
	transcript->done = done;
	transcript->arg = arg;
	trip_send(&transcript->trip, from, start_job, returned);
}
