/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Moving an image while it is in use, under the rules of image/catalog.h. It
 * keeps its UUID throughout, so its devices stay mapped.
 */
#ifndef MIGRATION_MIGRATION_H
#define MIGRATION_MIGRATION_H

#include "base/json.h"
#include "image/catalog.h"

/* Takes up the migrations that the catalog has. Call before any I/O. */
void migrations_start(struct catalog *catalog);
/*
 * After catalog_stop() and the last I/O, run events until this gives true. The
 * catalog is then idle.
 */
bool migrations_stop(struct catalog *catalog);

/* The caller keeps it, and what it points to, until done(). */
struct migration_request {
	/* Specs in full, of which one may be in Ceph. */
	const char *source, *destination;
	const char *connection; /* as in remote/remote.h */
	/* For an import, what to show; @source is then a remote's address. */
	const char *import;
	struct image_options options; /* of the destination, but for its size */
	bool flatten;
};

void migration_prepare(struct catalog *catalog,
		       const struct migration_request *request,
		       struct error *error, store_done_fn *done, void *arg);

enum migration_step {
	MIGRATION_EXECUTE,
	MIGRATION_COMMIT,
	MIGRATION_ABORT,
	MIGRATION_STEPS,
};

extern const char *const migration_step_names[MIGRATION_STEPS];

/* Finds the image that is being migrated from, or to, @spec. */
int migration_find(struct catalog *catalog, const char *spec,
		   const struct image_info **info, struct error *error);
/* Gives -EINVAL if the migration of @info cannot take @step now. */
int migration_check(const struct image_info *info, enum migration_step step,
		    struct error *error);

/* One who asks for a step. The caller fills the first part. */
struct migration_run {
	enum migration_step step;
	/* Abort an import that was written to; leave Ceph as it is. */
	bool force;
	struct error *error;
	void (*done)(struct migration_run *run, int err);

	/* Private. */
	struct migration *migration;
	struct list link;
	bool begun;
};

/*
 * Begins the step, or joins it. It then goes on by itself, across restarts. If
 * this gives 0, done() follows unless the caller leaves.
 */
int migration_run(const struct image_info *info, struct migration_run *run);
u32 migration_percent(const struct migration_run *run);
void migration_leave(struct migration_run *run);
/* Ends it with -ECANCELED, now or soon, unless it succeeds first. */
void migration_cancel(struct migration_run *run);

/* Whether @info is an import that has yet to be filled. */
bool migration_is_filling(const struct image_info *info);
/* Fills it as execute does, but lets one more execute succeed. */
int migration_fill(const struct image_info *info, struct migration_run *run);

/* With the keys of `rbd status`, or NULL if @info is not being migrated. */
json_object *migration_describe(const struct image_info *info);

#endif
