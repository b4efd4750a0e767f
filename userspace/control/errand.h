/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A call that waits for a Ceph cluster, step by step. If its client goes or the
 * daemon stops, the call is finished at once and no further step runs, so a
 * lost cluster keeps no place on the control socket. Only the I/O thread may
 * call.
 */
#ifndef CONTROL_ERRAND_H
#define CONTROL_ERRAND_H

#include "control/methods.h"
#include "image/hold.h"
#include "remote/ceph/ceph.h"

struct errand;

/* A step does one of the things below, as the last thing that it does. */
typedef void errand_fn(struct errand *errand);

struct errand {
	struct served *served;
	struct call
		*call; /* steps may use it, but must give nobody its error */
	struct error error;

	/* From the "spec" or "pool" of the call, without a pin. */
	char *address;
	char *connection;
	/* If it was pinned (image/spec.h), what it must be. */
	struct ceph_identity pin;

	/*
	 * Steps fill the first part. Its results last until the next is made.
	 */
	struct remote_call request;
#define ERRAND_ANY_ERROR 1
	int tolerated; /* an error that it may give; then see @err */
	int err;
	struct hold *hold; /* freed at the end, unless it is taken */
	errand_fn *then; /* for steps that lead to one of several */
	void *context; /* the steps' */

	/* Private. */
	struct remote *remote;
	errand_fn *next;
	struct timer watch, pause;
	u64 delay;
};

/* Runs @first, unless it refuses the call. */
void errand_start(struct call *call, struct served *served, errand_fn *first);

#define ASK(verb_) ((struct remote_call){ .verb = (verb_) })

/* Makes @request of a read-only remote at the address, or of @remote. */
void errand_ask(struct errand *errand, struct remote_call request,
		errand_fn *next);
void errand_ask_of(struct errand *errand, struct remote *remote,
		   struct remote_call request, errand_fn *next);
/* Gets @hold. */
void errand_hold(struct errand *errand, errand_fn *next);
/* For polling: each pause is a little longer. */
void errand_pause(struct errand *errand, errand_fn *next);
/* For other work, whose callback is errand_resume(), with the errand. */
void errand_await(struct errand *errand, errand_fn *next);
void errand_resume(void *arg, int err);

/* Finishes the call, with @error if there is an @err. */
void errand_end(struct errand *errand, int err);
void errand_succeed(struct errand *errand);
/* Frees it, and gives the call to finish. */
struct call *errand_leave(struct errand *errand);

/* Gives -ESTALE unless @identity is what the spec was pinned to. */
int errand_check_pin(struct errand *errand, const char *identity);

#endif
