/* SPDX-License-Identifier: GPL-2.0 */
/* JSON that tells how to reach a remote again. Any thread may call. */
#ifndef REMOTE_WHEREABOUTS_H
#define REMOTE_WHEREABOUTS_H

#include "remote/remote.h"

/* The caller puts it. */
json_object *whereabouts_of(const struct remote *remote);
/* The texts are those of @whereabouts. */
struct remote_options whereabouts_options(json_object *whereabouts);

#endif
