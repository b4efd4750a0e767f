// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "image/change.h"
#include "image/replica.h"
#include "mirror/peer.h"

/* The key of a pool's NOTE_MIRROR. */
#define SITE_NAME "site_name"
#define MAX_VALUE_BYTES 4096

#define KEY_TEXT(key) #key,
static const char *const keys[] = { PEER_KEYS(KEY_TEXT) };

int find_mirror_pool(const struct catalog *catalog, const char *name, u64 *id,
		     struct error *error)
{
	const struct pool *pool;
	int err;

	if (strchr(name, '/') || is_ceph_spec(name))
		return fail(
			error, -EINVAL,
			"name a local pool: its peers serve all its namespaces, and a pool in Ceph needs no setting up");
	err = catalog_pool(catalog, name, "", &pool, error);
	if (!err && id)
		*id = pool->id;
	return err;
}

const char *pool_site_name(const struct catalog *catalog, u64 pool)
{
	return note_find(catalog, pool_shelf(pool, NOTE_MIRROR), SITE_NAME);
}

int pool_check_mirrored(const struct catalog *catalog, const char *pool,
			u64 *id, struct error *error)
{
	u64 found = 0;
	const int err = find_mirror_pool(catalog, pool, &found, error);

	if (id)
		*id = found;
	if (err || pool_site_name(catalog, found))
		return err;
	return fail(
		error, -EINVAL,
		"mirroring is not enabled for pool '%s': use 'urbd mirror pool enable POOL image'",
		pool);
}

/* @name is a peer's UUID or site name. Gives a reference, or NULL. */
static json_object *peer_find(const struct catalog *catalog, u64 pool,
			      const char *name)
{
	const struct note *note;

	for_each_note(note, catalog, peers_shelf(pool)) {
		json_object *peer = json_tokener_parse(note->value);

		if (!strcasecmp(note->key, name) ||
		    !strcmp(json_get_string(peer, "site_name") ?: "", name))
			return peer;
		json_object_put(peer);
	}
	return NULL;
}

struct setting {
	struct change change;
	/*
	 * Gives the note's new value to free(), or NULL, by the same pointer.
	 */
	int (*edit)(struct setting *setting, struct shelf *shelf, char **value);
	char pool[NAME_MAX_BYTES + 1];
	char name[NAME_MAX_BYTES + 1]; /* and in the end, the note's key */
	bool adds;
	char fields[]; /* JSON, or "" */
};

static void start(struct change *change)
{
	struct setting *setting = container_of(change, struct setting, change);
	struct shelf shelf = pool_shelf(0, NOTE_MIRROR);
	char *value = NULL;
	int err = find_mirror_pool(change->catalog, setting->pool, &shelf.owner,
				   change->error);

	err = err ?: setting->edit(setting, &shelf, &value);
	if (!err && value)
		err = note_check(change->catalog, setting->name, value,
				 change->error);
	if (!change_held_up(change, NULL, err)) {
		struct txn *txn = txn_begin();

		change_set_note(change, txn, shelf, setting->name, value);
		change_commit(change, txn, change_finish);
	}
	free(value);
}

static struct setting *new_setting(const char *pool, const char *name,
				   const char *fields, struct error *error,
				   store_done_fn *done, void *arg)
{
	const size_t size = strlen(fields) + 1;
	struct setting *setting =
		change_new(sizeof(*setting) + size, start, error, done, arg);

	memcpy(setting->fields, fields, size);
	setting->change.refusal = label_check(pool, "pool", error) ?:
					  label_check(name, "peer", error);
	if (!setting->change.refusal) {
		name_copy(setting->pool, pool);
		name_copy(setting->name, name);
	}
	return setting;
}

static int enable(struct setting *setting, struct shelf *shelf, char **value)
{
	const char *name =
		*setting->fields ?
			setting->fields :
			pool_site_name(setting->change.catalog, shelf->owner);
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, HOST_NAME_MAX);
	*value = xstrdup(name ?: *host ? host : "urbd");
	return label_check(*value, "site", setting->change.error);
}

void pool_enable_mirroring(struct catalog *catalog, const char *pool,
			   const char *site_name, struct error *error,
			   store_done_fn *done, void *arg)
{
	struct setting *setting =
		new_setting(pool, SITE_NAME, site_name ?: "", error, done, arg);

	setting->edit = enable;
	change_submit_shared(catalog, &setting->change);
}

static int disable(struct setting *setting, struct shelf *shelf, char **value)
{
	const struct change *change = &setting->change;
	const struct roster *all = &change->catalog->by_spec;
	int err = 0;

	if (note_next(change->catalog, peers_shelf(shelf->owner), NULL))
		return fail(
			change->error, -EBUSY,
			"pool '%s' has peers: use 'urbd mirror pool peer remove' first",
			setting->pool);
	for (size_t i = 0; i < all->count && !err; i++) {
		if (all->items[i]->pool == shelf->owner)
			err = image_check_unmirrored(&all->items[i]->head.info,
						     change->error);
	}
	return err;
}

