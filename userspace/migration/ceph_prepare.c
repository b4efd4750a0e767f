// SPDX-License-Identifier: GPL-2.0
/* Preparing migrations to and from Ceph. */
#include <stdlib.h>

#include "image/proxy.h"
#include "migration/shuttle.h"

#define TOKEN_LETTERS 8

struct preparation {
	struct migration *migration;
	const struct migration_request *request;
	struct error *error;
	store_done_fn *done;
	void *arg;
	struct opener proxy;
	struct remote *remote;
	struct remote_call call;
	char *interim;
	int failure;
	struct error ignored;
};

static struct preparation *begin(struct catalog *catalog,
				 const struct migration_kind *kind,
				 const struct migration_request *request,
				 struct error *error, store_done_fn *done,
				 void *arg)
{
	struct preparation *preparation = xzalloc(sizeof(*preparation));
	struct stage_name token = stage_name();

	*preparation = (struct preparation){
		.migration = migration_new(catalog, kind, request),
		.request = request,
		.error = error,
		.done = done,
		.arg = arg,
	};
	token.text[TOKEN_LETTERS] = '\0';
	json_set_string(preparation->migration->draft, "token", token.text);
	return preparation;
}

static void end(void *arg, int err)
{
	struct preparation *preparation = arg;

	if (err)
		migration_free(preparation->migration);
	if (preparation->proxy.image)
		image_close(&preparation->proxy);
	remote_free(preparation->remote);
	preparation->done(preparation->arg, err);
	free(preparation->interim);
	free(preparation);
}

static struct preparation *preparation_of(struct remote_call *call)
{
	return container_of(call, struct preparation, call);
}

static void call_ceph(struct preparation *preparation, enum remote_verb verb,
		      void (*done)(struct remote_call *call, int err))
{
	preparation->call = (struct remote_call){
		.verb = verb,
		.key = verb == REMOTE_RENAME ? preparation->interim : NULL,
		.error = preparation->failure ? &preparation->ignored :
						preparation->error,
		.done = done,
	};
	remote_call(preparation->remote, &preparation->call);
}

/* Once the copy is known by its identity, its name does not matter. */
static void reach(struct preparation *preparation)
{
	const struct remote_options options = {
		.address = preparation->request->destination,
		.connection = preparation->request->connection,
		.identity = json_get_string(
			json_get(preparation->migration->draft, "remote"),
			"identity"),
	};

	remote_free(preparation->remote);
	preparation->remote =
		remote_new(preparation->migration->catalog->sched, &options);
}

static void undone(struct remote_call *call, int err)
{
	end(preparation_of(call), preparation_of(call)->failure);
}

static void saved(void *arg, int err)
{
	struct preparation *preparation = arg;

	preparation->failure = err;
	if (!err) {
		end(preparation, 0);
		return;
	}
	reach(preparation);
	call_ceph(preparation, REMOTE_REMOVE, undone);
}

static int check_outward(struct migration *migration, struct change *change)
{
	json_set_string(migration->draft, "source", change->image->spec);
	return migration_check_source(migration, change) ?:
		       check_may_leave(change->image, change->error);
}

static void renamed(struct remote_call *call, int err)
{
	struct preparation *preparation = preparation_of(call);
	const struct refit refit = { .spec = preparation->request->source,
				     .check = check_outward };

	if (err) {
		saved(preparation, err);
		return;
	}
	migration_save(preparation->migration, &refit, preparation->error,
		       saved, preparation);
}

/* It was made under the destination's name, to see that it can have that. */
static void opened(struct remote_call *call, int err)
{
	struct preparation *preparation = preparation_of(call);
	json_object *draft = preparation->migration->draft;

	if (err) {
		saved(preparation, err);
		return;
	}
	json_set(draft, "remote", whereabouts_of(preparation->remote));
	preparation->interim = interim_name(draft);
	call_ceph(preparation, REMOTE_RENAME, renamed);
}

static void created(struct remote_call *call, int err)
{
	if (err)
		end(preparation_of(call), err);
	else
		call_ceph(preparation_of(call), REMOTE_OPEN, opened);
}

/* Refuses what it can before anything is made in Ceph. */
static void start_outward(struct change *change)
{
	struct preparation *preparation = change->arg;
	struct image_options options = preparation->request->options;
	int err = change_check_image(change);

	err = err ?: check_outward(preparation->migration, change);
	err = err ?: image_options_check(&options, change->error);
	if (!err) {
		reach(preparation);
		preparation->remote->info = (struct remote_info){
			.size = change->image->head.info.size,
			.layout = options.layout,
			.features = options.features,
		};
	}
	change_finish(change, err);
}

static void checked(void *arg, int err)
{
	if (err)
		end(arg, err);
	else
		call_ceph(arg, REMOTE_CREATE, created);
}

void outward_prepare(struct catalog *catalog,
		     const struct migration_request *request,
		     struct error *error, store_done_fn *done, void *arg)
{
	change_submit(catalog, request->source,
		      change_new(sizeof(struct change), start_outward, error,
				 checked,
				 begin(catalog, &outward_migration, request,
				       error, done, arg)));
}

static int check_inward(struct migration *migration, struct change *change)
{
	const struct image *image = change->image;

	if (!image->proxy)
		return fail(change->error, -EBUSY,
			    "it has just been migrated to '%s'", image->spec);
	json_set(migration->draft, "remote",
		 json_object_get(proxy_whereabouts(&image->head.info)));
	return image_check_not_migrating(&image->head.info, change->error) ?:
		       check_uncached(image, change->error);
}

static void found(void *arg, int err, const struct image_info *info)
{
	struct preparation *preparation = arg;
	struct refit refit = { .to = preparation->request->destination,
			       .shape = &preparation->request->options,
			       .check = check_inward };

	if (err) {
		end(preparation, err);
		return;
	}
	preparation->proxy = (struct opener){ .kind = OPENER_DAEMON,
					      .read_only = true,
					      .any_layout = true };
	image_open_info(info, &preparation->proxy);
	preparation->migration->image = preparation->proxy.image;
	migration_save(preparation->migration, &refit, preparation->error, end,
		       preparation);
}

void inward_prepare(struct catalog *catalog,
		    const struct migration_request *request,
		    struct error *error, store_done_fn *done, void *arg)
{
	proxy_get(catalog, request->source, request->connection, error, found,
		  begin(catalog, &inward_migration, request, error, done, arg));
}
