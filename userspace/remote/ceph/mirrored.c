// SPDX-License-Identifier: GPL-2.0
/* Whether an image is part of one of urbd's mirrors. */
#include <stdlib.h>

#include "base/json.h"
#include "remote/ceph/session.h"

#define MAX_MARK (16 * KiB)

int session_read_mirror(const struct session *session, char **text,
			json_object **mark, struct error *error)
{
	int len;

	*text = xzalloc(MAX_MARK + 1);
	len = rados_getxattr(session->pool, session->header, MIRROR_MARK, *text,
			     MAX_MARK);
	*mark = json_tokener_parse(*text);
	if (len > 0 && !json_object_is_type(*mark, json_type_object))
		len = -EBADMSG;
	return session_fail(session, len == -ENODATA ? 0 : len,
			    "read the mark of", error);
}

int session_check_not_replica(const struct session *session,
			      struct error *error)
{
	json_object *mark;
	char *text;
	int err = session_read_mirror(session, &text, &mark, error);

	if (!err && mark && !json_get_bool(mark, "primary"))
		err = fail(
			error, -EBUSY,
			"'%s' is a mirror's replica, and only its snapshots are whole: use the last that 'urbd mirror image status' lists, or promote it",
			session->address);
	json_object_put(mark);
	free(text);
	return err;
}
