/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Commands to the kernel module, and its list of devices, for the daemon and
 * the command line alike. Any thread may call.
 */
#ifndef CONTROL_MODULE_H
#define CONTROL_MODULE_H

#include <string.h>
#include <urbd/protocol.h>
#include <urbd/stripe.h>

#include "base/netlink.h"

/* What a spec starts with to name a device with no storage. */
#define NULL_PREFIX "null:"

static inline bool is_null_spec(const char *spec)
{
	return !strncmp(spec, NULL_PREFIX, strlen(NULL_PREFIX));
}

/* What a device is bound to for life. With no storage, @image is zeros. */
struct module_identity {
	u8 store[URBD_UUID_BYTES];
	u8 image[URBD_UUID_BYTES];
	struct urbd_layout layout;
	bool read_only;
};

/* Gives -ENODEV with no module, and -EPROTONOSUPPORT for another version. */
int module_open(struct netlink *module, struct error *error);

static inline struct nl_msg *module_message(const struct netlink *module,
					    enum urbd_cmd cmd)
{
	return netlink_message(module, cmd, URBD_PROTOCOL_VERSION);
}

void module_put_identity(struct nl_msg *message,
			 const struct module_identity *identity);

/* Waits for a command's outcome, and gives the device's index. */
int module_wait(struct netlink *module, struct error *error);
/* Sends and frees @message, then waits. */
int module_call(struct netlink *module, struct nl_msg *message,
		struct error *error);

struct module_device {
	u32 index;
	struct module_identity identity;
	bool attached;
	char pool[URBD_MAX_NAME + 1];
	char namespace[URBD_MAX_NAME + 1];
	char name[URBD_MAX_NAME + 1];
	char snap[URBD_MAX_NAME + 1];
};

/* These read sysfs: they need no privilege, and work with any version. */

/* Gives false if there is no such device, or it is being removed. */
bool module_device(u32 index, struct module_device *device);
/* Unlike the above, does not take a lack of descriptors or memory for that. */
bool module_device_gone(u32 index);
/* Visits the devices in the order of their indexes. */
void module_for_each_device(void (*visit)(void *arg,
					  const struct module_device *device),
			    void *arg);

#endif
