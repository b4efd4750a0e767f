// SPDX-License-Identifier: GPL-2.0
/* A new image that reads through to a source, which is never written. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/proxy.h"
#include "image/remove.h"
#include "image/stage.h"
#include "migration/fill.h"
#include "migration/private.h"

struct import {
	struct filler *filler;
	struct fill_all all;
	struct remote *source; /* open, from prepare until it is attached */
};

struct preparation {
	struct migration *migration;
	const struct migration_request *request;
	struct remote *source;
	struct remote_call opening;
	char *stage;
	store_done_fn *done;
	void *arg;
};

static struct import *import_of(const struct migration *migration)
{
	return migration->work;
}

static void attach(struct migration *migration)
{
	const struct remote_options where =
		whereabouts_options(json_get(migration->saved, "remote"));
	char *advice = format_text(
		"what '%s' has not yet copied gives EIO until the source is back as it was; 'urbd migration abort' removes the image",
		json_get_string(migration->saved, "destination"));
	const struct tether_options options = { .address = where.address,
						.connection = where.connection,
						.identity = where.identity,
						.read_only = true,
						.advice = advice };
	struct import *import = migration->work ?: xzalloc(sizeof(*import));

	migration->work = import;
	import->filler = filler_new(migration->image,
				    tether_new(migration->catalog->sched,
					       &options, import->source));
	free(advice);
}

static void release(struct migration *migration)
{
	filler_end(import_of(migration)->filler, migration->image);
	free(migration->work);
}

static void end_preparation(void *arg, int err)
{
	struct preparation *preparation = arg;

	if (err && preparation->stage)
		stage_drop(preparation->migration->catalog, preparation->stage);
	if (err) {
		remote_free(preparation->source);
		free(preparation->migration->work);
		migration_free(preparation->migration);
	}
	preparation->done(preparation->arg, err);
	free(preparation->stage);
	free(preparation);
}

static void staged(void *arg, int err)
{
	struct preparation *preparation = arg;
	const struct refit refit = { .spec = preparation->stage,
				     .to = preparation->request->destination,
				     .shape = &preparation->request->options };

	if (err)
		end_preparation(preparation, err);
	else
		migration_save(preparation->migration, &refit,
			       preparation->opening.error, end_preparation,
			       preparation);
}

static void stage(struct preparation *preparation, struct spec *spec)
{
	struct image_options options = preparation->request->options;
	char name[NAME_MAX_BYTES + 1];

	options.size = preparation->source->info.size;
	options.layout =
		linear_layout(MAX(options.layout.order, FILL_MIN_ORDER));
	json_set(preparation->migration->draft, "remote",
		 whereabouts_of(preparation->source));
	name_copy(name, spec->image);
	name_copy(spec->image, stage_name().text);
	preparation->stage = spec_text(spec);
	stage_create(preparation->migration->catalog, preparation->stage, name,
		     NULL, &options, preparation->opening.error, staged,
		     preparation);
}

static void opened(struct remote_call *call, int err)
{
	struct preparation *preparation =
		container_of(call, struct preparation, opening);
	struct spec spec;

	if (!err && preparation->source->info.size > FILL_MAX_SIZE)
		err = fail(call->error, -EFBIG,
			   "a source holds at most %s: use 'urbd import'",
			   size_text(FILL_MAX_SIZE).text);
	err = err   ?:
		      spec_parse(preparation->request->destination, NULL, &spec,
				 call->error);
	if (err)
		end_preparation(preparation, err);
	else
		stage(preparation, &spec);
}

void import_prepare(struct catalog *catalog,
		    const struct migration_request *request,
		    struct error *error, store_done_fn *done, void *arg)
{
	const struct remote_options options = {
		.address = request->source,
		.connection = is_ceph_spec(request->source) ?
				      request->connection :
				      NULL,
		.read_only = true,
	};
	struct preparation *preparation = xzalloc(sizeof(*preparation));

	*preparation = (struct preparation){
		.migration = migration_new(catalog, &import_migration, request),
		.request = request,
		.source = remote_new(catalog->sched, &options),
		.opening = { .verb = REMOTE_OPEN,
			     .error = error,
			     .done = opened },
		.done = done,
		.arg = arg,
	};
	preparation->migration->work = xzalloc(sizeof(struct import));
	import_of(preparation->migration)->source = preparation->source;
	remote_call(preparation->source, &preparation->opening);
}

static int proceed(void *arg, u32 percent)
{
	struct migration *migration = arg;

	migration->percent = percent;
	return migration_interrupted(migration);
}

static void execute(struct migration *migration)
{
	struct import *import = import_of(migration);

	import->all = (struct fill_all){ proceed, migration_step_end, migration,
					 &migration->error };
	filler_fill_all(import->filler, &import->all);
}

static void commit(struct migration *migration)
{
	migration_end(migration, NULL);
}

static int check_abort(const struct migration *migration, bool force,
		       struct error *error)
{
	const struct change removal = { .catalog = migration->catalog,
					.image = migration->image,
					.error = error };

	if (!force && filler_written(import_of(migration)->filler))
		return fail(
			error, -EBUSY,
			"'%s' has been written to, and an import never writes to its source: keep those writes with 'urbd migration execute' and 'commit', or lose them with --force",
			migration->image->spec);
	return change_check_removable(&removal);
}

struct removal {
	struct change change;
	struct migration *migration;
};

/* This runs again after a wait, so no write slips in behind the check. */
static void start_removal(struct change *change)
{
	const struct migration *migration =
		container_of(change, struct removal, change)->migration;

	change_remove_image(change, check_abort(migration, migration->force,
						change->error));
}

static void removed(void *arg, int err)
{
	struct migration *migration = arg;

	if (!err) {
		migration->image = NULL;
		migration_saved(migration);
	}
	migration_step_end(migration, err);
}

static void abort_import(struct migration *migration)
{
	struct removal *removal =
		change_new(sizeof(*removal), start_removal, &migration->error,
			   removed, migration);

	json_object_put(migration->draft);
	migration->draft = NULL;
	removal->migration = migration;
	change_submit_for(migration->image, &removal->change);
}

static const char *trouble(const struct migration *migration)
{
	return filler_trouble(import_of(migration)->filler);
}

const struct migration_kind import_migration = {
	.name = "import",
	.pins = true,
	.step = { execute, commit, abort_import },
	.attach = attach,
	.release = release,
	.check_abort = check_abort,
	.trouble = trouble,
};
