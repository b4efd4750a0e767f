// SPDX-License-Identifier: GPL-2.0
/* Images and pools as JSON, with the keys that local ones have. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "remote/ceph/session.h"

/* Each image of a detailed page has to be opened. */
#define DETAILED_PAGE 250

/* Ceph takes any bytes as a name. */
static json_object *new_name(const char *name)
{
	char *text = escape_text(name);
	json_object *string = json_object_new_string(text);

	free(text);
	return string;
}

static void set_name(json_object *object, const char *key, const char *name)
{
	json_set(object, key, new_name(name));
}

static json_object *bit_names(u64 bits, const char *const *names)
{
	json_object *list = json_object_new_array();

	for (u32 i = 0; names[i]; i++) {
		if (bits >> i & 1)
			json_append_string(list, names[i]);
	}
	return list;
}

/* With @fully it has what `info` shows, and otherwise what `ls -l` does. */
static void describe_parent(json_object *object, rbd_image_t image, bool fully)
{
	rbd_linked_image_spec_t parent;
	rbd_snap_spec_t snap;
	uint64_t overlap = 0;
	json_object *entry;

	if (rbd_get_parent(image, &parent, &snap))
		return;
	entry = json_object_new_object();
	set_name(entry, "pool", parent.pool_name);
	set_name(entry, "pool_namespace", parent.pool_namespace);
	set_name(entry, "image", parent.image_name);
	if (fully)
		set_name(entry, "id", parent.image_id);
	set_name(entry, "snapshot", snap.name);
	if (fully) {
		rbd_get_overlap(image, &overlap);
		json_set_bool(entry, "trash", parent.trash);
		json_set_u64(entry, "overlap", overlap);
	}
	json_set(object, "parent", entry);
	rbd_linked_image_spec_cleanup(&parent);
	rbd_snap_spec_cleanup(&snap);
}

/*
 * The address of its first locker, to free(), or NULL. rbd_lock_get_owners()
 * does not work on an image that is open only for reading.
 */
static char *lock_owner(rbd_image_t image, int *exclusive)
{
	size_t room = KiB;
	char *addresses = NULL, *rest = NULL;
	ssize_t count;

	do {
		size_t sizes[] = { room, room, room, room };

		addresses = xreallocarray(addresses, room, 1);
		rest = xreallocarray(rest, room, 3);
		count = rbd_list_lockers(image, exclusive, rest, &sizes[0],
					 rest + room, &sizes[1],
					 rest + 2 * room, &sizes[2], addresses,
					 &sizes[3]);
		room *= 2;
	} while (count == -ERANGE);
	free(rest);
	if (count > 0)
		return addresses;
	free(addresses);
	return NULL;
}

struct watchers {
	json_object *list;
	char *holder; /* of the exclusive lock, or NULL */
};

static void add_watcher(void *arg, const rbd_image_watcher_t *watcher)
{
	const struct watchers *watchers = arg;
	json_object *entry = json_append(watchers->list);

	set_name(entry, "address", watcher->addr);
	json_set_u64(entry, "client", watcher->id);
	json_set_u64(entry, "cookie", watcher->cookie);
	json_set_bool(entry, "lock_holder",
		      watchers->holder &&
			      !strcmp(watchers->holder, watcher->addr));
}

static json_object *describe_watchers(struct session *session)
{
	int exclusive = 0;
	char *owner = lock_owner(session->image, &exclusive);
	struct watchers watchers = { json_object_new_array(),
				     exclusive ? owner : NULL };

	session_for_each_watcher(session, add_watcher, &watchers);
	free(owner);
	return watchers.list;
}

static void describe_times(json_object *object, rbd_image_t image)
{
	struct timespec time;

	if (!rbd_get_create_timestamp(image, &time))
		json_set_u64(object, "created", time.tv_sec);
	if (!rbd_get_access_timestamp(image, &time))
		json_set_u64(object, "accessed", time.tv_sec);
	if (!rbd_get_modify_timestamp(image, &time))
		json_set_u64(object, "modified", time.tv_sec);
}

static void describe_storage(json_object *object, const struct session *session)
{
	static const char *const flag_names[] = { "object map invalid",
						  "fast diff invalid", NULL };
	static const char *const roles[] = { "clone-parent", "clone-child",
					     "group", "snap-trash", NULL };
	const struct remote_info *info = &session->info;
	uint64_t flags = 0, op_features = 0;
	char name[KiB];

	json_set_u64(object, "size", info->size);
	json_set_u64(object, "order", info->layout.order);
	json_set_u64(object, "stripe_unit", info->layout.stripe_unit);
	json_set_u64(object, "stripe_count", info->layout.stripe_count);
	json_set_u64(object, "features", info->features);
	rbd_get_flags(session->image, &flags);
	json_set(object, "flags", bit_names(flags, flag_names));
	rbd_get_op_features(session->image, &op_features);
	json_set(object, "op_features", bit_names(op_features, roles));
	if (!rbd_get_block_name_prefix(session->image, name, sizeof(name)))
		set_name(object, "block_name_prefix", name);
	if (info->features & RBD_FEATURE_DATA_POOL &&
	    rados_pool_reverse_lookup(session->cluster,
				      rbd_get_data_pool_id(session->image),
				      name, sizeof(name)) >= 0)
		set_name(object, "data_pool", name);
}

