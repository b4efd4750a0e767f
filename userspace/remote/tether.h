/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A lasting hold on one remote image: it is opened when a request needs it, and
 * never mistaken for another at the same address. Only the I/O thread may call.
 */
#ifndef REMOTE_TETHER_H
#define REMOTE_TETHER_H

#include "remote/remote.h"

struct tether;

struct tether_options {
	const char *address;
	const char *connection;
	const char *identity;
	bool read_only;
	/*
	 * Requests wait for a remote that cannot be reached. If not, they get
	 * EIO, as they always do once it is gone or is another.
	 */
	bool patient;
	const char *advice; /* the way out, for the log */
	/* Optional. Called whenever its size may have changed. */
	void (*resized)(void *arg, u64 size);
	void *arg;
};

/* Copies the texts. Takes over @remote, which is open already, or NULL. */
struct tether *tether_new(struct sched *sched,
			  const struct tether_options *options,
			  struct remote *remote);
/* No request may be in flight. It may be NULL. */
void tether_free(struct tether *tether);

/* For the bytes from @at on; otherwise as array_submit(). */
void tether_submit(struct tether *tether, struct io *io, u64 at);

/* Closes the remote until it is next needed. Gives false if that is now. */
bool tether_rest(struct tether *tether);

/* Why requests fail or wait, with the advice, or "". */
const char *tether_trouble(const struct tether *tether);

#endif
