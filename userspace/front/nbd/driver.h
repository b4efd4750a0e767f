/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel's nbd driver, through generic netlink and sysfs. Any thread may
 * call. Those that take a struct error block, and need privilege.
 */
#ifndef FRONT_NBD_DRIVER_H
#define FRONT_NBD_DRIVER_H

#include "base/report.h"
#include "front/nbd/handshake.h"

#define NBD_DEVICE_PATH "/dev/nbd%u"
#define DRIVER_SECTOR 512

/*
 * A device of urbd's. The kernel keeps all of this, as the device's backend
 * identifier, so that it outlives the daemon.
 */
struct driver_device {
	u32 index;
	u8 store_uuid[16];
	u8 image_uuid[16];
	u32 serial; /* tells apart mappings that have had the same index */
	bool read_only;
	u32 timeout; /* seconds that I/O waits for a daemon; 0 for no limit */
	char spec[NBD_MAX_NAME]; /* at the time of mapping, to show */
};

/* Gives false unless device @index is one of urbd's. */
bool driver_find(u32 index, struct driver_device *device);
/* Gives false only if @device is known to exist no longer. */
bool driver_has(const struct driver_device *device);
u64 driver_size(const struct driver_device *device);
void driver_for_each(void (*visit)(void *arg,
				   const struct driver_device *device),
		     void *arg);

/* Gives a descriptor for reading. */
int driver_open(const struct driver_device *device, struct error *error);

/* Makes the device, on the socket @fd, and sets its index. */
int driver_connect(struct driver_device *device, int fd, u64 size, u16 flags,
		   struct error *error);
/* Replaces a dead socket. A device with a live one just closes @fd's copy. */
int driver_reconnect(const struct driver_device *device, int fd,
		     struct error *error);
/* Waits for the device's requests, which the daemon must serve meanwhile. */
int driver_resize(const struct driver_device *device, u64 size,
		  struct error *error);
/* Gives -EBUSY if anything has the device open, unless @force. */
int driver_disconnect(const struct driver_device *device, bool force,
		      struct error *error);

#endif