static int describe_snapshots(json_object *object, struct session *session,
			      struct error *error)
{
	struct remote_call found = { .error = error };
	json_object *list = json_object_new_array();
	const int err = ceph_list_snaps(session, &found);
	uint64_t limit = UINT64_MAX;

	for (size_t i = 0; i < found.count; i++) {
		const struct remote_snap *snap = &found.snaps[i];
		struct timespec created = { 0 };
		json_object *entry = json_append(list);

		rbd_snap_get_timestamp(session->image, snap->id, &created);
		json_set_u64(entry, "id", snap->id);
		set_name(entry, "name", snap->name);
		json_set_u64(entry, "size", snap->size);
		json_set_bool(entry, "protected", snap->protected);
		json_set_u64(entry, "created", created.tv_sec);
		if (snap->id != session->snap_id)
			continue;
		json_set_u64(object, "snapshot_id", snap->id);
		json_set_bool(object, "protected", snap->protected);
	}
	json_set(object, "snapshots", list);
	json_set_u64(object, "snapshot_count", found.count);
	if (!rbd_snap_get_limit(session->image, &limit) && limit != UINT64_MAX)
		json_set_u64(object, "snapshot_limit", limit);
	free(found.snaps);
	return err;
}

int ceph_describe(struct session *session, struct remote_call *call)
{
	const int err =
		session->image ? 0 : session_open(session, true, call->error);
	json_object *object;

	if (err)
		return err;
	object = call->json = json_object_new_object();
	set_name(object, "name", session->name);
	set_name(object, "id", session->id);
	json_set_string(object, "identity", session->info.identity);
	describe_storage(object, session);
	describe_times(object, session->image);
	describe_parent(object, session->image, true);
	json_set(object, "watchers", describe_watchers(session));
	return session_describe_mark(session, object, call->error) ?:
		       describe_snapshots(object, session, call->error);
}

static json_object *add_row(json_object *rows, const rbd_image_spec_t *image,
			    const struct remote_snap *snap, rbd_image_t handle)
{
	json_object *row = json_append(rows);
	uint64_t size = 0;

	set_name(row, "image", image->name);
	set_name(row, "id", image->id);
	if (snap) {
		rbd_snap_set_by_id(handle, snap->id);
		set_name(row, "snapshot", snap->name);
		json_set_u64(row, "snapshot_id", snap->id);
	}
	rbd_get_size(handle, &size);
	json_set_u64(row, "size", size);
	describe_parent(row, handle, false);
	json_set_u64(row, "format", *image->id ? 2 : 1);
	if (snap)
		json_set_string(row, "protected",
				snap->protected ? "true" : "false");
	return row;
}

static int add_rows(json_object *rows, struct session *session,
		    const rbd_image_spec_t *image, struct error *error)
{
	struct remote_call found = { .error = error };
	json_object *row;
	char *owner;
	int exclusive = 0;
	int err = rbd_open_read_only(session->pool, image->name,
				     &session->image, NULL);

	if (err) {
		session->image = NULL;
		/* It has just been removed. */
		return err == -ENOENT ?
			       0 :
			       session_fail(session, err, "list", error);
	}
	row = add_row(rows, image, NULL, session->image);
	owner = lock_owner(session->image, &exclusive);
	if (owner)
		json_set_string(row, "lock_type",
				exclusive ? "exclusive" : "shared");
	free(owner);
	err = ceph_list_snaps(session, &found);
	for (size_t i = 0; i < found.count; i++)
		add_row(rows, image, &found.snaps[i], session->image);
	free(found.snaps);
	session_close_image(session);
	return err;
}

static int by_name(const void *one, const void *other)
{
	return strcmp(((const rbd_image_spec_t *)one)->name,
		      ((const rbd_image_spec_t *)other)->name);
}

static int fill_page(struct session *session, struct remote_call *call,
		     const rbd_image_spec_t *images, size_t count)
{
	json_object *rows = json_object_new_array();
	size_t i = 0;
	int err = 0;

	call->json = json_object_new_object();
	json_set(call->json, "images", rows);
	while (call->key && i < count && strcmp(images[i].name, call->key) <= 0)
		i++;
	for (; i < count && !err; i++) {
		if (!call->detailed)
			json_object_array_add(rows, new_name(images[i].name));
		else if (json_object_array_length(rows) < DETAILED_PAGE)
			err = add_rows(rows, session, &images[i], call->error);
		else
			break;
	}
	json_set_bool(call->json, "more", i < count);
	return err;
}

int ceph_list(struct session *session, struct remote_call *call)
{
	rbd_image_spec_t *images = NULL;
	size_t count = KiB;
	int err;

	/* A pool's address ends with its namespace, if it has one. */
	session->namespace = session->name;
	err = session_connect(session, call->error);
	if (err)
		return err;
	do {
		images = xreallocarray(images, count, sizeof(*images));
		err = rbd_list2(session->pool, images, &count);
	} while (err == -ERANGE);
	err = session_fail(session, err, "list", call->error);
	if (!err) {
		qsort(images, count, sizeof(*images), by_name);
		err = fill_page(session, call, images, count);
		rbd_image_spec_list_cleanup(images, count);
	}
	free(images);
	return err;
}
