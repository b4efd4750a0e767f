// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uuid.h>

#include "base/attribute.h"
#include "base/text.h"
#include "control/module.h"

#define DISK_PREFIX "urbd"

int module_open(struct netlink *module, struct error *error)
{
	const int err = netlink_open(module, URBD_FAMILY_NAME, error);

	if (err == -ENOENT)
		return fail(error, -ENODEV, "the urbd module is not loaded");
	if (err || module->version == URBD_PROTOCOL_VERSION)
		return err;
	netlink_close(module);
	return fail(
		error, -EPROTONOSUPPORT,
		"the loaded urbd module speaks protocol version %u, and %s version %u: use the programs that came with it to unmap its devices, then run 'rmmod urbd'",
		module->version, program_invocation_short_name,
		URBD_PROTOCOL_VERSION);
}

void module_put_identity(struct nl_msg *message,
			 const struct module_identity *identity)
{
	nla_put(message, URBD_ATTR_STORE_UUID, URBD_UUID_BYTES,
		identity->store);
	nla_put(message, URBD_ATTR_IMAGE_UUID, URBD_UUID_BYTES,
		identity->image);
	nla_put_u32(message, URBD_ATTR_ORDER, identity->layout.order);
	nla_put_u32(message, URBD_ATTR_STRIPE_UNIT,
		    identity->layout.stripe_unit);
	nla_put_u32(message, URBD_ATTR_STRIPE_COUNT,
		    identity->layout.stripe_count);
	if (identity->read_only)
		nla_put_flag(message, URBD_ATTR_READ_ONLY);
}

int module_wait(struct netlink *module, struct error *error)
{
	struct nlattr *attrs[URBD_ATTR_MAX + 1];
	const int cmd = netlink_receive(module, attrs, URBD_ATTR_MAX, error);
	int err;

	if (cmd < 0)
		return cmd;
	if (cmd != URBD_CMD_DONE || !attrs[URBD_ATTR_ERROR] ||
	    !attrs[URBD_ATTR_INDEX])
		return fail(error, -EPROTO, "the module's reply is malformed");
	err = (int)nla_get_u32(attrs[URBD_ATTR_ERROR]);
	if (err)
		return fail(error, -err, "%s", strerror(err));
	return (int)nla_get_u32(attrs[URBD_ATTR_INDEX]);
}

int module_call(struct netlink *module, struct nl_msg *message,
		struct error *error)
{
	return netlink_send(module, message, error) ?:
						      module_wait(module, error);
}

static bool read_text(int dir, const char *name, char *text, size_t size)
{
	return !attribute_read(dir, name, text, size);
}

static bool read_uuid(int dir, const char *name, u8 *uuid)
{
	char text[UUID_STR_LEN];

	return read_text(dir, name, text, sizeof(text)) &&
	       !uuid_parse(text, uuid);
}

static bool read_number(int dir, const char *name, u32 *out)
{
	struct error ignored;
	char text[16];
	u64 number;

	if (!read_text(dir, name, text, sizeof(text)) ||
	    parse_number(text, &number, &ignored))
		return false;
	*out = number;
	return true;
}

static bool read_identity(int dir, struct module_identity *identity)
{
	struct urbd_layout *layout = &identity->layout;
	u32 object_size, read_only;

	if (!read_uuid(dir, "store_uuid", identity->store) ||
	    !read_uuid(dir, "image_uuid", identity->image) ||
	    !read_number(dir, "object_size", &object_size) ||
	    !read_number(dir, "stripe_unit", &layout->stripe_unit) ||
	    !read_number(dir, "stripe_count", &layout->stripe_count) ||
	    !read_number(dir, "read_only", &read_only))
		return false;
	layout->order = ffs((int)object_size) - 1;
	identity->read_only = read_only;
	return true;
}

static bool read_device(int dir, struct module_device *device)
{
	char state[16];

	if (!read_text(dir, "state", state, sizeof(state)) ||
	    !strcmp(state, "removed"))
		return false;
	device->attached = !strcmp(state, "attached");
	return read_identity(dir, &device->identity) &&
	       read_text(dir, "pool", device->pool, sizeof(device->pool)) &&
	       read_text(dir, "namespace", device->namespace,
			 sizeof(device->namespace)) &&
	       read_text(dir, "name", device->name, sizeof(device->name)) &&
	       read_text(dir, "snap", device->snap, sizeof(device->snap));
}

bool module_device(u32 index, struct module_device *device)
{
	char path[64];
	bool found;
	int dir;

	snprintf(path, sizeof(path), "/sys/block/" DISK_PREFIX "%u/urbd",
		 index);
	dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (dir < 0)
		return false;
	device->index = index;
	found = read_device(dir, device);
	close(dir);
	return found;
}

bool module_device_gone(u32 index)
{
	struct module_device device;

	errno = 0;
	return !module_device(index, &device) && errno != EMFILE &&
	       errno != ENFILE && errno != ENOMEM;
}

static int is_ours(const struct dirent *entry)
{
	return !strncmp(entry->d_name, DISK_PREFIX, strlen(DISK_PREFIX));
}

void module_for_each_device(void (*visit)(void *arg,
					  const struct module_device *device),
			    void *arg)
{
	struct dirent **entries = NULL;
	const int count = scandir("/sys/block", &entries, is_ours, versionsort);

	for (int i = 0; i < count; i++) {
		const char *digits = entries[i]->d_name + strlen(DISK_PREFIX);
		struct module_device device;
		struct error ignored;
		u64 index;

		if (!parse_number(digits, &index, &ignored) &&
		    module_device(index, &device))
			visit(arg, &device);
		free(entries[i]);
	}
	free(entries);
}
