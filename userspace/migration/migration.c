// SPDX-License-Identifier: GPL-2.0
/* The states of a migration, and who waits for its steps. */
#include <stdlib.h>
#include <string.h>

#include "migration/private.h"

const char *const migration_step_names[MIGRATION_STEPS] = {
	[MIGRATION_EXECUTE] = "execute",
	[MIGRATION_COMMIT] = "commit",
	[MIGRATION_ABORT] = "abort",
};

/* A migration that is saved in one of these states takes up that step. */
static const char *const running_states[MIGRATION_STEPS] = {
	[MIGRATION_EXECUTE] = "executing",
	[MIGRATION_COMMIT] = "committing",
	[MIGRATION_ABORT] = "aborting",
};

static const struct migration_kind *const kinds[] = {
	&local_migration,
	&import_migration,
	&outward_migration,
	&inward_migration,
};

static bool migration_state_is(const struct migration *migration,
			       const char *state)
{
	return !strcmp(json_get_string(migration->saved, "state") ?: "", state);
}

int migration_interrupted(struct migration *migration)
{
	if (!migration->interrupted && !migration->catalog->stopping)
		return 0;
	return fail(&migration->error, -ECANCELED, "the %s was interrupted",
		    migration_step_names[migration->step]);
}

static bool may_take(const struct migration *migration,
		     enum migration_step step)
{
	if (migration_state_is(migration, running_states[step]))
		return true;
	if (step == MIGRATION_ABORT)
		return !json_get_bool(migration->saved, "switched");
	if (migration_state_is(migration, "executed"))
		return step == MIGRATION_COMMIT || migration->untold;
	return step == MIGRATION_EXECUTE &&
	       migration_state_is(migration, "prepared");
}

static const char *next_step(const struct migration *migration)
{
	enum migration_step step = MIGRATION_COMMIT;

	if (!may_take(migration, step))
		step = may_take(migration, MIGRATION_EXECUTE) ?
			       MIGRATION_EXECUTE :
			       MIGRATION_ABORT;
	return migration_step_names[step];
}

int migration_check(const struct image_info *info, enum migration_step step,
		    struct error *error)
{
	const struct image *image = face_of(info)->image;
	const struct migration *migration = image->migration;

	if (!migration || !migration->saved)
		return fail(
			error, -EINVAL,
			"image '%s' is not being migrated: 'urbd migration prepare' comes first",
			image->spec);
	if (may_take(migration, step))
		return 0;
	return fail(
		error, -EINVAL,
		"the migration of '%s' is in the state '%s': 'urbd migration %s' comes next",
		image->spec, json_get_string(migration->saved, "state"),
		next_step(migration));
}

static void end_run(struct migration_run *run, int err)
{
	migration_leave(run);
	run->done(run, err);
}

/* A callback may add or remove runs, so each search starts afresh. */
static struct migration_run *first_begun(const struct migration *migration)
{
	struct migration_run *run;

	list_for_each_entry(run, &migration->runs, link) {
		if (run->begun)
			break;
	}
	return run;
}

void migration_free(struct migration *migration)
{
	struct migration_run *run;

	if (list_linked(&migration->link)) {
		list_del(&migration->link);
		if (migration->kind->release)
			migration->kind->release(migration);
		if (migration->image) {
			migration->image->migration = NULL;
			migration->image->pinned = false;
		}
	}
	while ((run = list_first(&migration->runs, struct migration_run, link)))
		end_run(run, fail(run->error, -EINVAL,
				  "the migration ended meanwhile"));
	task_cancel(&migration->dispatch);
	json_object_put(migration->saved);
	json_object_put(migration->draft);
	free(migration);
}

static void conclude(struct migration *migration, int err)
{
	struct migration_run *run;

	migration->busy = false;
	if (migration->step == MIGRATION_EXECUTE)
		migration->untold =
			!err && !(migration->asked && first_begun(migration));
	migration->asked &= !first_begun(migration);
	if (err && err != -EINTR && !migration->interrupted &&
	    (migration->step != MIGRATION_ABORT ||
	     migration_state_is(migration, "aborting"))) {
		migration->failure = migration->error;
		report(REPORT_WARNING, "cannot %s the migration of '%s': %s",
		       migration_step_names[migration->step],
		       migration->image->spec, migration->error.text);
	}
	while ((run = first_begun(migration))) {
		*run->error = migration->error;
		end_run(run, err);
	}
	if (migration->saved)
		sched_defer(migration->catalog->sched, &migration->dispatch);
	else
		migration_free(migration);
}

static void settled(void *arg, int err)
{
	struct migration *migration = arg;

	conclude(migration, migration->result ?: err);
}

/* What an interrupted abort, or a commit that has switched, began must end. */
static const char *state_after(const struct migration *migration, int err)
{
	if (migration_state_is(migration, "executing"))
		return err ? "prepared" : "executed";
	if (migration_state_is(migration, "committing") &&
	    !json_get_bool(migration->saved, "switched"))
		return "executed";
	return NULL;
}

void migration_step_end(void *arg, int err)
{
	struct migration *migration = arg;
	const char *state = state_after(migration, err);

	if (err && migration->catalog->stopping) {
		conclude(
			migration,
			fail(&migration->error, -EINTR,
			     "the daemon is stopping; the migration goes on when it next starts"));
	} else if (state) {
		migration->result = err;
		json_set_string(migration_edit(migration), "state", state);
		migration_save(migration, NULL, err ? NULL : &migration->error,
			       settled, migration);
	} else {
		conclude(migration, err);
	}
}

static void begun(void *arg, int err)
{
	struct migration *migration = arg;

	if (err)
		migration_step_end(migration, err);
	else
		migration->kind->step[migration->step](migration);
}

