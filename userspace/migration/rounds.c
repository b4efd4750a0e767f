// SPDX-License-Identifier: GPL-2.0
/*
 * Copying the source, one snapshot after another. The note says how far that
 * has come, in ids of the source's snapshots:
 *
 *   base    the destination has this one and all before it; 0 for none
 *   target  and, up to the offset "cursor", this one; 0 for none
 *   digest  of the names and ids of the users' snapshots up to there
 *
 * If the source no longer bears that out, the copy starts over.
 */
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "migration/shuttle.h"

#define SAVE_BYTES (64 * MiB)
#define SMALL_ROUND (16 * MiB)
#define MAX_ROUNDS 8
#define MIN_HOLD (2 * SEC)
#define MAX_HOLD (30 * SEC)

static u64 noted(const struct shuttle *shuttle, const char *key)
{
	return json_get_u64(shuttle->migration->saved, key);
}

static struct sched *sched_of(const struct shuttle *shuttle)
{
	return shuttle->catalog->sched;
}

static const struct remote_snap *find(const struct shuttle *shuttle, u64 id)
{
	for (size_t i = 0; i < shuttle->nr_snaps; i++) {
		if (shuttle->snaps[i].id == id)
			return &shuttle->snaps[i];
	}
	return NULL;
}

static const char *base_name(const struct shuttle *shuttle)
{
	const struct remote_snap *base = find(shuttle, noted(shuttle, "base"));

	return base ? base->name : NULL;
}

static u32 digest(const struct shuttle *shuttle, u64 last)
{
	u32 sum = 0;

	for (size_t i = 0; i < shuttle->nr_snaps; i++) {
		const struct remote_snap *snap = &shuttle->snaps[i];

		if (snap->id > last || is_mark(shuttle->migration, snap->name))
			continue;
		sum = crc32c(~sum, &snap->id, sizeof(snap->id));
		sum = crc32c(sum, snap->name, strlen(snap->name));
	}
	return sum;
}

static void save_place(struct shuttle *shuttle, u64 base, u64 target,
		       u64 cursor, shuttle_fn *next)
{
	json_object *draft = migration_edit(shuttle->migration);

	json_set_u64(draft, "base", base);
	json_set_u64(draft, "target", target);
	json_set_u64(draft, "cursor", cursor);
	json_set_u64(draft, "digest", digest(shuttle, MAX(base, target)));
	shuttle_save(shuttle, next);
}

static void arrived(struct shuttle *shuttle)
{
	save_place(shuttle, shuttle->target->id, 0, 0, rounds_survey);
}

static void copy_more(struct shuttle *shuttle);

/* A snapshot that exists was made just before a crash. */
static void copied(struct shuttle *shuttle)
{
	const struct remote_snap *target = shuttle->target;

	if (shuttle->copy.offset < shuttle->ends[POINT]->info.size) {
		save_place(shuttle, noted(shuttle, "base"), target->id,
			   shuttle->copy.offset, copy_more);
		return;
	}
	shuttle_close(shuttle, POINT);
	if (is_mark(shuttle->migration, target->name)) {
		arrived(shuttle);
		return;
	}
	shuttle->tolerated = -EEXIST;
	shuttle_call(shuttle, DESTINATION,
		     (struct remote_call){ .verb = REMOTE_CREATE_SNAP,
					   .snap = target->name,
					   .protect = target->protected },
		     arrived);
}

static bool proceed(struct remote_copy *copy, u64 position)
{
	struct shuttle *shuttle = container_of(copy, struct shuttle, copy);
	struct migration *migration = shuttle->migration;
	const double before = (double)(shuttle->target - shuttle->snaps);
	const double share =
		(double)position / (double)MAX(copy->from->info.size, 1);

	if (!migration)
		return false;
	migration->percent =
		MAX(migration->percent,
		    (u32)(99 * (before + share) /
			  (double)(shuttle->nr_snaps + !shuttle->rounds)));
	return !migration_interrupted(migration);
}

static void copy_ended(struct remote_copy *copy, int err)
{
	shuttle_resume(container_of(copy, struct shuttle, copy), err);
}

