/* SPDX-License-Identifier: GPL-2.0 */
/* The control device, and a channel's life: opened, connected and ended. */
#ifndef URBD_CONTROL_H
#define URBD_CONTROL_H

#include <linux/fs.h>

#include "channel.h"

struct urbd_reply;

/* The connected channels. Changes need urbd_lock(); reading, that or RCU. */
extern struct list_head urbd_channels;

int urbd_control_init(void);
void urbd_control_exit(void);

/* The channel that lives as long as @file does, or NULL for another file. */
struct urbd_channel *urbd_control_channel(const struct file *file);

/* Needs urbd_lock(). If it succeeds, it takes over @reply. */
int urbd_control_connect(struct urbd_channel *channel,
			 struct urbd_reply *reply);

/* Under RCU: the channel whose socket is @socket, or NULL. */
struct urbd_channel *urbd_control_find(const struct sock *socket);

#endif
