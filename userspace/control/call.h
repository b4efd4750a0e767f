/* SPDX-License-Identifier: GPL-2.0 */
/* Methods of control.sock, and their calls. Only the I/O thread may call. */
#ifndef CONTROL_CALL_H
#define CONTROL_CALL_H

#include "base/sched.h"
#include "control/message.h"
#include "remote/remote.h"

struct call;

enum param_type {
	PARAM_STRING, /* with no zero byte */
	PARAM_U64,
	PARAM_BOOL,
};

struct param {
	const char *name;
	enum param_type type;
	bool required;
};

#define PARAMS(...) ((const struct param[]){ __VA_ARGS__, { 0 } })

/* Tables of methods end with an empty entry. */
struct method {
	const char *name; /* such as "urbd.image.Create" */
	/* Must lead to one call_finish(), at once or later. */
	void (*run)(struct call *call, void *context);
	/* Calls with other, missing or mistyped ones never get to run(). */
	const struct param *params;
};

/*
 * A call that names something in Ceph goes, once its parameters have been
 * checked, to the twin of its method. Without a twin it is refused, so nothing
 * local ever gets, or is taken for, such a name.
 */
#define CEPH_TWIN(name, run)                \
	{                                   \
		CEPH_PREFIX name, run, NULL \
	}

int refuse_for_ceph(struct error *error);

/* A table, and the context that its methods get. */
struct service {
	const struct method *methods;
	void *context;
};

/* A method reads @params, and fills @result or @error. The call owns them. */
struct call {
	json_object *params;
	json_object *result; /* an object, empty at first */
	struct error error;

	/* Private. */
	const struct call_ops *ops;
	const struct service *services;
	json_object *request;
	u32 told; /* the last percentage that was sent, plus 1 */
};

/* The parameter @name, which the call owns, or NULL. */
const char *call_string(const struct call *call, const char *name);
/* The same for "spec". */
const char *call_spec(const struct call *call);

/* Replies with the result or, if @err is a negative errno, the error. */
void call_finish(struct call *call, int err);
/* The same, as the callback of an operation whose argument is the call. */
void call_done(void *call, int err);

/* Runs the call anew, after its parameters have been changed. */
void call_restart(struct call *call);

/* Which cluster it means, as struct remote_options has it. The call owns it. */
const char *call_connection(const struct call *call);

/* Takes over @progress, and drops it if the client is not keeping up. */
void call_progress(struct call *call, json_object *progress);

/*
 * If the client asked for progress and is still there: sends the result so far
 * as that, starts a new one, runs @next once it has gone out, and gives true.
 */
bool call_send_page(struct call *call, struct task *next);

/* Adds an empty array "names" to the result, and gives it. */
json_object *call_names(struct call *call);

/* As call_progress(), with just "percent", if that has changed. */
void call_percent(struct call *call, u32 percent);

/* Whether the client has gone or the daemon is stopping: long work may end. */
bool call_abandoned(struct call *call);

/* Tells @percent, and gives whether the work is still wanted. */
bool call_proceed(struct call *call, u32 percent);
/* Runs @task once the call's connection has closed. */
void call_at_hangup(struct call *call, struct task *task);

/* For transports. */

struct call_ops {
	/* Takes over @message. After the @last one, @call may be reused. */
	void (*send)(struct call *call, json_object *message, bool last);
	bool (*abandoned)(struct call *call);
	/* Runs @task once all has been sent, or can no longer be. */
	void (*when_sent)(struct call *call, struct task *task);
	void (*at_hangup)(struct call *call, struct task *task);
};

/* Runs the call in @text. @services ends with an empty entry. */
void call_start(struct call *call, const struct call_ops *ops,
		const struct service *services, const char *text, size_t len);

#endif
