// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "remote/ceph/session.h"

/* Those that can be asked for. */
#define CREATE_FEATURES (RBD_FEATURES_DEFAULT | RBD_FEATURE_STRIPINGV2)
#define META_PAGE 64
#define NAME_BYTES 1024

static int no_progress(uint64_t done, uint64_t total, void *arg)
{
	return 0;
}

static int name_taken(const struct session *session, const char *name,
		      struct error *error)
{
	return fail(error, -EEXIST,
		    "Ceph's pool '%s' already has an image '%s'",
		    session->pool_name, name);
}

static void choose_shape(rbd_image_options_t options,
			 const struct remote_info *info)
{
	const struct urbd_layout *layout = &info->layout;

	if (!layout->order)
		return;
	rbd_image_options_set_uint64(options, RBD_IMAGE_OPTION_FEATURES,
				     info->features & CREATE_FEATURES);
	rbd_image_options_set_uint64(options, RBD_IMAGE_OPTION_ORDER,
				     layout->order);
	rbd_image_options_set_uint64(options, RBD_IMAGE_OPTION_STRIPE_UNIT,
				     layout->stripe_unit);
	rbd_image_options_set_uint64(options, RBD_IMAGE_OPTION_STRIPE_COUNT,
				     layout->stripe_count);
}

int ceph_create(struct session *session, struct remote_call *call)
{
	rbd_image_options_t options;
	int err = session_connect(session, call->error);

	if (err)
		return err;
	rbd_image_options_create(&options);
	choose_shape(options, &session->info);
	if (call->key)
		rbd_image_options_set_string(
			options, RBD_IMAGE_OPTION_DATA_POOL, call->key);
	err = rbd_create4(session->pool, session->name, session->info.size,
			  options);
	rbd_image_options_destroy(options);
	if (err == -EEXIST)
		return name_taken(session, session->name, call->error);
	if (err == -ENOENT && call->key)
		return fail(
			call->error, err,
			"Ceph has no data pool '%s': 'ceph osd pool ls' lists its pools",
			call->key);
	return session_fail(session, err, "create", call->error);
}

static int purge(struct session *session, struct remote_call *call)
{
	struct remote_call each = { .error = call->error };
	int err = ceph_list_snaps(session, &each);

	for (size_t i = 0; i < each.count && !err; i++) {
		each.snap = each.snaps[i].name;
		err = ceph_remove_snap(session, &each);
	}
	free(each.snaps);
	return err;
}

/* A handle keeps the name that the image had when it was opened. */
static int present_name(struct session *session, char name[NAME_BYTES])
{
	size_t len = NAME_BYTES;
	rbd_image_t image;
	int err = rbd_open_by_id_read_only(session->pool, session->id, &image,
					   NULL);

	if (err)
		return err;
	err = rbd_get_name(image, name, &len);
	rbd_close(image);
	return err;
}

/*
 * librbd renames by writing the new name's object, changing the directory and
 * removing the old name's. A kill in between leaves a name that leads to the
 * image, is not listed, and cannot be given to any image. @name may be NULL.
 */
static int drop_stray(struct session *session, const char *name,
		      const char *present)
{
	char stored[sizeof(__le32) + sizeof(session->id)] = "";
	char *object;
	int err;

	if (!name || !strcmp(name, present))
		return 0;
	object = format_text("rbd_id.%s", name);
	err = rados_read(session->pool, object, stored, sizeof(stored) - 1, 0);
	if (err > 0 && !strcmp(stored + sizeof(__le32), session->id))
		err = rados_remove(session->pool, object);
	free(object);
	return err == -ENOENT ? 0 : MIN(err, 0);
}

int ceph_remove(struct session *session, struct remote_call *call)
{
	char name[NAME_BYTES];
	int err = session_open(session, false, call->error);

	if (err)
		return err;
	err = present_name(session, name);
	err = err ?: drop_stray(session, call->value, name);
	/* The address is a stray name of an image that is not meant. */
	if (!err && !session->identity && strcmp(name, session->name) != 0)
		err = drop_stray(session, session->name, name) ?: -ENOENT;
	err = session_fail(session, err, "remove", call->error);
	err = err ?: session_check_unused(session, false, call->error);
	err = err ?: purge(session, call);
	if (err)
		return err;
	session_close_image(session);
	return session_fail(session, rbd_remove(session->pool, name), "remove",
			    call->error);
}

int ceph_rename(struct session *session, struct remote_call *call)
{
	char name[NAME_BYTES];
	int err = present_name(session, name);

	err = err ?: drop_stray(session, call->key, name);
	err = err ?: drop_stray(session, call->value, name);
	if (!err && strcmp(name, call->key) != 0)
		err = rbd_rename(session->pool, name, call->key);
	if (err == -EEXIST)
		return name_taken(session, call->key, call->error);
	return session_fail(session, err, "rename", call->error);
}

