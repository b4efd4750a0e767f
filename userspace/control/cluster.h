/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which Ceph cluster a command means, and as whom. The command line adds this
 * to each call as "ceph": an object of strings, under the names of the flags.
 * It holds paths and names, never a key, so the daemon may store it.
 */
#ifndef CONTROL_CLUSTER_H
#define CONTROL_CLUSTER_H

#include "control/message.h"

/* @flag is conf, cluster, id, user, name, mon_host, keyring or keyfile. */
int cluster_choose(const char *flag, const char *value, struct error *error);

/* For a process that runs another command. */
void cluster_forget(void);

/* Adds what was chosen, or else $CEPH_CONF and $CEPH_KEYRING, to @call. */
void cluster_attach(json_object *call);

#endif
