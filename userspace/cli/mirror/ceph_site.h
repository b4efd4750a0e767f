/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A Ceph cluster as a site. It has no daemon, so users' commands act here too.
 */
#ifndef CLI_MIRROR_CEPH_SITE_H
#define CLI_MIRROR_CEPH_SITE_H

#include "cli/mirror/site.h"

/*
 * Copies @spec, which starts with ceph:, and @connection, which is as in
 * control/cluster.h or NULL. SIGALRM ends the process if the cluster is silent
 * for @timeout seconds, unless that is 0.
 */
struct site *ceph_site_new(const char *spec, json_object *connection,
			   u32 timeout, struct error *error);

/* As mirror_change(), on one that is open. There is no MIRROR_HOLD. */
int ceph_site_change(struct site *site, enum mirror_verb verb, bool force);

#endif
