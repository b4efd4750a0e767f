// SPDX-License-Identifier: GPL-2.0
/* The devices of the kernel's nbd driver. */
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/device.h"
#include "control/client.h"
#include "front/nbd/driver.h"
#include "image/spec.h"

/* The daemon makes the device, since it has to reconnect and resize it too. */
static int ask_daemon(const char *spec, const struct map_options *options,
		      struct driver_device *device, struct error *error)
{
	json_object *result;
	const int err = client_call("urbd.nbd.Map", map_params(spec, options),
				    &result, error);

	if (err)
		return err;
	device->index = json_get_u64(result, "index");
	json_object_put(result);
	return 0;
}

static int map(const char *spec, const struct map_options *options, char **path,
	       struct error *error)
{
	struct driver_device device;
	int fd, err = ask_daemon(spec, options, &device, error);

	if (err == -ENODEV)
		err = load_module("nbd", error) ?:
			      ask_daemon(spec, options, &device, error);
	if (err)
		return err;
	/* The driver looks for partitions at the first open. */
	fd = driver_open(&device, error);
	if (fd >= 0)
		close(fd);
	*path = format_text(NBD_DEVICE_PATH, device.index);
	return 0;
}

static void add_row(void *rows, const struct driver_device *device)
{
	char *path = format_text(NBD_DEVICE_PATH, device->index);
	struct error error;
	struct spec spec;

	if (!spec_parse(device->spec, NULL, &spec, &error))
		device_row(rows, device->index, &spec, path);
	free(path);
}

static int list(json_object *rows, struct error *error)
{
	driver_for_each(add_row, rows);
	return 0;
}

static int unmap(u32 index, bool force, struct error *error)
{
	struct driver_device device;

	if (!driver_find(index, &device))
		return fail(error, -ENODEV, "it is no longer mapped");
	return driver_disconnect(&device, force, error);
}

const struct device_kind nbd_device_kind = {
	.name = "nbd",
	.map = map,
	.list = list,
	.unmap = unmap,
};
