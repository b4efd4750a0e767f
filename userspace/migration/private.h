/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the kinds of migration share.
 *
 * A migration is one JSON note on its image. One step runs at a time, and only
 * that step changes the note. Memory follows once a change is durable.
 */
#ifndef MIGRATION_PRIVATE_H
#define MIGRATION_PRIVATE_H

#include "image/change.h"
#include "migration/migration.h"

#define MIGRATION_KEY "migration"
/* On a stage that receives a copy: the note that lets it outlive a restart. */
#define MIGRATION_COPY_KEY "copy"

struct migration_kind {
	const char *name; /* in the note */
	bool pins; /* see struct image */
	/* Each leads to migration_step_end(). */
	void (*step[MIGRATION_STEPS])(struct migration *migration);

	/* The rest is optional. */
	void (*attach)(struct migration *migration);
	void (*release)(struct migration *migration);
	/* Refuses an abort before that interrupts the step that runs. */
	int (*check_abort)(const struct migration *migration, bool force,
			   struct error *error);
	/* May end the step at once, rather than wait for a remote. */
	void (*let_go)(struct migration *migration);
	const char *(*trouble)(const struct migration *migration);
};

extern const struct migration_kind local_migration, import_migration,
	outward_migration, inward_migration;

struct migration {
	struct catalog *catalog;
	struct image *image; /* NULL once it has been removed */
	const struct migration_kind *kind;
	json_object *saved; /* NULL once the note has been removed */
	json_object *draft; /* the next note; NULL removes it */
	void *work; /* the kind's */
	bool forsaken; /* it let go of requests that may yet land */

	/* Of the step that runs. */
	bool busy;
	enum migration_step step;
	bool force;
	u32 percent;
	struct error error;
	struct timer timer; /* the step may use it */
	bool interrupted;

	/* Private. */
	struct list link;
	struct list runs;
	struct task dispatch;
	int result;
	bool untold; /* it was executed with nobody waiting for that */
	bool asked;
	struct error failure; /* of the last step */
};

/* migration.c */

/* Its draft describes @request. It is on no image yet. */
struct migration *migration_new(struct catalog *catalog,
				const struct migration_kind *kind,
				const struct migration_request *request);
/* migration_save() does this with the first note. */
void migration_attach(struct migration *migration);
void migration_free(struct migration *migration);

/* Gives -ECANCELED if the step should end as soon as it safely can. */
int migration_interrupted(struct migration *migration);
/* A store_done_fn for a migration. After a failure, its error says why. */
void migration_step_end(void *arg, int err);

/* refit.c */

/* Makes the draft a copy of what is saved, and gives it. */
json_object *migration_edit(struct migration *migration);
/* Adds the draft to @txn. Call migration_saved() if that is committed. */
void migration_put(struct migration *migration, struct change *change,
		   struct txn *txn);
void migration_saved(struct migration *migration);

/* What changes together with the note. All of it is optional. */
struct refit {
	const char *spec; /* of the image, until the migration is attached */
	const char *to; /* a spec */
	bool stage; /* with @to: what the image becomes */
	const struct image_options *shape; /* its layout and features */
	int (*check)(struct migration *migration, struct change *change);
};

/* Saves the draft, and copies @refit, which may be NULL. */
void migration_save(struct migration *migration, const struct refit *refit,
		    struct error *error, store_done_fn *done, void *arg);
/* Removes the notes, with @refit, and ends the step. */
void migration_end(struct migration *migration, const struct refit *refit);

/* Gives -EBUSY or -ENOENT unless a migration of the image may begin. */
int migration_check_source(struct migration *migration, struct change *change);

/* Each is migration_prepare() for one kind. */
typedef void prepare_fn(struct catalog *catalog,
			const struct migration_request *request,
			struct error *error, store_done_fn *done, void *arg);
prepare_fn local_prepare, import_prepare, outward_prepare, inward_prepare;

#endif
