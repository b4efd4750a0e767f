// SPDX-License-Identifier: GPL-2.0
/* The end of an array. */
#include <string.h>

#include "array/outcome.h"
#include "array/private.h"

void array_stop(struct array *array)
{
	struct placement *placement;

	array->stopping = true;
	list_for_each_entry(placement, &array->placements, link)
		requests_feed(array, placement);
}

int array_close(struct array *array, struct error *error)
{
	int err = 0;

	array_stop(array);
	ledger_witness(array);
	while (array->calls || array->changing || array->sweeper.running ||
	       !ledger_idle(array) || mover_busy(array))
		array->host->turn(array->host);
	for_each_store(id, array_present(array)) {
		const int closed = member_shut(&array->members[id]);

		if (closed && !err)
			err = fail(
				error, closed,
				"cannot close %s cleanly: %s; the next start will recover it",
				array->roll.stores[id].path, strerror(-closed));
	}
	array_free(array);
	return err;
}