/* The other steps save their own state, if they are more than one change. */
static void begin(struct migration *migration, enum migration_step step,
		  bool force)
{
	migration->busy = true;
	migration->step = step;
	migration->force = force;
	migration->percent = 0;
	migration->interrupted = false;
	*migration->failure.text = '\0';
	if (step != MIGRATION_EXECUTE ||
	    migration_state_is(migration, "executing")) {
		begun(migration, 0);
	} else if (migration_state_is(migration, "executed")) {
		conclude(migration, 0);
	} else {
		json_set_string(migration_edit(migration), "state",
				"executing");
		migration_save(migration, NULL, &migration->error, begun,
			       migration);
	}
}

static bool overrules(const struct migration_run *run)
{
	const struct migration *migration = run->migration;

	if (run->step == migration->step)
		return run->force && !migration->force &&
		       (run->step == MIGRATION_ABORT ||
			json_get_bool(migration->saved, "switched"));
	return run->step == MIGRATION_ABORT;
}

/* Lets those who wait join the step that runs, or else hastens its end. */
static void review_runs(struct migration *migration)
{
	struct migration_run *run;
	bool forced = false;

	list_for_each_entry(run, &migration->runs, link) {
		if (!run->begun && overrules(run)) {
			migration->interrupted = true;
			forced |= run->force;
		}
		run->begun |=
			run->step == migration->step && !migration->interrupted;
	}
	if (forced && migration->kind->let_go)
		migration->kind->let_go(migration);
}

static void dispatch(struct task *task)
{
	struct migration *migration =
		container_of(task, struct migration, dispatch);
	struct migration_run *run =
		list_first(&migration->runs, struct migration_run, link);
	int err;

	if (migration->busy) {
		review_runs(migration);
		return;
	}
	if (!run)
		return;
	sched_defer(migration->catalog->sched, task);
	err = migration_check(&migration->image->head.info, run->step,
			      run->error);
	run->begun = true;
	if (err)
		end_run(run, err);
	else
		begin(migration, run->step, run->force);
}

int migration_fill(const struct image_info *info, struct migration_run *run)
{
	struct migration *migration = face_of(info)->image->migration;
	int err = migration_check(info, run->step, run->error);

	if (!err && run->step == MIGRATION_ABORT &&
	    migration->kind->check_abort)
		err = migration->kind->check_abort(migration, run->force,
						   run->error);
	if (err)
		return err;
	run->migration = migration;
	run->begun = false;
	list_add_tail(&migration->runs, &run->link);
	sched_defer(migration->catalog->sched, &migration->dispatch);
	return 0;
}

int migration_run(const struct image_info *info, struct migration_run *run)
{
	const int err = migration_fill(info, run);

	if (!err)
		run->migration->asked = true;
	return err;
}

u32 migration_percent(const struct migration_run *run)
{
	return run->begun ? run->migration->percent : 0;
}

void migration_leave(struct migration_run *run)
{
	list_del(&run->link);
	run->migration = NULL;
}

void migration_cancel(struct migration_run *run)
{
	if (run->begun)
		run->migration->interrupted = true;
	else
		end_run(run, fail(run->error, -ECANCELED, "it was cancelled"));
}

static struct migration *allocate(struct catalog *catalog,
				  const struct migration_kind *kind)
{
	struct migration *migration = xzalloc(sizeof(*migration));

	migration->catalog = catalog;
	migration->kind = kind;
	migration->dispatch.run = dispatch;
	list_init(&migration->runs);
	return migration;
}

struct migration *migration_new(struct catalog *catalog,
				const struct migration_kind *kind,
				const struct migration_request *request)
{
	struct migration *migration = allocate(catalog, kind);
	json_object *draft = migration->draft = json_object_new_object();

	json_set_string(draft, "kind", kind->name);
	json_set_string(draft, "state", "prepared");
	json_set_string(draft, "source", request->import ?: request->source);
	json_set_string(draft, "destination", request->destination);
	return migration;
}

void migration_attach(struct migration *migration)
{
	list_add_tail(&migration->catalog->migrations, &migration->link);
	migration->image->migration = migration;
	migration->image->pinned = migration->kind->pins;
	if (migration->kind->attach)
		migration->kind->attach(migration);
}

static void take_up(struct image *image, const char *note)
{
	json_object *saved = json_tokener_parse(note);
	const char *name = json_get_string(saved, "kind") ?: "";
	struct migration *migration;
	size_t i = 0;

	while (i < ARRAY_SIZE(kinds) && strcmp(kinds[i]->name, name) != 0)
		i++;
	assert(i < ARRAY_SIZE(kinds));
	migration = allocate(image->catalog, kinds[i]);
	migration->image = image;
	migration->saved = saved;
	migration->untold = true;
	migration_attach(migration);
	for (enum migration_step step = 0; step < MIGRATION_STEPS; step++) {
		if (migration_state_is(migration, running_states[step])) {
			begin(migration, step, false);
			break;
		}
	}
}

void migrations_start(struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->by_uuid.count; i++) {
		struct image *image = catalog->by_uuid.items[i];
		const char *note = note_find(
			catalog,
			image_shelf(image->head.info.uuid, NOTE_MIGRATION),
			MIGRATION_KEY);

		if (note && !image->doomed)
			take_up(image, note);
	}
}

bool migrations_stop(struct catalog *catalog)
{
	struct migration *migration, *next;

	list_for_each_entry(migration, &catalog->migrations, link) {
		if (migration->busy)
			return false;
	}
	if (!catalog_idle(catalog))
		return false;
	list_for_each_entry_safe(migration, next, &catalog->migrations, link)
		migration_free(migration);
	return true;
}
