// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <uuid.h>

#include "base/text.h"
#include "image/config.h"
#include "image/diff.h"
#include "image/local_remote.h"
#include "image/private.h"
#include "image/snapshot.h"

#define MAX_EXTENTS 16384

struct local {
	struct remote *remote;
	struct catalog *catalog;
	struct opener opener;
	struct remote_call *call; /* the one that is under way */
	char *spec; /* of the snapshot that it is about */
	struct diff diff;
};

struct passage {
	struct image_io io;
	struct remote_io *request;
};

static const struct image_info *info_of(const struct local *local)
{
	return image_info(&local->opener);
}

static struct local *begin(struct remote *remote, struct remote_call *call)
{
	struct local *local = remote->state;

	local->call = call;
	free(local->spec);
	local->spec = format_text("%s@%s", local->opener.image->spec,
				  call->snap ?: "");
	return local;
}

static void end_call(void *arg, int err)
{
	const struct local *local = arg;

	local->remote->info.size = info_of(local)->size;
	remote_call_end(local->call, err);
}

static int open_image(struct remote *remote, struct remote_call *call)
{
	struct local *local = remote->state;
	char *spec = format_text("%s%s%s", remote->address,
				 remote->snap ? "@" : "", remote->snap ?: "");
	const int err =
		image_open(local->catalog, spec, &local->opener, call->error);

	free(spec);
	if (err)
		return err;
	local->opener.layout = linear_layout(URBD_MAX_ORDER);
	remote->info.size = info_of(local)->size;
	remote->info.layout = info_of(local)->layout;
	remote->info.features = info_of(local)->features;
	uuid_unparse_lower(image_head(info_of(local))->uuid,
			   remote->info.identity);
	return 0;
}

static int close_image(struct remote *remote, struct remote_call *call)
{
	struct local *local = remote->state;

	image_close(&local->opener);
	free(local->spec);
	return 0;
}

static int resize(struct remote *remote, struct remote_call *call)
{
	struct local *local = begin(remote, call);

	if (call->end == info_of(local)->size)
		return 0;
	image_resize(local->catalog, local->opener.image->spec, call->end, true,
		     call->error, end_call, local);
	return -EINPROGRESS;
}

static int list_snaps(struct remote *remote, struct remote_call *call)
{
	const struct image_info *const head =
		image_head(info_of(remote->state));
	const struct image_info *info = head;
	struct remote_snap *snap;

	while ((info = image_next_snapshot(info, false)))
		call->count++;
	snap = call->snaps = xreallocarray(NULL, call->count, sizeof(*snap));
	for (info = head; (info = image_next_snapshot(info, false)); snap++) {
		*snap = (struct remote_snap){ .id = info->snap_id,
					      .size = info->size,
					      .protected = info->protected };
		snprintf(snap->name, sizeof(snap->name), "%s", info->snap);
	}
	return 0;
}

static void snap_created(void *arg, int err)
{
	struct local *local = arg;

	if (err || !local->call->protect)
		end_call(local, err);
	else
		snapshot_protect(local->catalog, local->spec, true,
				 local->call->error, end_call, local);
}

static int create_snap(struct remote *remote, struct remote_call *call)
{
	struct local *local = begin(remote, call);

	snapshot_create(local->catalog, local->spec, time(NULL), call->error,
			snap_created, local);
	return -EINPROGRESS;
}

/* If that was refused, it was not protected, or the removal is refused too. */
static void unprotected(void *arg, int err)
{
	struct local *local = arg;

	snapshot_remove(local->catalog, local->spec, local->call->error,
			end_call, local);
}

static int remove_snap(struct remote *remote, struct remote_call *call)
{
	struct local *local = begin(remote, call);

	snapshot_protect(local->catalog, local->spec, false, call->error,
			 unprotected, local);
	return -EINPROGRESS;
}

