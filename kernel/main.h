/* SPDX-License-Identifier: GPL-2.0 */
/* What exists once, for as long as the module is loaded. */
#ifndef URBD_MAIN_H
#define URBD_MAIN_H

#include <linux/mutex.h>
#include <linux/workqueue.h>

/* For work that may wait for I/O. */
extern struct workqueue_struct *urbd_disk_queue;
/* For work that I/O waits for. */
extern struct workqueue_struct *urbd_retry_queue;

/*
 * Guards which devices and channels exist, and which are attached to which.
 * Daemons wait for it, so its holder never waits for I/O, not even by way of
 * memory reclaim. The result of the one call is for the other.
 */
unsigned int urbd_lock(void);
void urbd_unlock(unsigned int state);

#endif
