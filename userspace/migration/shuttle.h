/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One step of a migration to or from Ceph: a chain of calls, each of which
 * names what comes next. A failure or an interruption ends the step instead.
 *
 * The source holds the truth until one commit switches the image over. The
 * destination is only ever a copy of the source's snapshots, oldest first. To
 * copy the head, a round takes a snapshot of its own, which is called a mark.
 */
#ifndef MIGRATION_SHUTTLE_H
#define MIGRATION_SHUTTLE_H

#include "migration/private.h"
#include "remote/copy.h"

#define ANY_ERROR 1

struct shuttle;
typedef void shuttle_fn(struct shuttle *shuttle);

enum end {
	SOURCE,
	DESTINATION,
	POINT, /* the source at the snapshot that is being copied */
	ENDS,
};

struct shuttle {
	struct migration *migration; /* NULL once that has let go */
	struct catalog *catalog;
	struct remote *ends[ENDS];
	struct error error;
	shuttle_fn *next;
	int tolerated; /* the one error after which it goes on, or ANY_ERROR */
	int result; /* 0, or that error */
	bool abroad; /* it waits for remotes, and for nothing else */
	struct remote_call call;
	char snap[NAME_MAX_BYTES + 1]; /* of that call */

	struct remote_snap *snaps; /* the source's */
	size_t nr_snaps;
	size_t swept; /* of those */

	shuttle_fn *then; /* what follows a comparison, or dress() */
	enum end compared;
	bool differs;
	json_object *metadata; /* the source's, as dress() found it */
	json_object *edits; /* those still to be made; null removes */

	/* For rounds.c. */
	struct remote_copy copy;
	const struct remote_snap *target;
	bool wiped;
	u32 rounds;
	u64 round_began, round_before; /* its time, and the last one's bytes */
	struct timer hold; /* ends the holding of writes */
	u64 hold_limit;
	bool sealed; /* no write has begun since the newest mark */

	/* For guard.c. */
	char *name; /* that the copy is being given */
	bool unveiled; /* it may have its final name: do not interrupt */
	int verdict; /* what the step ends with */
	struct error grounds;
};

static inline bool is_outward(const struct migration *migration)
{
	return migration->kind == &outward_migration;
}

static inline bool is_in_ceph(const struct migration *migration, enum end end)
{
	return is_outward(migration) == (end == DESTINATION);
}

/* shuttle.c */

struct shuttle *shuttle_new(struct migration *migration);
/* Frees it and ends the step. After a failure, shuttle->error says why. */
void shuttle_end(struct shuttle *shuttle, int err);
/* Frees it, and ends the whole migration. */
void shuttle_end_migration(struct shuttle *shuttle, const struct refit *refit);
void shuttle_let_go(struct migration *migration);

/* A store_done_fn that goes on with shuttle->next. */
void shuttle_resume(void *arg, int err);

/* A remote that is not yet open. For POINT, at shuttle->snap. */
void shuttle_reach(struct shuttle *shuttle, enum end end);
void shuttle_open(struct shuttle *shuttle, enum end end, shuttle_fn *next);
void shuttle_close(struct shuttle *shuttle, enum end end);
/* Copies @call and its snapshot's name. Its results are in shuttle->call. */
void shuttle_call(struct shuttle *shuttle, enum end end,
		  struct remote_call call, shuttle_fn *next);
void shuttle_save(struct shuttle *shuttle, shuttle_fn *next);
/* After REMOTE_LIST_SNAPS: makes those shuttle->snaps. */
void shuttle_take_snaps(struct shuttle *shuttle);

/* Sets shuttle->differs if @end may not read as its snapshot @snap does. */
void shuttle_compare(struct shuttle *shuttle, enum end end, const char *snap,
		     shuttle_fn *then);

void shuttle_release_writes(struct shuttle *shuttle);

/* The name of the mark numbered @number, to free(). */
char *mark_name(const struct migration *migration, u64 number);
/* What a copy in Ceph is called after the commit. */
const char *final_name(json_object *note);
/* And until then, to free(). */
char *interim_name(json_object *note);
bool is_mark(const struct migration *migration, const char *snap);
/* Removes the next mark with an id below @limit, if there is one. */
bool shuttle_sweep(struct shuttle *shuttle, enum end end, u64 limit,
		   shuttle_fn *next);

/* rounds.c */

/* Executes, or commits up to the switch. */
void rounds_run(struct shuttle *shuttle);
/* The same, with both ends open. */
void rounds_survey(struct shuttle *shuttle);
/* For when the snapshots of @end are not what the note says. */
void rounds_start_over(struct shuttle *shuttle, enum end end);

/* guard.c */

/* Ends an execute that has succeeded. */
void guard_post(struct shuttle *shuttle);
/*
 * Gives the copy its interim name. Leads to rounds_survey(), unless someone
 * else has changed it.
 */
void guard_relieve(struct shuttle *shuttle);
/* Gives a copy in Ceph the destination's name, just before the switch. */
void guard_unveil(struct shuttle *shuttle, shuttle_fn *next);
/* Undoes that, and ends the step with @err and shuttle->error. */
void guard_withdraw(struct shuttle *shuttle, int err);

/* dress.c */

/* The destination should have all of shuttle->snaps. */
void dress(struct shuttle *shuttle, shuttle_fn *then);

/* switch.c */

/* Gives -EBUSY if something would not survive the image's move to Ceph. */
int check_may_leave(const struct image *image, struct error *error);
/* The same, or if its copy there is in use here. */
int check_may_switch(const struct migration *migration, struct error *error);
/* Gives -EBUSY if the proxy has data that Ceph lacks. */
int check_uncached(const struct image *image, struct error *error);

/* Holds back new writes, and waits until the others are durable. */
void hold_writes(struct migration *migration, struct error *error,
		 store_done_fn *done, void *arg);
/*
 * These lead to shuttle_resume(). Nothing of the daemon's may have the local
 * images open. Both note "switched". The first gives -EAGAIN if snapshots or
 * metadata have changed since dress().
 */
void switch_outward(struct shuttle *shuttle);
void switch_inward(struct shuttle *shuttle);

/* ceph.c */

/* Ends the migration, after a switch or an abort. */
void remove_marks(struct shuttle *shuttle);

#endif