static int set_protection(struct remote *remote, struct remote_call *call)
{
	struct local *local = begin(remote, call);

	snapshot_protect(local->catalog, local->spec,
			 call->verb == REMOTE_PROTECT_SNAP, call->error,
			 end_call, local);
	return -EINPROGRESS;
}

static int get_meta(struct remote *remote, struct remote_call *call)
{
	const struct local *local = remote->state;
	const struct note *note;

	call->json = json_object_new_object();
	for_each_note(note, local->catalog,
		      image_shelf(info_of(local)->uuid, NOTE_METADATA))
		json_set_string(call->json, note->key, note->value);
	return 0;
}

static int set_meta(struct remote *remote, struct remote_call *call)
{
	struct local *local = begin(remote, call);

	metadata_set(local->catalog, local->opener.image->spec, call->key,
		     call->value, call->error, end_call, local);
	return -EINPROGRESS;
}

static bool take_extent(struct diff *diff, const struct diff_extent *extent)
{
	struct remote_call *call = container_of(diff, struct local, diff)->call;

	if (call->count == MAX_EXTENTS) {
		call->end = extent->offset;
		return false;
	}
	call->extents[call->count++] =
		(struct remote_extent){ extent->offset, extent->length,
					extent->exists };
	return true;
}

static void compared(struct diff *diff, int err)
{
	end_call(container_of(diff, struct local, diff), err);
}

static int changes(struct remote *remote, struct remote_call *call)
{
	struct local *local = begin(remote, call);
	struct diff *diff = &local->diff;
	int err = 0;

	*diff = (struct diff){ .to = &local->opener,
			       .settled = remote->snap && diff->to,
			       .offset = call->offset,
			       .end = call->end,
			       .visit = take_extent,
			       .done = compared,
			       .error = call->error };
	if (call->snap)
		err = diff_origin(info_of(local), call->snap, &diff->from,
				  call->error);
	if (err) {
		diff->to = NULL;
		return err;
	}
	call->extents =
		xreallocarray(NULL, MAX_EXTENTS, sizeof(*call->extents));
	diff_start(diff);
	return -EINPROGRESS;
}

static void passed(struct image_io *io, int err)
{
	struct passage *passage = container_of(io, struct passage, io);

	passage->request->io.run = io->io.run;
	remote_io_end(passage->request, err);
	free(passage);
}

static void submit(struct remote *remote, struct remote_io *request)
{
	struct local *local = remote->state;
	struct passage *passage = xzalloc(sizeof(*passage));

	passage->request = request;
	passage->io.io = request->io;
	passage->io.io.object = request->at >> URBD_MAX_ORDER;
	passage->io.io.offset = request->at % (1ULL << URBD_MAX_ORDER);
	passage->io.done = passed;
	image_submit(&local->opener, &passage->io);
}

static void release(struct remote *remote)
{
	free(remote->state);
}

static const struct remote_ops local_ops = {
	.call = {
		[REMOTE_OPEN] = open_image,
		[REMOTE_RESIZE] = resize,
		[REMOTE_LIST_SNAPS] = list_snaps,
		[REMOTE_CREATE_SNAP] = create_snap,
		[REMOTE_REMOVE_SNAP] = remove_snap,
		[REMOTE_PROTECT_SNAP] = set_protection,
		[REMOTE_UNPROTECT_SNAP] = set_protection,
		[REMOTE_GET_META] = get_meta,
		[REMOTE_SET_META] = set_meta,
		[REMOTE_CHANGES] = changes,
		[REMOTE_CLOSE] = close_image,
	},
	.never_blocks = true,
	.submit = submit,
	.release = release,
};

struct remote *local_remote_new(struct catalog *catalog,
				const struct remote_options *options)
{
	struct local *local = xzalloc(sizeof(*local));

	local->remote = remote_new_with(catalog->sched, &local_ops, options);
	local->remote->state = local;
	local->catalog = catalog;
	local->opener = (struct opener){ .kind = OPENER_DAEMON,
					 .read_only = options->read_only,
					 .name = "a copy in the daemon" };
	return local->remote;
}
