// SPDX-License-Identifier: GPL-2.0
#include "array/outcome.h"

void note_outcome(void *arg, int err)
{
	struct outcome *outcome = arg;

	outcome->known = true;
	outcome->err = err;
}

int await_outcome(struct array_host *host, struct outcome *outcome)
{
	while (!outcome->known)
		host->turn(host);
	outcome->known = false;
	return outcome->err;
}

int member_shut(struct member **member)
{
	struct array_host *host = (*member)->host;
	struct outcome outcome = { 0 };

	member_close(*member, note_outcome, &outcome);
	*member = NULL;
	return await_outcome(host, &outcome);
}
