/* SPDX-License-Identifier: GPL-2.0 */
/* How this process uses the devices that it serves. */
#ifndef DEVICE_CONFIG_H
#define DEVICE_CONFIG_H

#include "base/base.h"

struct dev_config {
	u32 depth; /* the most reads and writes in flight on one device */
	bool sqpoll; /* a kernel thread takes submissions */
	bool iopoll; /* completions are polled for */
	bool discard;
	bool write_hints;
};

/* Change it only before any device is opened. */
extern struct dev_config dev_config;

#endif
