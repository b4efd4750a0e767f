/* SPDX-License-Identifier: GPL-2.0 */
/* A remote's own thread. Only the I/O thread may call. */
#ifndef REMOTE_THREAD_H
#define REMOTE_THREAD_H

#include "remote/remote.h"

int remote_thread_start(struct remote *remote, struct error *error);
/* It must be idle. */
void remote_thread_stop(struct remote_thread *thread);

/* One at a time. */
void remote_thread_call(struct remote_thread *thread, struct remote_call *call);
void remote_thread_submit(struct remote_thread *thread, struct remote_io *io);

#endif
