/* SPDX-License-Identifier: GPL-2.0 */
/* What transfers and changes of role do to an image in Ceph. It all blocks. */
#ifndef CLI_MIRROR_CEPH_STEPS_H
#define CLI_MIRROR_CEPH_STEPS_H

#include "cli/mirror/mark.h"
#include "cli/mirror/site.h"

#define PASSING_NAME "urbd-partial.%s"

struct ceph_site {
	struct site site;
	struct marked image;
	const char *name; /* the real one, while it has a passing name */
	char passing[sizeof(PASSING_NAME) + UUID_STR_LEN];
	bool received;
};

/* Each use gives the cluster its whole timeout anew. */
struct ceph_site *ceph_site_of(struct site *site);
int ceph_site_call(struct ceph_site *ceph, verb_fn *verb,
		   struct remote_call *args);
/* Brings the site's state up to date with them. */
int ceph_site_read_snapshots(struct ceph_site *ceph);
/* Whether a transfer has begun on its head, and not ended. */
bool ceph_site_is_torn(const struct ceph_site *ceph);
int ceph_site_make_writable(struct ceph_site *ceph);
int ceph_site_take_snapshot(struct ceph_site *ceph, const char *id,
			    bool demoted);
/* Removes those that no site holds, but for the last; or @all. */
int ceph_site_prune(struct ceph_site *ceph, bool all);
int ceph_site_resize(struct ceph_site *ceph, u64 size);
int ceph_site_roll_back(struct ceph_site *ceph, const char *name);
/* As marked_take(), and mends what a rollback left half done. */
int ceph_site_take_head(struct ceph_site *ceph);

#endif
