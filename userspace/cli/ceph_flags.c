// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "cli/ceph_flags.h"
#include "cli/defaults.h"
#include "control/cluster.h"
#include "image/spec.h"

const struct flag ceph_flags[CEPH_FLAGS + 1] = {
	FLAG("cluster", 0, "NAME", NULL),
	FLAG("conf", 'c', "PATH", NULL),
	FLAG("id", 0, "NAME", NULL),
	FLAG("key", 0, "KEY",
	     "others could read the key there, so use --keyring or --keyfile",
	     .unsupported = true),
	FLAG("keyfile", 'K', "PATH", NULL),
	FLAG("keyring", 'k', "PATH", NULL),
	FLAG("mon_host", 'm', "LIST", NULL),
	FLAG("name", 'n', "NAME", NULL),
	FLAG("user", 0, "NAME", NULL),
};

static bool has_dest(const struct command *command)
{
	for (const struct flag *f = command->flags; f && f->name; f++) {
		if (!strcmp(f->name, "dest"))
			return true;
	}
	return false;
}

/* A spec's own pool wins over the flag. */
static bool is_in_cluster(const char *spec, const char *pool)
{
	return is_ceph_spec(spec) ||
	       (is_ceph_spec(pool) && !strchr(spec ?: "", '/'));
}

/* Other operands are keys, values and paths, which may start with anything. */
static bool names_cluster(const struct args *args)
{
	const char *first = args_value(args, "image") ?: args->operands[0];
	const char *pool = args_value(args, "pool");

	if (args->command->takes_ceph_flags || is_in_cluster(first, pool))
		return true;
	return has_dest(args->command) &&
	       is_in_cluster(args_value(args, "dest") ?: args->operands[1],
			     args_value(args, "dest-pool") ?: pool);
}

static const char *first_given(const struct args *args)
{
	for (size_t i = 0; i < CEPH_FLAGS; i++) {
		if (args->ceph[i])
			return ceph_flags[i].name;
	}
	return NULL;
}

static int choose_cluster(const struct args *args, struct error *error)
{
	int err = 0;

	for (size_t i = 0; i < CEPH_FLAGS && !err; i++) {
		if (args->ceph[i])
			err = cluster_choose(ceph_flags[i].name, args->ceph[i],
					     error);
	}
	return err;
}

int ceph_flags_take(const struct args *args, struct error *error)
{
	const char *given = first_given(args);
	u64 ignored = false;

	if (!given || names_cluster(args))
		return choose_cluster(args, error);
	/* With no daemon to ask, nothing has allowed them. */
	defaults_number(args, NULL, OPTION_IGNORE_CEPH_FLAGS, &ignored, error);
	if (ignored)
		return 0;
	return fail(
		error, -EINVAL,
		"--%s is for a Ceph cluster, and this command is about the local store: write ceph:POOL/IMAGE for the cluster, leave the flag out, or run 'urbd config global set global %s true'",
		given, option_rules[OPTION_IGNORE_CEPH_FLAGS].name);
}
