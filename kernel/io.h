/* SPDX-License-Identifier: GPL-2.0 */
/* The I/O path: from block requests to a channel, and back. */
#ifndef URBD_IO_H
#define URBD_IO_H

#include "device.h"

extern const struct blk_mq_ops urbd_mq_ops;

/* Under RCU. Gives false if @completion matches no request. */
bool urbd_io_complete(struct urbd_channel *channel,
		      const struct urbd_completion *completion);

/* All of these need urbd_lock(). */

/* Sends what has waited for a channel. */
void urbd_io_resume(struct urbd_device *dev);
/* Fails all commands, and new ones until a channel is next attached. */
void urbd_io_abort(struct urbd_device *dev);
/* After an abort: tells the daemon, if there is one, that this is the end. */
void urbd_io_close(struct urbd_device *dev);

#endif