int ceph_resize(struct session *session, struct remote_call *call)
{
	const int err =
		rbd_resize2(session->image, call->end, true, no_progress, NULL);

	if (!err)
		session->info.size = call->end;
	return session_fail(session, err, "resize", call->error);
}

static int by_id(const void *one, const void *other)
{
	const struct remote_snap *a = one, *b = other;

	return (a->id > b->id) - (a->id < b->id);
}

/* Those of groups, mirroring and the trash are not the user's. */
static int add_snap(struct session *session, struct remote_call *call,
		    const rbd_snap_info_t *info)
{
	struct remote_snap *snap = &call->snaps[call->count];
	rbd_snap_namespace_type_t type;
	int protected = 0;
	int err = rbd_snap_get_namespace_type(session->image, info->id, &type);

	if (err || type != RBD_SNAP_NAMESPACE_TYPE_USER)
		return err;
	if (strlen(info->name) >= sizeof(snap->name))
		return -ENAMETOOLONG;
	err = rbd_snap_is_protected(session->image, info->name, &protected);
	*snap = (struct remote_snap){ .id = info->id,
				      .size = info->size,
				      .protected = protected };
	snprintf(snap->name, sizeof(snap->name), "%s", info->name);
	call->count++;
	return err;
}

int ceph_list_snaps(struct session *session, struct remote_call *call)
{
	rbd_snap_info_t *all = NULL;
	int room = 16, count, err = 0;

	do {
		all = xreallocarray(all, room, sizeof(*all));
		count = rbd_snap_list(session->image, all, &room);
	} while (count == -ERANGE);
	if (count >= 0) {
		call->snaps =
			xreallocarray(NULL, count + 1, sizeof(*call->snaps));
		for (int i = 0; i < count && !err; i++)
			err = add_snap(session, call, &all[i]);
		qsort(call->snaps, call->count, sizeof(*call->snaps), by_id);
		rbd_snap_list_end(all);
	}
	free(all);
	return session_fail(session, err ?: count, "list the snapshots of",
			    call->error);
}

static int snap_fail(const struct session *session,
		     const struct remote_call *call, int err,
		     const char *action)
{
	if (err == -ENOENT)
		return fail(call->error, err, "image '%s' has no snapshot '%s'",
			    session->address, call->snap);
	if (err == -EEXIST)
		return fail(call->error, err,
			    "image '%s' already has a snapshot '%s'",
			    session->address, call->snap);
	return session_fail(session, err, action, call->error);
}

int ceph_protect_snap(struct session *session, struct remote_call *call)
{
	return snap_fail(session, call,
			 rbd_snap_protect(session->image, call->snap),
			 "protect a snapshot of");
}

int ceph_unprotect_snap(struct session *session, struct remote_call *call)
{
	return snap_fail(session, call,
			 rbd_snap_unprotect(session->image, call->snap),
			 "unprotect a snapshot of");
}

int ceph_create_snap(struct session *session, struct remote_call *call)
{
	const int err = rbd_snap_create(session->image, call->snap);

	if (!err && call->protect)
		return ceph_protect_snap(session, call);
	return snap_fail(session, call, err, "take a snapshot of");
}

int ceph_remove_snap(struct session *session, struct remote_call *call)
{
	return snap_fail(session, call,
			 rbd_snap_remove2(session->image, call->snap,
					  RBD_SNAP_REMOVE_UNPROTECT,
					  no_progress, NULL),
			 "remove a snapshot of");
}

/* Adds the pairs that follow *@last, and moves that on; to NULL at the end. */
static int add_meta_page(struct session *session, json_object *pairs,
			 char **last)
{
	size_t keys_len = KiB, values_len = KiB;
	char *keys = NULL, *values = NULL;
	const char *key, *value;
	int err;

	do {
		keys = xreallocarray(keys, keys_len + 1, 1);
		values = xreallocarray(values, values_len + 1, 1);
		err = rbd_metadata_list(session->image, *last, META_PAGE, keys,
					&keys_len, values, &values_len);
	} while (err == -ERANGE);
	free(*last);
	*last = NULL;
	for (key = keys, value = values; !err && key < keys + keys_len;
	     key += strlen(key) + 1, value += strlen(value) + 1) {
		json_set_string(pairs, key, value);
		free(*last);
		*last = xstrdup(key);
	}
	free(values);
	free(keys);
	return err;
}

int ceph_get_meta(struct session *session, struct remote_call *call)
{
	char *last = xstrdup("");
	int err = 0;

	call->json = json_object_new_object();
	while (last)
		err = add_meta_page(session, call->json, &last);
	return session_fail(session, err, "read the metadata of", call->error);
}

int ceph_set_meta(struct session *session, struct remote_call *call)
{
	const int err = call->value ?
				rbd_metadata_set(session->image, call->key,
						 call->value) :
				rbd_metadata_remove(session->image, call->key);

	if (err == -ENOENT)
		return fail(call->error, err, "'%s' has no metadata '%s'",
			    session->address, call->key);
	return session_fail(session, err, "change the metadata of",
			    call->error);
}
