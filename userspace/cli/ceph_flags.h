/* SPDX-License-Identifier: GPL-2.0 */
/* The flags with which rbd finds its cluster. Every command takes them. */
#ifndef CLI_CEPH_FLAGS_H
#define CLI_CEPH_FLAGS_H

#include "cli/command.h"

/* Their values are in args->ceph, in this order. */
extern const struct flag ceph_flags[CEPH_FLAGS + 1];

/*
 * Refuses them unless the command is about a cluster, or an option allows it.
 */
int ceph_flags_take(const struct args *args, struct error *error);

#endif