void pool_disable_mirroring(struct catalog *catalog, const char *pool,
			    struct error *error, store_done_fn *done, void *arg)
{
	struct setting *setting =
		new_setting(pool, SITE_NAME, "", error, done, arg);

	setting->edit = disable;
	change_submit_shared(catalog, &setting->change);
}

/* No message repeats a value, which might be a key in the wrong place. */
static int lay_field(json_object *peer, const char *key, const char *value,
		     struct error *error)
{
	static const char *const directions[] = { "rx-tx", "rx-only", "tx-only",
						  NULL };
	struct error ignored;
	u64 number;

	if (!*value) {
		json_object_object_del(peer, key);
		return 0;
	}
	if (strlen(value) > MAX_VALUE_BYTES || strpbrk(value, "\r\n"))
		return fail(error, -EINVAL,
			    "a peer's %s is one line of at most %d bytes", key,
			    MAX_VALUE_BYTES);
	if (!strcmp(key, "direction")) {
		if (parse_choice(directions, value, &number, &ignored))
			return fail(
				error, -EINVAL,
				"the direction is rx-tx, rx-only or tx-only");
		value = directions[number];
	}
	if (strcmp(key, "timeout") != 0) {
		json_set_string(peer, key, value);
		return 0;
	}
	if (parse_number(value, &number, &ignored) || !number ||
	    number > PEER_MAX_TIMEOUT)
		return fail(error, -EINVAL,
			    "the timeout is from 1 to %d seconds",
			    PEER_MAX_TIMEOUT);
	json_set_u64(peer, key, number);
	return 0;
}

static int check_peer(const struct change *change, u64 pool, json_object *peer)
{
	const char *name = json_get_string(peer, "site_name") ?: "";
	const char *remote_pool = json_get_string(peer, "remote_pool");
	json_object *other = peer_find(change->catalog, pool, name);
	const bool taken = other && !json_object_equal(json_get(other, "uuid"),
						       json_get(peer, "uuid"));

	json_object_put(other);
	if (taken)
		return fail(change->error, -EEXIST,
			    "the pool already has a peer '%s'", name);
	if (!json_get(peer, "command") == !json_get(peer, "client_name"))
		return fail(
			change->error, -EINVAL,
			"a peer has a command, for another urbd, or a client, for Ceph: to change its kind, remove it and add another");
	if (remote_pool && name_check(remote_pool, "pool", change->error))
		return -EINVAL;
	return label_check(name, "site", change->error);
}

static int lay_fields(struct setting *setting, u64 pool, json_object *peer)
{
	json_object *fields = json_tokener_parse(setting->fields);
	char machine[MACHINE_NAME_SIZE];
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(keys) && !err; i++) {
		const char *value = json_get_string(fields, keys[i]);

		if (value)
			err = lay_field(peer, keys[i], value,
					setting->change.error);
	}
	json_object_put(fields);
	if (!json_get(peer, "direction"))
		json_set_string(peer, "direction", "rx-tx");
	peer_name_machine(machine);
	json_set_string(peer, "machine", machine);
	return err ?: check_peer(&setting->change, pool, peer);
}

static int edit_peer(struct setting *setting, struct shelf *shelf, char **value)
{
	const struct change *change = &setting->change;
	json_object *peer;
	int err = pool_check_mirrored(change->catalog, setting->pool, NULL,
				      change->error);

	*shelf = peers_shelf(shelf->owner);
	if (!err && setting->adds &&
	    note_count(change->catalog, *shelf, "") >= POOL_MAX_PEERS)
		err = fail(change->error, -EDQUOT,
			   "a pool has at most %d peers: remove one",
			   POOL_MAX_PEERS);
	if (err)
		return err;
	peer = setting->adds ?
		       json_object_new_object() :
		       peer_find(change->catalog, shelf->owner, setting->name);
	if (!peer)
		return fail(
			change->error, -ENOENT,
			"pool '%s' has no peer '%s': 'urbd mirror pool info' lists them",
			setting->pool, setting->name);
	if (setting->adds)
		json_set_string(peer, "uuid", setting->name);
	name_copy(setting->name, json_get_string(peer, "uuid"));
	if (*setting->fields) {
		err = lay_fields(setting, shelf->owner, peer);
		*value = xstrdup(json_object_to_json_string(peer));
	}
	json_object_put(peer);
	return err;
}

void peer_change(struct catalog *catalog, const char *pool, const char *name,
		 bool adds, json_object *fields, struct error *error,
		 store_done_fn *done, void *arg)
{
	struct setting *setting = new_setting(
		pool, name, fields ? json_object_to_json_string(fields) : "",
		error, done, arg);

	setting->edit = edit_peer;
	setting->adds = adds;
	change_submit_shared(catalog, &setting->change);
}