static void copy_more(struct shuttle *shuttle)
{
	shuttle->copy = (struct remote_copy){
		.from = shuttle->ends[POINT],
		.to = shuttle->ends[DESTINATION],
		.since = base_name(shuttle),
		.offset = noted(shuttle, "cursor"),
		.budget = SAVE_BYTES,
		.bytes = shuttle->copy.bytes,
		.proceed = proceed,
		.done = copy_ended,
		.error = &shuttle->error,
	};
	shuttle->next = copied;
	shuttle->abroad = true;
	remote_copy(&shuttle->copy);
}

static void open_target(struct shuttle *shuttle)
{
	shuttle->wiped = false;
	shuttle->target = find(shuttle, noted(shuttle, "target"));
	name_copy(shuttle->snap, shuttle->target->name);
	shuttle_open(shuttle, POINT, copy_more);
}

static void wipe(struct shuttle *shuttle);

static void wipe_listed(struct shuttle *shuttle)
{
	const struct remote_call *listed = &shuttle->call;

	shuttle->wiped = !listed->count;
	if (listed->count)
		shuttle_call(
			shuttle, DESTINATION,
			(struct remote_call){ .verb = REMOTE_REMOVE_SNAP,
					      .snap = listed->snaps[0].name },
			wipe);
	else
		shuttle_call(shuttle, DESTINATION,
			     (struct remote_call){ .verb = REMOTE_RESIZE },
			     rounds_survey);
}

static void wipe(struct shuttle *shuttle)
{
	shuttle_call(shuttle, DESTINATION,
		     (struct remote_call){ .verb = REMOTE_LIST_SNAPS },
		     wipe_listed);
}

/* Marks are numbered by the ids before them, which are never used again. */
static void mark(struct shuttle *shuttle)
{
	const u64 last = shuttle->nr_snaps ?
				 shuttle->snaps[shuttle->nr_snaps - 1].id :
				 0;
	char *name = mark_name(shuttle->migration, last);

	shuttle->sealed = shuttle->migration->image->writes_held;
	shuttle->rounds++;
	shuttle->round_began = sched_now(sched_of(shuttle));
	shuttle->round_before = shuttle->copy.bytes;
	shuttle->copy.bytes = 0;
	shuttle->tolerated = -EEXIST;
	shuttle_call(shuttle, SOURCE,
		     (struct remote_call){ .verb = REMOTE_CREATE_SNAP,
					   .snap = name },
		     rounds_survey);
	free(name);
}

static void held_too_long(struct timer *timer)
{
	shuttle_release_writes(container_of(timer, struct shuttle, hold));
}

/* If time runs out, writes go on, and the last round is just another. */
static void begin_last_round(struct shuttle *shuttle)
{
	const u64 round = sched_now(sched_of(shuttle)) - shuttle->round_began;

	shuttle->hold_limit =
		CLAMP(2 * MAX(round, shuttle->hold_limit), MIN_HOLD, MAX_HOLD);
	shuttle->hold.fire = held_too_long;
	sched_timer(sched_of(shuttle), &shuttle->hold, shuttle->hold_limit);
	shuttle->next = mark;
	hold_writes(shuttle->migration, &shuttle->error, shuttle_resume,
		    shuttle);
}

static void switched(struct shuttle *shuttle)
{
	shuttle_release_writes(shuttle);
	if (shuttle->result == -EAGAIN) {
		rounds_run(shuttle);
	} else if (shuttle->result) {
		guard_withdraw(shuttle, shuttle->result);
	} else {
		shuttle->unveiled = false;
		remove_marks(shuttle);
	}
}

static void switch_over(struct shuttle *shuttle)
{
	if (migration_interrupted(shuttle->migration)) {
		shuttle->error = shuttle->migration->error;
		guard_withdraw(shuttle, -ECANCELED);
		return;
	}
	if (!shuttle->sealed) {
		guard_relieve(shuttle);
		return;
	}
	timer_cancel(&shuttle->hold);
	shuttle_close(shuttle, SOURCE);
	shuttle_close(shuttle, DESTINATION);
	shuttle->tolerated = ANY_ERROR;
	shuttle->next = switched;
	if (is_outward(shuttle->migration))
		switch_outward(shuttle);
	else
		switch_inward(shuttle);
}

