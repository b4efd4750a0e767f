/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a site says of its copy of an image, and what follows from two such
 * states. Any thread may call. The rules, cited by number:
 *
 * 1. A mirror snapshot's name is never given twice, so two of one name hold the
 *    same bytes at all sites.
 * 2. A replica reads as its last mirror snapshot. Demoting takes one.
 * 3. Each of two sites holds a transfer's first and last snapshot, durably,
 *    from before it starts until both know that it has ended.
 *
 * So a replica whose last snapshot the other site lacks has writes that exist
 * nowhere else. That is a split brain, and only a resync overwrites it.
 */
#ifndef MIRROR_HISTORY_H
#define MIRROR_HISTORY_H

#include <uuid.h>

#include "base/json.h"
#include "image/image.h"

#define ESPLIT ENOTUNIQ

#define MIRROR_MAX_SITES 16
/* Two for each site, the last, and those that are in use. */
#define MIRROR_MAX_SNAPSHOTS 64
#define MIRROR_NAME_BYTES 96
/* A store's or a cluster's UUID, a slash and a pool. */
#define SITE_ID_BYTES (UUID_STR_LEN + NAME_MAX_BYTES + 1)

enum mirror_role {
	ROLE_ABSENT,
	ROLE_UNMIRRORED,
	ROLE_PRIMARY,
	ROLE_REPLICA,
};

struct mirror_shape {
	u64 size;
	u64 order, stripe_unit, stripe_count;
	u64 features;
};

struct mirror_state {
	char site[SITE_ID_BYTES];
	enum mirror_role role;

	/* The rest is only for a primary or a replica. */
	char id[UUID_STR_LEN];
	bool resync; /* it has been asked for */
	/* A replica in Ceph that someone wrote to, despite rule 2. */
	bool changed;
	struct mirror_shape shape; /* of the last snapshot */
	u32 count;
	char snapshots[MIRROR_MAX_SNAPSHOTS]
		      [MIRROR_NAME_BYTES]; /* oldest first */
};

void mirror_new_id(char id[UUID_STR_LEN]);
void mirror_new_name(char name[MIRROR_NAME_BYTES], const char *id,
		     bool demoted);
bool mirror_name_is_demoted(const char *name);

/*
 * These copy a text that came from outside, or give false if it is not one of
 * the kind. NULL is "", which only a snapshot may be.
 */
bool take_site_id(char to[SITE_ID_BYTES], const char *text);
bool take_mirror_id(char to[UUID_STR_LEN], const char *text);
bool take_mirror_name(char to[MIRROR_NAME_BYTES], const char *text);

void shape_to_json(json_object *object, const struct mirror_shape *shape);
bool shape_from_json(json_object *object, struct mirror_shape *shape);
void state_to_json(json_object *object, const struct mirror_state *state);
/* Gives false for anything that state_to_json() could not have made. */
bool state_from_json(json_object *object, struct mirror_state *state);

static inline bool is_mirrored(const struct mirror_state *state)
{
	return state->role >= ROLE_PRIMARY;
}

/* Adds a last snapshot. If there is no room, the oldest is forgotten. */
void state_add(struct mirror_state *state, const char *name);
/* Gives "" if there is none. */
const char *state_last(const struct mirror_state *state);
bool state_has(const struct mirror_state *state, const char *name);

struct mirror_plan {
	bool pulls; /* the peer is the source */
	bool resync;
	/* What both have, and changes are counted from. "" is nothing. */
	char base[MIRROR_NAME_BYTES];
};

/* Gives -ESPLIT for a split brain. */
int mirror_judge(const struct mirror_state *here,
		 const struct mirror_state *peer, struct mirror_plan *plan,
		 struct error *error);

enum mirror_verb {
	MIRROR_ENABLE,
	MIRROR_DISABLE,
	MIRROR_SNAPSHOT,
	MIRROR_PROMOTE,
	MIRROR_DEMOTE,
	MIRROR_ASK_RESYNC,
	MIRROR_HOLD,
};

/* Whether @verb may be done to an image in this @state. */
int mirror_check(const struct mirror_state *state, enum mirror_verb verb,
		 bool force, const char *spec, struct error *error);
/* For a promotion that is not forced. */
int refuse_amid_transfer(const char *spec, struct error *error);

#endif
