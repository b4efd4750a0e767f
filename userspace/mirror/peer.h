/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which pools take part in mirroring, and their peers: notes, under the rules
 * of image/catalog.h. A peer is a JSON object of the strings in PEER_KEYS and
 * its "uuid". With a "command" it is another urbd, and else a Ceph cluster. It
 * holds the paths of keys, never a key.
 */
#ifndef MIRROR_PEER_H
#define MIRROR_PEER_H

#include "base/json.h"
#include "image/note.h"

#define POOL_MAX_PEERS 8
#define PEER_DEFAULT_TIMEOUT 120 /* seconds of silence */
#define PEER_MAX_TIMEOUT 86400

/* clang-format off */
#define PEER_KEYS(X) \
	X(site_name) X(direction) X(remote_pool) X(timeout) X(command) \
	X(client_name) X(cluster) X(conf) X(keyring) X(keyfile) X(mon_host)
/* clang-format on */

static inline struct shelf peers_shelf(u64 pool)
{
	return pool_shelf(pool, NOTE_PEER);
}

/* These may be given NULL for @id. */
int find_mirror_pool(const struct catalog *catalog, const char *name, u64 *id,
		     struct error *error);
int pool_check_mirrored(const struct catalog *catalog, const char *pool,
			u64 *id, struct error *error);
/* As it was given when the pool was enabled, or NULL if it is not. */
const char *pool_site_name(const struct catalog *catalog, u64 pool);

/* With a NULL @site_name it keeps the one it has, or takes the host's name. */
void pool_enable_mirroring(struct catalog *catalog, const char *pool,
			   const char *site_name, struct error *error,
			   store_done_fn *done, void *arg);
/* Refused while it has peers or mirrored images. */
void pool_disable_mirroring(struct catalog *catalog, const char *pool,
			    struct error *error, store_done_fn *done,
			    void *arg);

/*
 * Lays the PEER_KEYS of @fields on the peer @name; an empty one is removed.
 * With
 * @adds that peer is new, and @name its UUID. NULL for @fields removes it.
 */
void peer_change(struct catalog *catalog, const char *pool, const char *name,
		 bool adds, json_object *fields, struct error *error,
		 store_done_fn *done, void *arg);

/* Any thread may call these. */
u32 peer_timeout(json_object *peer);
/* It does not give the machine's id away. Without one, it names this boot. */
#define MACHINE_NAME_SIZE 33
void peer_name_machine(char text[MACHINE_NAME_SIZE]);
/* A store that comes from elsewhere must not get to run commands here. */
int peer_check_trusted(json_object *peer, struct error *error);

#endif