static void head_compared(struct shuttle *shuttle)
{
	if (!shuttle->sealed)
		rounds_survey(shuttle);
	else if (shuttle->differs)
		shuttle_end(
			shuttle,
			fail(&shuttle->error, -EBUSY,
			     "another client writes to '%s': stop that, then commit again",
			     shuttle->ends[SOURCE]->address));
	else
		guard_unveil(shuttle, switch_over);
}

/* Holding writes here does not hold those of Ceph's other clients. */
static void compare_head(struct shuttle *shuttle)
{
	shuttle_compare(shuttle, SOURCE, base_name(shuttle), head_compared);
}

/* One that is idle now would later write to an image that has been left. */
static void check_alone(struct shuttle *shuttle)
{
	if (is_outward(shuttle->migration))
		compare_head(shuttle);
	else
		shuttle_call(shuttle, SOURCE,
			     (struct remote_call){ .verb = REMOTE_CHECK_ALONE },
			     compare_head);
}

/* Whether another round would be no shorter. */
static bool has_converged(const struct shuttle *shuttle)
{
	const u64 bytes = shuttle->copy.bytes;

	return shuttle->rounds &&
	       (bytes <= SMALL_ROUND || shuttle->rounds >= MAX_ROUNDS ||
		(shuttle->rounds > 1 && bytes > shuttle->round_before / 4 * 3));
}

/* The destination has all of the source's snapshots. */
static void caught_up(struct shuttle *shuttle)
{
	if (shuttle->sealed)
		dress(shuttle, check_alone);
	else if (shuttle_sweep(shuttle, SOURCE, noted(shuttle, "base"),
			       caught_up))
		return;
	else if (!has_converged(shuttle))
		mark(shuttle);
	else if (shuttle->migration->step == MIGRATION_COMMIT)
		begin_last_round(shuttle);
	else
		guard_post(shuttle);
}

/* A mark that something follows need not be copied. */
static const struct remote_snap *next_target(const struct shuttle *shuttle,
					     u64 base)
{
	for (size_t i = 0; i < shuttle->nr_snaps; i++) {
		const struct remote_snap *snap = &shuttle->snaps[i];

		if (snap->id > base &&
		    (i + 1 == shuttle->nr_snaps ||
		     !is_mark(shuttle->migration, snap->name)))
			return snap;
	}
	return NULL;
}

void rounds_start_over(struct shuttle *shuttle, enum end end)
{
	report(REPORT_WARNING,
	       "snapshots of '%s' were removed or renamed, so its migration starts over",
	       shuttle->ends[end]->address);
	shuttle_release_writes(shuttle);
	shuttle->rounds = 0;
	save_place(shuttle, 0, 0, 0, rounds_survey);
}

static void surveyed(struct shuttle *shuttle)
{
	const u64 base = noted(shuttle, "base");
	const u64 target = noted(shuttle, "target");
	const struct remote_snap *next;

	shuttle_take_snaps(shuttle);
	next = next_target(shuttle, base);
	if ((base && !find(shuttle, base)) ||
	    (target && !find(shuttle, target)) ||
	    digest(shuttle, MAX(base, target)) != noted(shuttle, "digest"))
		rounds_start_over(shuttle, SOURCE);
	else if (target)
		open_target(shuttle);
	else if (!next && !base)
		mark(shuttle);
	else if (!next)
		caught_up(shuttle);
	else if (!base && !shuttle->wiped)
		wipe(shuttle);
	else
		save_place(shuttle, base, next->id, 0, open_target);
}

void rounds_survey(struct shuttle *shuttle)
{
	shuttle_call(shuttle, SOURCE,
		     (struct remote_call){ .verb = REMOTE_LIST_SNAPS },
		     surveyed);
}

static void open_destination(struct shuttle *shuttle)
{
	shuttle_open(shuttle, DESTINATION, guard_relieve);
}

void rounds_run(struct shuttle *shuttle)
{
	shuttle_open(shuttle, SOURCE, open_destination);
}
