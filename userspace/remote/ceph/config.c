// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "remote/ceph/session.h"

/* Seconds to look for a monitor, unless ceph.conf says otherwise. */
#define CEPH_MOUNT_TIMEOUT 300
#define MOUNT_TIMEOUT "10"

/* Whatever ceph.conf says. */
static const char *const fixed[][2] = {
	/* Its complaints quote lines of files, which may hold keys. */
	{ "log_to_stderr", "false" },
	{ "err_to_stderr", "false" },
	/* A write that has completed must be in the cluster. */
	{ "rbd_cache", "false" },
	{ "rbd_plugins", "" },
	/* The I/O thread submits, and may want its buffers back. */
	{ "rbd_non_blocking_aio", "true" },
	{ "rbd_disable_zero_copy_writes", "true" },
	/* Slowness alone fails nothing. */
	{ "rados_osd_op_timeout", "0" },
};

/* Never freed: the threads that read it may outlast the daemon's end. */
static const char *default_conf;

void config_remember_default(void)
{
	const char *path = getenv("CEPH_CONF");

	if (path && *path)
		default_conf = realpath(path, NULL) ?: path;
}

static int set(rados_t client, const char *name, const char *value,
	       struct error *error)
{
	if (!value || !rados_conf_set(client, name, value))
		return 0;
	return fail(error, -EINVAL, "Ceph refuses the value for its option %s",
		    name);
}

static int check_readable(const char *path, const char *what,
			  struct error *error)
{
	if (!path || !access(path, R_OK))
		return 0;
	return fail(error, -errno, "the daemon cannot read Ceph's %s %s: %s",
		    what, path, strerror(errno));
}

static int read_conf(rados_t client, json_object *chosen, struct error *error)
{
	const char *path = json_get_string(chosen, "conf") ?: default_conf;
	int err = check_readable(path, "configuration", error);

	if (err)
		return err;
	err = rados_conf_read_file(client, path);
	if (!err || (!path && err == -ENOENT))
		return 0;
	return fail(error, err,
		    "Ceph cannot make sense of %s: 'ceph-conf' shows why",
		    path ?: "its ceph.conf");
}

/* Without a monitor Ceph would ask the DNS for one, and wait. */
static int check_monitors(rados_t client, struct error *error)
{
	char first[2] = "";

	if (rados_conf_get(client, "mon_host", first, sizeof(first)) || *first)
		return 0;
	return fail(
		error, -ENOENT,
		"no Ceph cluster is configured: set mon_host in /etc/ceph/ceph.conf, name another file with CEPH_CONF or --conf, or give a monitor with -m");
}

static int shorten_mount_timeout(rados_t client, struct error *error)
{
	char text[32] = "";

	rados_conf_get(client, "client_mount_timeout", text, sizeof(text));
	if (strtol(text, NULL, 10) != CEPH_MOUNT_TIMEOUT)
		return 0;
	return set(client, "client_mount_timeout", MOUNT_TIMEOUT, error);
}

static int configure(rados_t client, json_object *chosen, struct error *error)
{
	const char *keyring = json_get_string(chosen, "keyring");
	const char *keyfile = json_get_string(chosen, "keyfile");
	int err = check_readable(keyring, "keyring", error);

	err = err ?: check_readable(keyfile, "key file", error);
	for (size_t i = 0; i < ARRAY_SIZE(fixed) && !err; i++)
		err = set(client, fixed[i][0], fixed[i][1], error);
	err = err ?: read_conf(client, chosen, error);
	err = err ?: set(client, "keyring", keyring, error);
	err = err ?: set(client, "keyfile", keyfile, error);
	err = err   ?:
		      set(client, "mon_host",
			  json_get_string(chosen, "mon_host"), error);
	err = err ?: check_monitors(client, error);
	return err ?: shorten_mount_timeout(client, error);
}

static int create(json_object *chosen, rados_t *out, struct error *error)
{
	const char *name = json_get_string(chosen, "name") ?: "client.admin";

	if (!rados_create2(out, json_get_string(chosen, "cluster"), name, 0))
		return configure(*out, chosen, error);
	return fail(error, -EINVAL,
		    "'%s' is not a Ceph user's name, such as client.admin",
		    name);
}

int config_new_client(const char *connection, rados_t *out, struct error *error)
{
	json_object *chosen;
	/* The newest of the functions that are used. */
	int err = lazy_check(LIBRBD, "rbd_quiesce_watch",
			     "librbd1, of Ceph 16 or later, to use Ceph images",
			     error);

	if (err)
		return err;
	chosen = connection ? json_tokener_parse(connection) : NULL;
	err = create(chosen, out, error);
	json_object_put(chosen);
	return err;
}
