/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The image that an export or a copy reads. A head is read as it was at the
 * instant of opening, while its users go on writing. While a store is missing
 * it is read directly, and only if it has no writer.
 */
#ifndef CLI_ORIGIN_H
#define CLI_ORIGIN_H

#include "base/progress.h"
#include "cli/extents.h"
#include "cli/pump.h"
#include "control/client.h"
#include "image/spec.h"

/* A state of the image: a snapshot, or the head. */
struct point {
	char *spec; /* opens this very state, even after a renaming */
	const char *name; /* NULL for the head */
	u64 id; /* a snapshot's */
	u64 size;
	bool protected;
};

struct origin {
	struct spec spec;
	json_object *info; /* as from urbd.image.Get */
	/* In order of creation. The last is the one that @spec names. */
	struct point *points;
	size_t nr_points;

	/* Private. */
	struct client *client;
	json_object *history;
	struct error *error;
};

/*
 * Without @history there is one point. The points have the names that they had
 * at one instant. Close it even after a failure.
 */
int origin_open(struct origin *origin, const char *spec, bool history,
		struct error *error);
/* With one point. Sets @from_id to that of the snapshot @from, or to 0. */
int origin_open_since(struct origin *origin, const char *spec, const char *from,
		      u64 *from_id, struct error *error);
void origin_close(struct origin *origin);

/* Makes @query start from the point before @i, if there is one. */
void origin_since_previous(const struct origin *origin, size_t i,
			   struct diff_query *query);

/*
 * Hands @taker what @query finds at point @i, in ascending order, and counts
 * @progress through that point's share. It sets @query's spec.
 */
int origin_send(struct origin *origin, size_t i, struct diff_query *query,
		struct taker *taker, struct progress *progress);

#endif
