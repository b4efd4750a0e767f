// SPDX-License-Identifier: GPL-2.0
/* The steps of migrations to and from Ceph. See migration/shuttle.h. */
#include <stdlib.h>
#include <string.h>
#include <uuid.h>

#include "image/proxy.h"
#include "image/stage.h"
#include "migration/shuttle.h"

static const char *copy_spec(const struct migration *migration)
{
	return json_get_string(migration->saved, "copy");
}

/* Without its note it is about to be dropped. */
static bool has_copy(const struct migration *migration)
{
	const struct image_info *info;
	struct error error;

	return copy_spec(migration) &&
	       !catalog_find(migration->catalog, copy_spec(migration), &info,
			     &error) &&
	       note_find(migration->catalog,
			 image_shelf(info->uuid, NOTE_MIGRATION),
			 MIGRATION_COPY_KEY);
}

static void note_copy(struct shuttle *shuttle, const char *value,
		      shuttle_fn *next)
{
	const struct migration *migration = shuttle->migration;

	shuttle->next = next;
	image_set_note(migration->catalog, copy_spec(migration), NOTE_MIGRATION,
		       MIGRATION_COPY_KEY, value, &shuttle->error,
		       shuttle_resume, shuttle);
}

static void keep_copy(struct shuttle *shuttle)
{
	note_copy(shuttle, "", rounds_run);
}

static void create_copy(struct shuttle *shuttle)
{
	const struct migration *migration = shuttle->migration;
	struct image_options options = image_record(migration->image).options;

	uuid_generate_random(options.uuid);
	shuttle->next = keep_copy;
	stage_create(migration->catalog, copy_spec(migration),
		     strrchr(copy_spec(migration), '/') + 1, NULL, &options,
		     &shuttle->error, shuttle_resume, shuttle);
}

/* The spec of a new stage beside the image, to free(). */
static char *stage_beside(const struct image *image)
{
	struct spec spec = { 0 };

	name_copy(spec.pool, image->head.info.pool);
	name_copy(spec.namespace, image->namespace);
	name_copy(spec.image, stage_name().text);
	return spec_text(&spec);
}

static void copy(struct shuttle *shuttle)
{
	struct migration *migration = shuttle->migration;
	json_object *draft;
	char *spec;

	if (migration->forsaken) {
		shuttle_end(shuttle,
			    fail(&shuttle->error, -EBUSY,
				 "a forced abort has begun: abort again"));
		return;
	}
	if (is_outward(migration) || has_copy(migration)) {
		rounds_run(shuttle);
		return;
	}
	if (copy_spec(migration))
		stage_drop(migration->catalog, copy_spec(migration));
	spec = stage_beside(migration->image);
	draft = migration_edit(migration);
	json_set_string(draft, "copy", spec);
	json_set_u64(draft, "base", 0);
	json_set_u64(draft, "target", 0);
	json_set_u64(draft, "digest", 0);
	free(spec);
	shuttle_save(shuttle, create_copy);
}

static void execute(struct migration *migration)
{
	copy(shuttle_new(migration));
}

static void end(struct shuttle *shuttle)
{
	struct migration *migration = shuttle->migration;
	const bool undone =
		!is_outward(migration) && migration->step == MIGRATION_ABORT;
	char *spec = stage_beside(migration->image);
	const struct refit refit = { .to = spec, .stage = true };

	shuttle_end_migration(shuttle, undone ? &refit : NULL);
	free(spec);
}

/* After a switch to Ceph, only the guard's is left. */
static enum end marked_end(const struct migration *migration)
{
	return is_outward(migration) && migration->step == MIGRATION_COMMIT ?
		       DESTINATION :
		       SOURCE;
}

static void sweep(struct shuttle *shuttle)
{
	if (!shuttle_sweep(shuttle, marked_end(shuttle->migration), UINT64_MAX,
			   sweep))
		end(shuttle);
}

static void marks_listed(struct shuttle *shuttle)
{
	shuttle_take_snaps(shuttle);
	sweep(shuttle);
}

static void list_marks(struct shuttle *shuttle)
{
	if (shuttle->result)
		end(shuttle);
	else
		shuttle_call(shuttle, marked_end(shuttle->migration),
			     (struct remote_call){ .verb = REMOTE_LIST_SNAPS },
			     marks_listed);
}

void remove_marks(struct shuttle *shuttle)
{
	const struct migration *migration = shuttle->migration;

	if (migration->force && is_in_ceph(migration, marked_end(migration))) {
		end(shuttle);
		return;
	}
	shuttle->tolerated = -ENOENT;
	shuttle_open(shuttle, marked_end(migration), list_marks);
}

static void commit(struct migration *migration)
{
	struct shuttle *shuttle = shuttle_new(migration);

	if (json_get_bool(migration->saved, "switched")) {
		remove_marks(shuttle);
		return;
	}
	if (is_outward(migration) &&
	    check_may_switch(migration, &shuttle->error)) {
		shuttle_end(shuttle, -EBUSY);
		return;
	}
	json_set_string(migration_edit(migration), "state", "committing");
	shuttle_save(shuttle, copy);
}

static void drop_copy(struct shuttle *shuttle)
{
	const struct migration *migration = shuttle->migration;

	if (copy_spec(migration))
		stage_drop(migration->catalog, copy_spec(migration));
	remove_marks(shuttle);
}

static void remove_copy(struct shuttle *shuttle)
{
	const struct migration *migration = shuttle->migration;

	if (has_copy(migration)) {
		note_copy(shuttle, NULL, drop_copy);
	} else if (!is_outward(migration) || migration->force) {
		drop_copy(shuttle);
	} else {
		shuttle->tolerated = -ENOENT;
		shuttle_reach(shuttle, DESTINATION);
		shuttle_call(shuttle, DESTINATION,
			     (struct remote_call){
				     .verb = REMOTE_REMOVE,
				     .value = final_name(migration->saved) },
			     remove_marks);
	}
}

static void abort_copy(struct migration *migration)
{
	json_set_string(migration_edit(migration), "state", "aborting");
	shuttle_save(shuttle_new(migration), remove_copy);
}

static void release(struct migration *migration)
{
	if (migration->image->proxy)
		proxy_review(migration->image);
}

const struct migration_kind outward_migration = {
	.name = "to-ceph",
	.pins = true,
	.step = { execute, commit, abort_copy },
	.release = release,
	.let_go = shuttle_let_go,
};

const struct migration_kind inward_migration = {
	.name = "from-ceph",
	.pins = true,
	.step = { execute, commit, abort_copy },
	.release = release,
	.let_go = shuttle_let_go,
};
