// SPDX-License-Identifier: GPL-2.0
/* The devices of the urbd module. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/device.h"
#include "control/client.h"
#include "control/module.h"
#include "image/spec.h"

/* So that the next command finds the device's links, and has it to itself. */
static void await_udev(void)
{
	char *const argv[] = { "udevadm", "settle", "--timeout=10", NULL };
	pid_t child;

	if (!access("/run/udev/control", F_OK) &&
	    !posix_spawnp(&child, *argv, NULL, NULL, argv, environ))
		waitpid(child, NULL, 0);
}

static int ask_daemon(const char *spec, const struct map_options *options,
		      char **path, struct error *error)
{
	json_object *params = map_params(spec, options);
	json_object *result;
	int err;

	json_set_u64(params, "queue_depth", options->queue_depth);
	err = client_call("urbd.device.Map", params, &result, error);
	if (err)
		return err;
	*path = xstrdup(json_get_string(result, "device") ?: "");
	json_object_put(result);
	if (!options->no_udev)
		await_udev();
	return 0;
}

/* The module is loaded only once it is all that the mapping lacks. */
static int map(const char *spec, const struct map_options *options, char **path,
	       struct error *error)
{
	const int err = ask_daemon(spec, options, path, error);

	if (err != -ENODEV)
		return err;
	return load_module("urbd", error) ?:
		       ask_daemon(spec, options, path, error);
}

static char *device_path(u32 index)
{
	return format_text("/dev/urbd%u", index);
}

static void add_row(void *rows, const struct module_device *device)
{
	char *path = device_path(device->index);
	struct spec spec = { 0 };

	snprintf(spec.pool, sizeof(spec.pool), "%s", device->pool);
	snprintf(spec.namespace, sizeof(spec.namespace), "%s",
		 device->namespace);
	snprintf(spec.image, sizeof(spec.image), "%s", device->name);
	snprintf(spec.snap, sizeof(spec.snap), "%s", device->snap);
	device_row(rows, device->index, &spec, path);
	free(path);
}

static int list(json_object *rows, struct error *error)
{
	module_for_each_device(add_row, rows);
	return 0;
}

/*
 * Makes what was written durable, if there is a daemon to do so. A device that
 * cannot be opened is left for the module to refuse, with the better reason.
 */
static int flush(u32 index, struct error *error)
{
	struct module_device device;
	char *path;
	int fd, err;

	if (!module_device(index, &device) || !device.attached)
		return 0;
	path = device_path(index);
	fd = open(path, O_RDONLY | O_EXCL | O_CLOEXEC);
	free(path);
	if (fd < 0)
		return 0;
	err = fsync(fd) ? errno : 0;
	close(fd);
	if (err)
		return fail(
			error, -err,
			"its last writes cannot be flushed (%s): see 'urbd health', or unmap it with '-o force'",
			strerror(err));
	return 0;
}

static int remove_device(struct netlink *module, u32 index, bool force,
			 struct error *error)
{
	struct nl_msg *message = module_message(module, URBD_CMD_REMOVE);
	int result;

	nla_put_u32(message, URBD_ATTR_INDEX, index);
	if (force)
		nla_put_flag(message, URBD_ATTR_FORCE);
	result = module_call(module, message, error);
	if (result == -EPERM)
		return fail(
			error, result,
			"that needs CAP_SYS_ADMIN: run the command as root");
	return MIN(result, 0);
}

static int unmap(u32 index, bool force, struct error *error)
{
	struct netlink module;
	int err = module_open(&module, error);

	if (err)
		return err;
	if (!force)
		err = flush(index, error);
	if (!err)
		err = remove_device(&module, index, force, error);
	netlink_close(&module);
	return err;
}

const struct device_kind module_device_kind = {
	.name = "krbd",
	.map = map,
	.list = list,
	.unmap = unmap,
};
