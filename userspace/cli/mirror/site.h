/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A site, for the length of one visit about one image: this machine's daemon,
 * another's behind a command, or a Ceph cluster. All of it blocks, and one
 * thread calls. After an error, only site_close() may follow.
 */
#ifndef CLI_MIRROR_SITE_H
#define CLI_MIRROR_SITE_H

#include "cli/pump.h"
#include "mirror/history.h"

enum site_verb {
	/* These three bring site->state up to date. */
	SITE_OPEN, /* first; -EALREADY while another visit has the image */
	SITE_SNAPSHOT,
	SITE_HOLD, /* @base and @target for the other site: rule 3 */

	SITE_SEND, /* hands @taker what changed from @base to @target */
	SITE_RECEIVE, /* sets site->taker, for the same; may make the image */
	SITE_COMMIT, /* gives it the snapshot @target */

	SITE_GET_METADATA, /* gives @pairs, to put */
	SITE_SET_METADATA, /* each of @pairs; null removes its key */
	SITE_VERBS,
};

struct order {
	enum site_verb verb;
	char base[MIRROR_NAME_BYTES]; /* "" is nothing */
	char target[MIRROR_NAME_BYTES]; /* to hold, "" is the last */
	bool resynced; /* a hold also ends the wish for one */
	char id[UUID_STR_LEN]; /* to receive, like the next */
	struct mirror_shape shape; /* a sender needs the size */
	struct taker *taker;
	json_object *pairs;
};

/* Whom a site is dealing with. Its texts last as long as the site. */
struct counterpart {
	const char *site;
	const char *name;
	const char *peer; /* its UUID at this site, or NULL */
};

struct site {
	const struct site_ops *ops;
	char *spec;
	struct counterpart other; /* to be set before SITE_OPEN */
	struct error *error;
	struct mirror_state state;
	struct taker *taker;
};

struct site_ops {
	int (*perform[SITE_VERBS])(struct site *site, struct order *order);
	/* Undoes what was not committed, and frees the site. */
	void (*close)(struct site *site);
};

/* These reach nothing yet, copy @spec, and keep the other pointers. */
struct site *local_site_new(const char *spec, struct error *error);
struct site *far_site_new(const char *spec, const char *command, u32 timeout,
			  struct error *error);

/* For those: zeroes @size bytes, which start with a site. */
void *site_new(size_t size, const struct site_ops *ops, const char *spec,
	       struct error *error);

/* Refuses an @order that does not suit the site's state. */
int site_perform(struct site *site, struct order *order);
/* It may be NULL. */
void site_close(struct site *site);

/* An order on the wire, but for its taker. Its @pairs stay their owner's. */
json_object *order_to_json(const struct order *order);
bool order_from_json(json_object *message, struct order *order);

#endif
