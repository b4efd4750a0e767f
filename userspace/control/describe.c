// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "control/describe.h"
#include "image/rename.h"
#include "image/advisory.h"
#include "image/group.h"
#include "image/placement.h"
#include "image/replica.h"
#include "image/snapshot.h"
#include "image/spec.h"
#include "migration/migration.h"
#include "mirror/status.h"

void json_set_image_id(json_object *object, const struct image_info *info)
{
	char id[17];

	for (size_t i = 0; i < 8; i++)
		snprintf(id + 2 * i, 3, "%02x", info->uuid[i]);
	json_set_string(object, "id", id);
}

static void set_place(json_object *object, const struct image_info *info)
{
	json_set_string(object, "pool", info->pool);
	json_set_string(object, "pool_namespace", info->namespace);
	json_set_string(object, "image", info->name);
}

static void describe_opener(void *openers, const struct opener *opener,
			    bool holds_lock)
{
	json_object *entry = json_append(openers);

	json_set_string(entry, "address",
			opener->kind == OPENER_NBD ? "nbd" : opener->name);
	json_set_u64(entry, "client", opener->pid);
	json_set_u64(entry, "cookie", opener->client);
	json_set_bool(entry, "read_only", opener->read_only);
	json_set_bool(entry, "lock_holder", holds_lock);
}

static void describe_parent(json_object *object, const struct image_info *info)
{
	const struct image_info *parent = image_parent(info);
	json_object *entry;
	char *spec;

	if (!parent)
		return;
	entry = json_object_new_object();
	set_place(entry, parent);
	json_set_image_id(entry, parent);
	json_set_string(entry, "snapshot", parent->snap);
	json_set_u64(entry, "snapshot_id", parent->snap_id);
	json_set_bool(entry, "trash", parent->removed);
	json_set_u64(entry, "overlap", info->overlap);
	json_set_bool(entry, "image_trashed", image_head(parent)->trashed);
	spec = info_spec(parent);
	json_set_string(entry, "spec", spec);
	free(spec);
	json_set(object, "parent", entry);
}

static void note_child(void *found, const struct image_info *child)
{
	*(bool *)found |= !clone_guards_parent(child);
}

static void describe_family(json_object *object, const struct image_info *head)
{
	json_object *roles = json_object_new_array();
	bool has_clones = false, has_removed = false;
	u64 count = 0;

	for (const struct image_info *s = head;
	     (s = image_next_snapshot(s, true)); count++) {
		image_for_each_child(s, note_child, &has_clones);
		has_removed |= s->removed;
	}
	if (has_clones)
		json_object_array_add(roles,
				      json_object_new_string("clone-parent"));
	if (image_parent(head) && !clone_guards_parent(head))
		json_object_array_add(roles,
				      json_object_new_string("clone-child"));
	if (image_group(head))
		json_append_string(roles, "group");
	json_set_string(object, "group", image_group(head));
	if (has_removed)
		json_object_array_add(roles,
				      json_object_new_string("snap-trash"));
	json_set(object, "op_features", roles);
	json_set_u64(object, "snapshot_count", count);
	if (head->snap_limit != NO_SNAPSHOT_LIMIT)
		json_set_u64(object, "snapshot_limit", head->snap_limit);
}

static void describe_times(json_object *object, const struct image_info *head)
{
	json_set_u64(object, "created", head->created);
	json_set_u64(object, "accessed", head->accessed ?: head->created);
	json_set_u64(object, "modified", head->modified ?: head->created);
}

void describe_image(json_object *object, const struct image_info *info)
{
	json_object *migration = migration_describe(info);
	json_object *openers = json_object_new_array();

	mirror_describe_role(object, info);
	json_set_string(object, "name", info->name);
	json_set_image_id(object, info);
	json_set_u64(object, "size", info->size);
	json_set_u64(object, "order", info->layout.order);
	json_set_u64(object, "stripe_unit", info->layout.stripe_unit);
	json_set_u64(object, "stripe_count", info->layout.stripe_count);
	json_set_u64(object, "features", info->features);
	json_set_string(object, "data_pool", image_data_pool(info));
	describe_times(object, image_head(info));
	if (*info->snap) {
		json_set_u64(object, "snapshot_id", info->snap_id);
		json_set_bool(object, "protected", info->protected);
	}
	describe_family(object, image_head(info));
	describe_parent(object, info);
	image_for_each_opener(info, describe_opener, openers);
	json_set(object, "watchers", openers);
	if (migration)
		json_set(object, "migration", migration);
}

