/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Changes to a local image's part in a mirror, under the rules of
 * image/catalog.h and mirror/history.h. Each is one commit, which also removes
 * the mirror snapshots that no site holds.
 */
#ifndef MIRROR_ROLE_H
#define MIRROR_ROLE_H

#include "image/note.h"
#include "mirror/history.h"

/* Before a site's id, the key of a note with what is held for it. */
#define MIRROR_SITE "site."

struct mirror_request {
	enum mirror_verb verb;
	bool force;
	u64 now; /* seconds since 1970 */

	/* The rest is for MIRROR_HOLD. */
	char site[SITE_ID_BYTES];
	char site_name[NAME_MAX_BYTES + 1];
	char peer[UUID_STR_LEN]; /* "" if that site has called this one */
	char base[MIRROR_NAME_BYTES]; /* may be "" */
	char target[MIRROR_NAME_BYTES]; /* "" is the last */
	bool resynced;
	char id[UUID_STR_LEN]; /* unless "", makes a new stage a replica */
};

/* Copies @request. */
void mirror_change(struct catalog *catalog, const char *spec,
		   const struct mirror_request *request, struct error *error,
		   store_done_fn *done, void *arg);

/* Fills all but the site. */
void mirror_read_state(const struct image_info *info,
		       struct mirror_state *state);

/*
 * What is held for other sites, by their ids, to put. Each has "site_name",
 * "base", "target", "peer" and, if it has ever called, "calls".
 */
json_object *mirror_read_sites(const struct image_info *info);

#endif