void describe_snapshot(json_object *list, const struct image_info *info)
{
	json_object *entry = json_append(list);
	char *group = snapshot_group(info);

	json_set_string(entry, "group", group);
	free(group);
	json_set_u64(entry, "id", info->snap_id);
	json_set_string(entry, "name", info->snap);
	json_set_u64(entry, "size", info->size);
	json_set_bool(entry, "protected", info->protected);
	json_set_u64(entry, "created", info->created);
	json_set_bool(entry, "removed", info->removed);
	json_set_bool(entry, "mirror", is_mirror_name(info, info->snap));
}

static void describe_ends(json_object *list, const struct image_info *from,
			  const struct image_info *to)
{
	const bool in_order = from && to && from->snap_id < to->snap_id;

	if (in_order)
		describe_snapshot(list, from);
	if (to)
		describe_snapshot(list, to);
	if (!in_order && from && from != to)
		describe_snapshot(list, from);
}

void describe_snapshots(json_object *list, const struct image_info *info,
			json_object *params)
{
	const char *from = json_get_string(params, "from_snap");
	const char *to = json_get_string(params, "to_snap") ?: "";
	const bool all = json_get_bool(params, "all");

	if (from) {
		describe_ends(list, image_snapshot_by_name(info, from, all),
			      image_snapshot_by_name(info, to, all));
		return;
	}
	for (info = image_head(info); (info = image_next_snapshot(info, all));)
		describe_snapshot(list, info);
}

static void note_lock(void *row, const struct opener *opener, bool holds_lock)
{
	if (holds_lock)
		json_set_string(row, "lock_type", "exclusive");
}

static void note_advisory(void *row, const struct advisory_lock *lock)
{
	json_set_string(row, "lock_type", lock->tag ? "shared" : "exclusive");
}

static void add_lock(json_object *object, const char *id, u64 locker, u64 pid)
{
	json_object *entry = json_append(json_get(object, "locks"));
	char text[48];

	json_set_string(entry, "id", id);
	snprintf(text, sizeof(text), "client.%llu", locker);
	json_set_string(entry, "locker", text);
	snprintf(text, sizeof(text), "localhost:0/%llu", pid);
	json_set_string(entry, "address", text);
}

static void describe_advisory(void *object, const struct advisory_lock *lock)
{
	add_lock(object, lock->id, lock->locker, lock->pid);
	json_set_string(object, "tag", lock->tag);
}

static void describe_writer(void *object, const struct opener *opener,
			    bool holds_lock)
{
	char id[32];

	snprintf(id, sizeof(id), "auto %llu", opener->client);
	if (holds_lock && !json_item(json_get(object, "locks"), 0))
		add_lock(object, id, opener->pid, opener->pid);
}

void describe_locks(json_object *object, const struct image_info *info)
{
	json_set(object, "locks", json_object_new_array());
	advisory_for_each(info, describe_advisory, object);
	image_for_each_opener(info, describe_writer, object);
}

static void name_parent(json_object *row, const struct image_info *info)
{
	const struct image_info *parent = image_parent(info);

	if (!parent)
		return;
	json_set(row, "parent", json_object_new_object());
	set_place(json_get(row, "parent"), parent);
	json_set_string(json_get(row, "parent"), "snapshot", parent->snap);
}

void describe_row(json_object *list, const struct image_info *info)
{
	json_object *row = json_append(list);

	json_set_string(row, "image", info->name);
	json_set_image_id(row, info);
	if (*info->snap) {
		json_set_string(row, "snapshot", info->snap);
		json_set_u64(row, "snapshot_id", info->snap_id);
	}
	json_set_u64(row, "size", info->size);
	name_parent(row, info);
	json_set_u64(row, "format", 2);
	if (*info->snap)
		json_set_string(row, "protected",
				info->protected ? "true" : "false");
	image_for_each_opener(info, note_lock, row);
	if (!*info->snap)
		advisory_for_each(info, note_advisory, row);
}

static json_object *add_entry(json_object *list, const struct image_info *info)
{
	json_object *entry = json_append(list);

	set_place(entry, info);
	json_set_image_id(entry, info);
	json_set_bool(entry, "trash", info->trashed);
	return entry;
}

void describe_briefly(void *list, const struct image_info *info)
{
	add_entry(list, info);
}

json_object *describe_trashed(json_object *list, const struct image_info *info)
{
	json_object *entry = add_entry(list, info);

	json_set_u64(entry, "trashed", info->trashed);
	json_set_u64(entry, "expires", info->expires);
	json_set_bool(entry, "awaits_clones", trash_awaits_clones(info));
	name_parent(entry, info);
	return entry;
}

void describe_children(json_object *list, const struct image_info *info)
{
	if (*info->snap) {
		image_for_each_child(info, describe_briefly, list);
		return;
	}
	while ((info = image_next_snapshot(info, true)))
		image_for_each_child(info, describe_briefly, list);
}
